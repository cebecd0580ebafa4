  # A line for each of the `platforms` in your settings.
  maturin:
    strategy:
      fail-fast: false
      matrix:
        include: __MATURIN_BUILDS__
    runs-on: ${{ matrix.os }}
    steps:
      # include checkout-step.yml
      # for each maturin package, include maturin-steps.yml
      - uses: actions/upload-artifact@v6
        with:
          name: dist-maturin-${{ matrix.target }}
          path: __WHEELHOUSE__
          if-no-files-found: error

