name: refresh locks

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # This job runs newly released code, so it has no right to write.
  refresh:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: |
          mkdir out
          scripts/update_requirements.sh --upgrade --exclude-newer 7d --format markdown > out/changes.md
          scripts/test.sh
          scripts/run.sh
          cp wheel_test/*_lock_*.txt out/
      - uses: actions/upload-artifact@v6
        with:
          name: locks
          path: out

  propose:
    needs: refresh
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: locks
          path: ${{ runner.temp }}/out
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp "$RUNNER_TEMP"/out/*_lock_*.txt wheel_test/
          git diff --quiet && exit 0
          git switch --create "refresh-locks-$GITHUB_RUN_ID"
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --all --message "Refresh the locks"
          git push origin HEAD
          gh pr create --title "Refresh the locks" --body-file "$RUNNER_TEMP/out/changes.md" \
            --head "refresh-locks-$GITHUB_RUN_ID"
