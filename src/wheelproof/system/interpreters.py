"""Finding the real interpreter for a target's Python."""

import contextlib
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from wheelproof.model.host import Host
from wheelproof.model.targets import LATE_PATCH, Python


@dataclass(frozen=True)
class Interpreter:
    executable: str
    python: Python  # with its real patch number


def find_interpreter(wanted: Python, cache: Path, host: Host) -> Interpreter | None:
    """The running one, else PATH, pyenv, uv's installs, and on Windows what the launcher knows (PEP 514)."""
    if sys.implementation.name == "cpython" and wanted.covers(host.python):
        return Interpreter(sys.executable, host.python)
    from python_discovery import DiskCache, PythonInfo, get_interpreter

    def described(info: PythonInfo) -> Python:
        return Python(info.version_info.minor, info.version_info.micro, bool(info.free_threaded))

    def fits(info: PythonInfo) -> bool:
        return info.implementation == "CPython" and wanted.covers(described(info))

    for store in (DiskCache(cache), None):
        with contextlib.suppress(OSError, RuntimeError):  # a cache that cannot be written
            info = get_interpreter(str(wanted), _likely(wanted, host), store, predicate=fits)
            return Interpreter(str(info.executable), described(info)) if info else None
    return None


def _likely(wanted: Python, host: Host) -> list[str]:
    """pyenv's shims are slow, and fail for a version that is installed but not selected, so go round them."""
    command = f"python{wanted.series}"
    on_path = shutil.which(command)
    root = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    patch = r"(\d+)" if wanted.patch == LATE_PATCH else f"({wanted.patch})"
    pattern = re.compile(rf"3\.{wanted.minor}\.{patch}{'t' * wanted.free_threaded}")
    installed = {
        int(match[1]): folder / ("python.exe" if host.is_windows else f"bin/python3.{wanted.minor}")
        for folder in (*root.glob("versions/3.*"), *root.glob("pyenv-win/versions/3.*"))
        if (match := pattern.fullmatch(folder.name))
    }
    direct = [on_path] if on_path and Path(on_path).parent.name != "shims" else []
    return direct + [str(installed[number]) for number in sorted(installed, reverse=True)]
