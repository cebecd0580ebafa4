      - env:
          PACKAGE: __PACKAGE__
        run: pipx run build --sdist --outdir "$RUNNER_TEMP/dist" "./$PACKAGE"
