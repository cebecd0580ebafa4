"""This machine, and the programs that a run starts on it: the interpreter for each Python, and uv."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging import tags

from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.targets import LATE_PATCH, Host, Platform, Python
from wheelproof.system.process import Runner
from wheelproof.system.secrets import last_lines

if TYPE_CHECKING:
    from python_discovery import PythonInfo


@functools.cache
def detect_host() -> Host:
    python = Python(sys.version_info.minor, sys.version_info.micro, free_threaded="free-threading" in sys.version)
    try:
        return Host(python, sys.platform, Platform.parse(_platform_tag()))
    except UsageError:  # such a machine can still lock and verify for platforms that are named
        return Host(python, sys.platform, None, f"{platform.system()} on {platform.machine()}")


def _platform_tag() -> str:
    if sys.platform == "win32":
        return sysconfig.get_platform().replace("-", "_")
    for tag in tags.platform_tags():
        if tag.startswith(("manylinux_", "musllinux_", "macosx_")):
            return tag
    return ""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    python: Python  # with its real patch number


def find_interpreter(wanted: Python, cache: Path, host: Host) -> Interpreter | None:
    """Find a CPython: the running one, else on PATH, in pyenv, in uv's installs, or in Windows' registry (PEP 514)."""
    if sys.implementation.name == "cpython" and wanted.covers(host.python):
        return Interpreter(sys.executable, host.python)
    from python_discovery import DiskCache, get_interpreter

    def fits(info: PythonInfo) -> bool:
        return info.implementation == "CPython" and wanted.covers(_python_of(info))

    for store in (DiskCache(cache), None):
        with contextlib.suppress(OSError, RuntimeError):  # a cache that cannot be written
            info = get_interpreter(str(wanted), _likely_paths(wanted, host), store, predicate=fits)
            if not info:
                return None
            return Interpreter(str(info.executable), _python_of(info))
    return None


def executable_in(installation: Path, python: Python, host: Host) -> Path:
    """Where an installation of this Python has its interpreter. A venv is laid out differently."""
    if host.is_windows:
        return installation / "python.exe"
    return installation / "bin" / f"python3.{python.minor}"


def find_uv() -> str:
    """The uv program that was installed with wheelproof. Raises Unavailable if it is gone."""
    import uv

    try:
        return uv.find_uv_bin()
    except FileNotFoundError:
        raise Unavailable("the uv program is missing from wheelproof's environment: reinstall it") from None


def _python_of(info: PythonInfo) -> Python:
    version = info.version_info
    return Python(version.minor, version.micro, free_threaded=bool(info.free_threaded))


def _likely_paths(wanted: Python, host: Host) -> list[str]:
    """Where to look first. pyenv's shims are slow, and fail for a version that is not selected, so go round them."""
    paths = []
    on_path = shutil.which(f"python{wanted.series}")
    if on_path and Path(on_path).parent.name != "shims":
        paths.append(on_path)
    for folder in _pyenv_folders(wanted):
        paths.append(str(executable_in(folder, wanted, host)))
    return paths


def _pyenv_folders(wanted: Python) -> list[Path]:
    """pyenv's installations of this Python, newest first."""
    root = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    patch = r"\d+" if wanted.patch == LATE_PATCH else str(wanted.patch)
    pattern = re.compile(rf"3\.{wanted.minor}\.({patch}){wanted.suffix}")
    by_patch = {}
    for folder in (*root.glob("versions/3.*"), *root.glob("pyenv-win/versions/3.*")):
        if match := pattern.fullmatch(folder.name):
            by_patch[int(match[1])] = folder
    return [by_patch[number] for number in sorted(by_patch, reverse=True)]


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
