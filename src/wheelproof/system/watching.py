"""Which files and folders a piece of work reads, and whether they have changed since.

Python's audit events name each file that is opened, so new code cannot forget to declare one. An audit hook cannot be
removed, so only the command line watches, and never the library.
"""

import contextlib
import hashlib
import os
import stat
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_PROBE = "wheelproof.probe"
_READING_EVENTS = frozenset({"open", "os.listdir", "os.scandir", _PROBE})
_OUTSIDE_EVENTS = frozenset({"subprocess.Popen", "socket.getaddrinfo", "socket.connect"})
_LARGEST_HASHED = 4 * 2**20
ABSENT = "absent"
UNKNOWABLE = "unknowable"  # a pipe, a device, or a file that cannot be read


@dataclass
class Reads:
    started_ns: int = field(default_factory=time.time_ns)
    paths: set[str] = field(default_factory=set)
    went_outside: bool = False  # whether the work started a process or used the network


def depend_on(path: str | os.PathLike[str]) -> None:
    """Declare a path whose existence matters although it is not opened, and which may be in any folder."""
    sys.audit(_PROBE, path)


@contextlib.contextmanager
def watching() -> Iterator[Reads]:
    """Collect what the block reads, in any thread. Imports are left out."""
    reads = Reads()
    is_open = True

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if not is_open:
            return
        if event in _OUTSIDE_EVENTS:
            reads.went_outside = True
        elif event in _READING_EVENTS and not isinstance(arguments[0], int):
            caller = sys._getframe(1).f_code.co_filename
            if not caller.startswith("<frozen importlib"):
                reads.paths.add(os.path.abspath(os.fsdecode(arguments[0] or os.curdir)))

    sys.addaudithook(hook)
    try:
        yield reads
    finally:
        is_open = False


def content_of(path: str) -> str:
    """A text that changes when the file's bytes do, or the names in the folder."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            names = sorted(map(os.fsencode, os.listdir(path)))
            return hashlib.sha256(b"/".join(names)).hexdigest() + "/"
        if not stat.S_ISREG(status.st_mode):
            return UNKNOWABLE
        if status.st_size > _LARGEST_HASHED:
            return stamp_of(path)
        with open(path, "rb") as stream:
            return hashlib.sha256(stream.read()).hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return UNKNOWABLE


def stamp_of(path: str) -> str:
    """A text that changes when the file is written or replaced. It costs no read."""
    try:
        status = os.stat(path)
    except OSError:
        return ABSENT
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def changed_since(path: str, time_ns: int) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    return max(status.st_mtime_ns, status.st_ctime_ns) >= time_ns
