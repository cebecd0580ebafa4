#!/usr/bin/env bash
# Usage: scripts/update_requirements.sh [WHEEL [3_11]] [LOCK_OPTIONS]
# Regenerates this project's locks in wheel_test/: for every configured Python, or for the one that is named.
# shellcheck source=scripts/_setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/_setup.sh"

arguments=(--project "$root")
for option in --wheel --python; do
  if [ $# -gt 0 ] && [[ $1 != -* ]]; then
    arguments+=("$option" "$1")
    shift
  fi
done
exec "$bin/python" -P -m wheelproof lock "${arguments[@]}" "$@"
