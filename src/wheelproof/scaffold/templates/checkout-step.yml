      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the version may come from a tag
          persist-credentials: false
