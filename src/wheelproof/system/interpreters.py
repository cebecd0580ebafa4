"""Finding the programs that a run starts: the interpreter for a target's Python, and uv."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wheelproof.model.errors import Unavailable
from wheelproof.model.host import Host
from wheelproof.model.pythons import LATE_PATCH, Python

if TYPE_CHECKING:
    from python_discovery import PythonInfo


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
