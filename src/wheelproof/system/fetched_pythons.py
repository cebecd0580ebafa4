"""Having uv install a Python that this machine lacks, in a folder of our own."""

import os
import re
from pathlib import Path

from wheelproof.model.errors import Unavailable
from wheelproof.model.host import Host
from wheelproof.model.pythons import Python
from wheelproof.system.excerpts import last_lines
from wheelproof.system.interpreters import Interpreter, executable_in, find_uv
from wheelproof.system.process import Runner

_DEADLINE = 600
# The runner drops uv's variables. These say where the user's Pythons come from, and how to get there.
_PASSED_ON = ("UV_PYTHON_INSTALL_MIRROR", "UV_PYTHON_DOWNLOADS_JSON_URL", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
_INSTALLATION = re.compile(r"cpython-3\.(?P<minor>\d+)\.(?P<patch>\d+)\w*(?P<variant>\+freethreaded)?-.+")


def fetch_python(python: Python, folder: Path, runner: Runner, host: Host, *, offline: bool = False) -> Interpreter:
    """Return this Python from `folder`, installing it there first if need be. Raises Unavailable if that fails."""
    if found := _installed(python, folder, host):
        return found
    if offline:
        raise Unavailable(f"cannot fetch Python {python} while offline")
    _install(python, folder, runner)
    if found := _installed(python, folder, host):
        return found
    raise Unavailable(f"cannot fetch Python {python}: uv left no such interpreter in {folder}")


def _install(python: Python, folder: Path, runner: Runner) -> None:
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    env["UV_PYTHON_INSTALL_DIR"] = str(folder.absolute())
    env["UV_PYTHON_INSTALL_BIN"] = "0"
    env["UV_PYTHON_INSTALL_REGISTRY"] = "0"
    command = [find_uv(), "python", "install", "--no-config", "--no-cache", f"cpython@{python}"]
    finished = runner.run(command, timeout=_DEADLINE, env=env)
    if finished.timed_out:
        raise Unavailable(f"cannot fetch Python {python}: uv did not finish in {_DEADLINE} s")
    if finished.status:
        raise Unavailable(f"cannot fetch Python {python}: {last_lines(finished.stderr, 4)}")


def _installed(wanted: Python, folder: Path, host: Host) -> Interpreter | None:
    for installation in sorted(folder.absolute().glob("cpython-*")):
        match = _INSTALLATION.fullmatch(installation.name)
        executable = executable_in(installation, wanted, host)
        if not match or not executable.is_file():
            continue
        python = Python(int(match["minor"]), int(match["patch"]), free_threaded=bool(match["variant"]))
        if wanted.covers(python):
            return Interpreter(str(executable), python)
    return None
