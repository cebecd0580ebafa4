# include release-head.yml

jobs:
  prove:
    runs-on: ubuntu-latest
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - run: wheelproof prove --fetch-python --out "$RUNNER_TEMP/dist"
      - uses: actions/upload-artifact@v6
        with:
          name: dist-all
          path: ${{ runner.temp }}/dist
          if-no-files-found: error

  # include publish-job.yml
