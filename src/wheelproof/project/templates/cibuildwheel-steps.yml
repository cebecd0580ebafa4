      - uses: pypa/cibuildwheel@v3.4.1
        with:
          package-dir: __FOLDER__
          output-dir: __WHEELHOUSE__
