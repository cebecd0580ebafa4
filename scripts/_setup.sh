# shellcheck shell=bash
# Sourced by the other scripts. Leaves the checkout's path in $root, and in $bin the programs of a local venv that
# holds the hash-pinned development lock and this checkout. PYTHON chooses the interpreter.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

version=
for python in ${PYTHON:+"$PYTHON"} python3 python python3.14 python3.13 python3.12 python3.11; do
  version=$("$python" -c 'import sys; assert sys.version_info >= (3, 11); print(sys.version_info[1], end="")' \
    2>/dev/null) || true
  if [ -n "$version" ] || [ -n "${PYTHON:-}" ]; then break; fi
done
if [ -z "$version" ]; then
  echo "wheelproof needs Python 3.11 or later: put one on PATH, or name it in PYTHON" >&2
  exit 2
fi

# A Python that is newer than every lock gets the newest one.
locks=("$root"/wheel_test/dev_lock_3_*.txt)
lock="$root/wheel_test/dev_lock_3_$version.txt"
[ -f "$lock" ] || lock=${locks[${#locks[@]} - 1]}
venv="$root/.venv-3.$version"
bin="$venv/bin"
case "$OSTYPE" in msys* | cygwin*) bin="$venv/Scripts" ;; esac

stamp=$({ echo "$root"; cat "$lock" "$root/pyproject.toml"; } | cksum)
if [ "$(cat "$venv/stamp" 2>/dev/null)" != "$stamp" ]; then
  echo "setting up $venv" >&2
  "$python" -m venv --clear "$venv"
  install=("$bin/python" -m pip install --quiet --disable-pip-version-check --no-deps)
  if ! { "${install[@]}" --require-hashes -r "$lock" &&
    "${install[@]}" --no-index --no-build-isolation -e "$root"; } >"$venv/setup.log" 2>&1; then
    cat "$venv/setup.log" >&2
    exit 3
  fi
  echo "$stamp" >"$venv/stamp"
fi
