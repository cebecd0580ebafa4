"""Where a requirement or a pin gets its package from, and which git URLs are safe to hand to git."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from wheelproof.model.text import without_login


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


TRANSPORTS = ("https", "http", "ssh", "git", "file")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REVISION = re.compile(r"\w[\w./+=,-]*")
_HOST = re.compile(r"(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d+)?")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f]")


class GitRequest(NamedTuple):
    """What a git requirement asks for, whatever its spelling and its login."""

    address: str
    revision: str  # empty for the default branch
    subdirectory: str

    def __str__(self) -> str:
        text = self.address
        if self.revision:
            text += f"@{self.revision}"
        return text + subdirectory_fragment(self.subdirectory)


def request_of(origin: GitOrigin) -> GitRequest:
    return GitRequest(address_of(origin.url), origin.revision or "", origin.subdirectory or "")


def address_of(url: str) -> str:
    """The URL as git takes it, with no login. The account name of an ssh URL is part of the address."""
    url = url.removeprefix("git+")
    if url.startswith("ssh://"):
        return re.sub(r"^(ssh://[^/:@]*):[^/]*@", r"\1@", url)
    return without_login(url)


def is_commit(revision: str | None) -> bool:
    """Whether the revision is a commit's full name."""
    return bool(_COMMIT.fullmatch(revision or ""))


def is_git(origin: GitOrigin) -> bool:
    return origin.url.startswith(("git+", "git:"))


def why_refused(origin: GitOrigin) -> str | None:
    """The reason, if git could take a part of the origin as an option or a command, or if it leaves the checkout."""
    if not is_git(origin):
        return "git is the only version control system that can be locked"
    if origin.file:
        return "it names a file inside the repository"
    request = request_of(origin)
    if _UNPRINTABLE.search(unquote(origin.url + request.subdirectory)):
        return "it has a control character"
    if request.revision and (not _REVISION.fullmatch(request.revision) or ".." in request.revision):
        return "its revision is not the name of a branch, a tag or a commit"
    if _leaves_checkout(unquote(request.subdirectory)):
        return "its subdirectory is not a folder inside the repository"
    return _why_not_an_address(request.address)


def _leaves_checkout(subdirectory: str) -> bool:
    if subdirectory.startswith(("/", "-")) or re.search(r"[\\:]", subdirectory):
        return True
    return any(part.lower() in ("..", ".git") for part in PurePosixPath(subdirectory).parts)


def _why_not_an_address(address: str) -> str | None:
    transport, separator, _ = address.partition("://")
    if not separator or transport not in TRANSPORTS:
        return "its URL must start with git+https://, git+http://, git+ssh://, git+git:// or git+file://"
    try:
        parts = urlsplit(address)
    except ValueError:
        return "its URL is not valid"
    if parts.query:
        return "its URL has a query"
    if transport == "file" and not parts.netloc:
        return None
    if not _HOST.fullmatch(parts.netloc):
        return "its URL has no valid host"
    return None
