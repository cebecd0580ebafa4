name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: PYTHON=python scripts/test.sh

  targets:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
      - id: matrix
        run: |
          matrix=$(scripts/run.sh matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  prove:
    needs: targets
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.targets.outputs.matrix) }}
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: ./
        with:
          args: run --locked --python ${{ matrix.python }} --platform ${{ matrix.platform }} --json report.json
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: wheelproof-${{ matrix.python }}-${{ matrix.platform }}
          path: report.json
          overwrite: true

  verdict:
    needs: prove
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          pattern: wheelproof-*
          path: reports
      - run: scripts/run.sh report reports
