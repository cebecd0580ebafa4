#!/usr/bin/env bash
# Usage: scripts/test.sh [PYTEST_ARGS]
# shellcheck source=scripts/_setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/_setup.sh"

cd "$root"
"$bin/python" -m ruff check .
"$bin/python" -m ruff format --check .
"$bin/python" -m mypy
"$bin/lint-imports"
"$bin/python" -m pytest -q -n auto "$@"
