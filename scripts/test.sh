#!/usr/bin/env bash
# Usage: scripts/test.sh [--cov] [PYTEST_ARGS]
# With --cov, also measures branch coverage, in child processes too, and fails below the floor in pyproject.toml.
# shellcheck source=scripts/_setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/_setup.sh"

cd "$root"
"$bin/python" -m ruff check .
"$bin/python" -m ruff format --check .
"$bin/python" -m mypy
"$bin/lint-imports"

if [ "${1:-}" != --cov ]; then
  exec "$bin/python" -m pytest -q -n auto "$@"
fi
shift
"$bin/python" -m coverage erase
"$bin/python" -m coverage run -m pytest -q -n auto "$@"
"$bin/python" -m coverage combine --quiet
"$bin/python" -m coverage report
