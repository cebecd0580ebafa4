#!/usr/bin/env bash
# Usage: scripts/run.sh [ARGS]
# With no arguments, checks this project's locks, then builds and smoke-tests its wheel, changing no file.
# With arguments, runs `wheelproof run ARGS` in the current folder; a first argument that is a command replaces `run`.
# shellcheck source=scripts/_setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/_setup.sh"

case "${1:-}" in
  "") set -- run --project "$root" --locked --python "3.$version" ;;
  prove | run | lock | verify | test | diff | export | matrix | report | init | explain | cache | completion) ;;
  *) set -- run "$@" ;;
esac
exec "$bin/python" -P -m wheelproof "$@"
