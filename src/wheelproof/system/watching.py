"""Which files and folders a piece of work reads, and whether they have changed since.

Python's audit events name each file that is opened. A test for existence raises no event, so those functions are
wrapped. Either way, new code cannot forget to declare a path. Both affect the whole process, so only the command line
watches, and never the library.
"""

import contextlib
import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

_READING_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
# pathlib calls these. On Windows, those of os.path do not go through os.stat.
_PROBES = (
    (os, "stat"),
    (os, "lstat"),
    (os.path, "exists"),
    (os.path, "lexists"),
    (os.path, "isfile"),
    (os.path, "isdir"),
)
_OUTSIDE_EVENTS = frozenset({"subprocess.Popen", "socket.getaddrinfo", "socket.connect"})
_LARGEST_HASHED = 4 * 2**20
ABSENT = "absent"
UNKNOWABLE = "unknowable"  # a pipe, a device, or a file that cannot be read


@dataclass
class Reads:
    started_ns: int = field(default_factory=time.time_ns)
    paths: set[str] = field(default_factory=set)
    probed: set[str] = field(default_factory=set)  # the paths that were only looked for
    went_outside: bool = False  # whether the work started a process or used the network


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
        with _noting_probes(reads.probed):
            yield reads
    finally:
        is_open = False


@contextlib.contextmanager
def _noting_probes(probed: set[str]) -> Iterator[None]:
    def noting(probe: Callable[..., object]) -> Callable[..., object]:
        def call(path: Any, *arguments: Any, **keywords: Any) -> object:
            if not isinstance(path, int):
                probed.add(os.path.join(os.getcwd(), os.fsdecode(path)))
            return probe(path, *arguments, **keywords)

        return call

    with contextlib.ExitStack() as restoring:
        for module, name in _PROBES:
            original = getattr(module, name)
            restoring.callback(setattr, module, name, original)
            setattr(module, name, noting(original))
        yield


def kind_of(path: str) -> str:
    """A text that changes when the path comes, goes, or becomes another kind of thing."""
    try:
        kind = str(stat.S_IFMT(os.stat(path).st_mode))
    except (OSError, ValueError):
        kind = ABSENT
    if os.path.islink(path):
        return f"{kind} through {os.readlink(path)}"
    return kind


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
