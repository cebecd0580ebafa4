"""Git requirements: which of them are safe to hand to git, and when two name the same thing."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from wheelproof.model.origins import GitOrigin, subdirectory_fragment
from wheelproof.model.text import without_login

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
