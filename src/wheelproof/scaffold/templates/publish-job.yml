  # To turn this on, add this workflow as a trusted publisher at your index,
  # and set the repository variable PUBLISH_RELEASES to true.
  publish:
    needs: prove
    if: github.ref_type == 'tag' && vars.PUBLISH_RELEASES == 'true'
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
