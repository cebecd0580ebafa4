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

# One worker more than there are cores, since some tests only wait.
pytest=(-m pytest -q --dist worksteal -n "$("$bin/python" -c 'import os; print(os.cpu_count() + 1, end="")')")
if [ "${1:-}" != --cov ]; then
  exec "$bin/python" "${pytest[@]}" "$@"
fi
shift
"$bin/python" -m coverage erase
"$bin/python" -m coverage run "${pytest[@]}" "$@"
"$bin/python" -m coverage combine --quiet
"$bin/python" -m coverage report
