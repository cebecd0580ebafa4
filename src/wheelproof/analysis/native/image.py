"""What a loader reads from a binary, whatever its format."""

import mmap
import posixpath
import re
from dataclasses import dataclass, field

from wheelproof.dist.binaries import System

PYTHON_PREFIXES = ("Py", "_Py")
PYTHON_DLL = re.compile(r"python(?P<version>3\d*t?)(_d)?\.dll")
STABLE_DLL_VERSIONS = ("3", "3t")  # python3.dll has only the stable ABI
MOST_ENTRIES = 4096  # in a table of segments, commands or libraries; more is damage
_LONGEST_NAME = 2**16
_GLIBC = re.compile(r"libc\.so\.6|libm\.so\.6|libpthread\.so\.0|libdl\.so\.2|ld-linux.*|ld64\.so\.\d")
_MUSL = re.compile(r"libc\.so|(libc\.|ld-)musl-.*")


class Damaged(ValueError):
    """A binary that no loader could use."""


@dataclass(frozen=True)
class VersionNeed:
    library: str
    version: str  # such as GLIBC_2.34
    symbol: str | None  # one that has this version


@dataclass(eq=False)
class Image:
    """The code for one machine in one file. A universal binary has several."""

    member: str
    system: System
    is_program: bool = False
    own_name: str | None = None  # the soname or install name
    interpreter: str = ""
    needed: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)  # also searched for the libraries that this one loads
    runpath: list[str] = field(default_factory=list)
    versions: list[VersionNeed] = field(default_factory=list)
    oldest_macos: tuple[int, int] | None = None
    imports: set[str] = field(default_factory=set)  # less C++ names and weak references
    python_exports: set[str] = field(default_factory=set)

    @property
    def libc(self) -> str | None:
        """`glibc` or `musl`. None for a static binary, and on other systems."""
        names = [posixpath.basename(name) for name in (self.interpreter, *self.needed)]
        if any(map(_GLIBC.fullmatch, names)):
            return "glibc"
        if any(map(_MUSL.fullmatch, names)):
            return "musl"
        return None


def text_at(data: mmap.mmap, offset: int) -> str:
    """Read a string that ends with a zero byte."""
    end = data.find(b"\0", offset, offset + _LONGEST_NAME)
    if end < 0:
        raise Damaged("a name in it has no end")
    return data[offset:end].decode("utf-8", "replace")


def require_within(size: int, end: int) -> None:
    if end > size:
        raise Damaged(f"it has {size:,} bytes, and its headers describe at least {end:,}")


def bounded(count: int) -> range:
    if count > MOST_ENTRIES:
        raise Damaged(f"a table in it claims {count:,} entries")
    return range(count)
