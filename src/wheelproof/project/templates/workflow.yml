name: wheelproof

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # What pip installs to get wheelproof. Pin it to a commit or a released version.
  WHEELPROOF_SOURCE: ""

jobs:
  targets:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "${WHEELPROOF_SOURCE:?set it at the top of this workflow}"
      - id: matrix
        run: echo "matrix=$(wheelproof matrix)" >> "$GITHUB_OUTPUT"

  prove:
    needs: targets
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.targets.outputs.matrix) }}
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # wheelproof itself needs Python 3.11 or later, whatever the target.
      - id: tool
        uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          update-environment: false
      - env:
          TOOL_PYTHON: ${{ steps.tool.outputs.python-path }}
          TARGET_PYTHON: ${{ matrix.python }}
          TARGET_PLATFORM: ${{ matrix.platform }}
        run: |
          "$TOOL_PYTHON" -m pip install --quiet "$WHEELPROOF_SOURCE"
          "$TOOL_PYTHON" -m wheelproof run --locked --python "$TARGET_PYTHON" --platform "$TARGET_PLATFORM" \
            --json "$RUNNER_TEMP/report.json"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: wheelproof-${{ matrix.python }}-${{ matrix.platform }}
          path: ${{ runner.temp }}/report.json

  verdict:
    needs: prove
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: wheelproof-*
          path: reports
      - run: pipx install "$WHEELPROOF_SOURCE"
      - run: wheelproof report reports
