      - name: Build the sdist and the wheel of a member with no native code
        env:
          PACKAGE: __PACKAGE__
        run: pipx run build --outdir "$RUNNER_TEMP/dist" "./$PACKAGE"
