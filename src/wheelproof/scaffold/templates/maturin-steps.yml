      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: __PACKAGE_FOLDER__
          args: __MATURIN_ARGUMENTS__
          manylinux: auto
