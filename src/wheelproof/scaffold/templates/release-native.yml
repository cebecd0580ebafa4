# include release-head.yml

jobs:
  sdist:
    runs-on: ubuntu-latest
    steps:
      # include checkout-step.yml
      # for each package, include {source}-steps.yml
      - uses: actions/upload-artifact@v6
        with:
          name: dist-sdist
          path: ${{ runner.temp }}/dist
          if-no-files-found: error

  # if there are cibuildwheel packages, include cibuildwheel-job.yml
  # if there are maturin packages, include maturin-job.yml
  # Each runner gets every artifact that is named dist-*. It runs the wheels for its own platform, and reads the rest.
  prove:
    needs: __BUILD_JOBS__
    strategy:
      fail-fast: false
      matrix:
        os: __RUNNERS__
    runs-on: ${{ matrix.os }}
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          merge-multiple: true
          path: ${{ runner.temp }}/dist
      - run: wheelproof prove --fetch-python "$RUNNER_TEMP/dist"

  # include publish-job.yml
