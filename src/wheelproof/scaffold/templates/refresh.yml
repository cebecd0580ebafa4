# Moves the pins each week, and opens a pull request that lists the changes.
# It needs the repository setting that allows GitHub Actions to create pull requests.
# GitHub holds the checks of such a pull request until you approve them there.
name: __REFRESH_NAME__

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

concurrency: __REFRESH_NAME__

# include preamble.yml

jobs:
  # Locking can run a newly released package's build code, so this job has no right to write.
  refresh:
    runs-on: ubuntu-latest
    outputs:
      changed: ${{ steps.lock.outputs.changed }}
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - id: lock
        run: |
          out="$RUNNER_TEMP/refresh"
          mkdir -p "$out"
          wheelproof lock --upgrade --format markdown | tee "$out/changes.md"
          git add --update
          git ls-files -z --others --exclude-standard -- '*_lock_*.txt' | xargs -0 -r git add --
          git diff --cached --binary > "$out/locks.patch"
          if [ -s "$out/locks.patch" ]; then echo "changed=true" >> "$GITHUB_OUTPUT"; fi
      - uses: actions/upload-artifact@v6
        with:
          name: refresh
          path: ${{ runner.temp }}/refresh

  propose:
    needs: refresh
    if: needs.refresh.outputs.changed == 'true'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: refresh
          path: ${{ runner.temp }}/refresh
      - working-directory: .
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: __REFRESH_NAME__
        run: |
          git switch --force-create "$BRANCH"
          git apply --index "$RUNNER_TEMP/refresh/locks.patch"
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --message "Refresh the locks"
          git push --force origin "$BRANCH"

          # A pull request's description holds 65,536 characters.
          body="$RUNNER_TEMP/body.md"
          head -c 60000 "$RUNNER_TEMP/refresh/changes.md" > "$body"
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$number" ]; then
            gh pr edit "$number" --body-file "$body"
          else
            gh pr create --base "$GITHUB_REF_NAME" --head "$BRANCH" --title "Refresh the locks" --body-file "$body"
          fi
