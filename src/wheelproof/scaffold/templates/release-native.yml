# include release-head.yml

jobs:
  # One runner for each of the project's platforms.
  runners:
    runs-on: ubuntu-latest
    outputs:
      labels: ${{ steps.runners.outputs.labels }}
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - id: runners
        run: |
          labels=$(wheelproof matrix | jq --compact-output '[.include[].os] | unique')
          echo "labels=$labels" >> "$GITHUB_OUTPUT"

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

  wheels:
    needs: runners
    strategy:
      fail-fast: false
      matrix:
        os: ${{ fromJSON(needs.runners.outputs.labels) }}
    runs-on: ${{ matrix.os }}
    steps:
      # include checkout-step.yml
      # for each native package, include {builder}-steps.yml
      - uses: actions/upload-artifact@v6
        with:
          name: dist-${{ matrix.os }}
          path: __WHEELHOUSE__
          if-no-files-found: error

  # Each runner gets every artifact that is named dist-*. It runs the wheels for its own platform, and reads the rest.
  prove:
    needs: [runners, sdist, wheels]
    strategy:
      fail-fast: false
      matrix:
        os: ${{ fromJSON(needs.runners.outputs.labels) }}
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
