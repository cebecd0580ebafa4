      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          architecture: ${{ matrix.architecture }}
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: __PACKAGE_FOLDER__
          args: __MATURIN_ARGUMENTS__
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.manylinux }}
