# Tests the project with its locks on each target. It also runs weekly, since a new release of a dependency
# or of Python can break what has not changed.
name: __NAME__

on:
  push:
    branches: [__BRANCH_PATTERN__]
  pull_request:
  schedule:
    - cron: "47 6 * * 1"
  workflow_dispatch:

# include preamble.yml

jobs:
  targets:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - id: matrix
        run: |
          matrix=$(wheelproof matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  run:
    name: ${{ matrix.how || 'run' }} ${{ matrix.python }} ${{ matrix.platform }}
    needs: targets
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.targets.outputs.matrix) }}
    runs-on: ${{ matrix.os }}
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          allow-prereleases: true
      - env:
          TARGET_PYTHON: ${{ matrix.python }}
          TARGET_PLATFORM: ${{ matrix.platform }}
          TARGET_HOW: ${{ matrix.how }}
        run: |
          status=0
          wheelproof run --locked --python "$TARGET_PYTHON" --platform "$TARGET_PLATFORM" \
            --json "$RUNNER_TEMP/report.json" || status=$?
          # A job that only reads installs nothing, which is exit 3. The verdict tells that from an outage.
          if [ "$TARGET_HOW" = read ] && [ "$status" = 3 ]; then exit 0; fi
          exit "$status"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: wheelproof-${{ matrix.python }}-${{ matrix.platform }}
          path: ${{ runner.temp }}/report.json
          overwrite: true

  # if there are packages, include prove-job.yml
  # Require this job in branch protection. It fails if any target failed or has no report.
  verdict:
    needs: __CHECK_JOBS__
    if: always()
    runs-on: ubuntu-latest
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - uses: actions/download-artifact@v7
        with:
          pattern: wheelproof-*
          path: ${{ runner.temp }}/reports
      - run: wheelproof report "$RUNNER_TEMP/reports"
      - name: Fail unless every job passed
        if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
