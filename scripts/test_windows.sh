#!/usr/bin/env bash
# Usage: scripts/test_windows.sh [PYTEST_ARGS]
# Runs the suite on Windows Python 3.11 under Wine. The first run sets up Wine, that Python and the development lock in
# .venv-windows. See _wine.sh for the programs that this needs.
# shellcheck source=scripts/_setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/_setup.sh"

cd "$root"
# Without the mount manager, which every stat() asks for the volume's serial number, that call is twice as fast.
export WINEDLLOVERRIDES=mountmgr.sys=d
# shellcheck source=scripts/_wine.sh
. scripts/_wine.sh .venv-windows
windows_venv=.venv-windows/venv
windows_lock=wheel_test/dev_lock_3_11.txt
unset PYTHONDONTWRITEBYTECODE # or each process would compile all that it imports

# Python under Wine cannot start with a standard stream that is a file or closed, so each is a pipe.
# With random addresses, one process in some thousands dies at its start: its heap lies on a page that Wine needs.
windows() {
  true | setarch --addr-no-randomize wine "$@" 2>&1 | cat
}

# The host's uv does the downloading, since it has this machine's proxies and certificates.
set_up_windows_venv() {
  windows "$windows_python" -m venv --clear --without-pip "$windows_venv" &&
    "$bin/uv" pip install --quiet --python "$bin/python" --python-platform windows --python-version 3.11 \
      --no-deps --require-hashes --link-mode copy --target "$windows_venv/Lib/site-packages" -r "$windows_lock" &&
    mv "$windows_venv"/Lib/site-packages/bin/*.exe "$windows_venv/Scripts" &&
    windows "$windows_venv/Scripts/python.exe" -m pip install --quiet --disable-pip-version-check \
      --no-deps --no-index --no-build-isolation -e .
}

stamp=$({ echo "$root"; cat "$windows_lock" pyproject.toml; } | cksum)
if [ "$(cat "$windows_venv/stamp" 2>/dev/null)" != "$stamp" ]; then
  echo "setting up $root/$windows_venv" >&2
  set_up_windows_venv >&2 || exit 3
  echo "$stamp" >"$windows_venv/stamp"
fi

windows "$windows_venv/Scripts/python.exe" -m pytest -q "$@"
