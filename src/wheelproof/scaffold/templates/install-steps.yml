      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install wheelproof
        run: python -m pip install --quiet "${WHEELPROOF_SOURCE:?set it at the top of this workflow}"
