      - uses: pypa/cibuildwheel@v3.4.1
        with:
          package-dir: __PACKAGE_FOLDER__
          output-dir: __WHEELHOUSE__
