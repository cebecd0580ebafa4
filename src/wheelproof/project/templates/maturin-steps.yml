      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: __FOLDER__
          args: --release --find-interpreter --out wheelhouse
          manylinux: auto
