  # A runner for each of the `platforms` in your settings.
  cibuildwheel:
    strategy:
      fail-fast: false
      matrix:
        os: __RUNNERS__
    runs-on: ${{ matrix.os }}
    steps:
      # include checkout-step.yml
      # for each cibuildwheel package, include cibuildwheel-steps.yml
      - uses: actions/upload-artifact@v6
        with:
          name: dist-cibuildwheel-${{ matrix.os }}
          path: __WHEELHOUSE__
          if-no-files-found: error

