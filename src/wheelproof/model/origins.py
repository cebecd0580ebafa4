"""Where a requirement or a pin gets its package from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class ListedFile(NamedTuple):
    """A file that a lock names, as pylock.toml does."""

    url: str
    filename: str
    digest: str  # empty if it has none that counts
    size: int | None = None


@dataclass(frozen=True)
class IndexOrigin:
    """A release on an index. With no `url`, on any of the configured ones."""

    url: str | None = None
    files: tuple[ListedFile, ...] = ()


@dataclass(frozen=True)
class ArchiveOrigin:
    """One wheel or sdist. `written` is the user's spelling, with variables unexpanded, for locks and messages."""

    url: str
    written: str
    size: int | None = field(default=None, compare=False)  # as a pylock.toml states it

    @property
    def subdirectory(self) -> str | None:
        """The folder inside the archive that holds the project."""
        return subdirectory_in(self.url)


@dataclass(frozen=True)
class GitOrigin:
    """A version control repository, as in `git+URL@REVISION#subdirectory=FOLDER`."""

    url: str  # with its `git+` or the like, and with no revision or fragment
    written: str
    revision: str | None = None
    subdirectory: str | None = None
    is_editable: bool = False
    file: str | None = None  # a wheel or an sdist in the repository, which only uv can install


@dataclass(frozen=True)
class FolderOrigin:
    """A source tree on this machine."""

    path: str
    written: str
    is_editable: bool = False


Origin = IndexOrigin | ArchiveOrigin | GitOrigin | FolderOrigin
ANY_INDEX = IndexOrigin()


def subdirectory_in(url: str) -> str | None:
    """The value of `subdirectory=` in the URL's fragment."""
    _, _, fragment = url.partition("#")
    if found := re.search(r"(?:^|&)subdirectory=([^&]+)", fragment):
        return found[1]
    return None


def subdirectory_fragment(subdirectory: str | None) -> str:
    """What follows a URL to name the project's folder inside it. Empty if the project is at the top."""
    if not subdirectory:
        return ""
    return f"#subdirectory={subdirectory}"


def digests_of(files: Iterable[ListedFile]) -> frozenset[str]:
    return frozenset(file.digest for file in files if file.digest)


def is_hashable(origin: Origin) -> bool:
    """Whether the package comes as a file, which is all that pip can check against a hash."""
    return isinstance(origin, IndexOrigin | ArchiveOrigin)
