"""Reading and writing the user's files, naming them in messages, and letting one run at a time write them."""

import codecs
import contextlib
import hashlib
import logging
import os
import re
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from wheelproof.model.errors import Unavailable, UsageError

MAX_TEXT_BYTES = 32 * 2**20
_SLASHES_BEFORE_DRIVE = re.compile(r"^/+(?=[A-Za-z]:)")


def shown(path: Path) -> str:
    """Name a file for a message: from the current folder if it is inside, so that editors and CI can follow it."""
    path = absolute(path)
    current = Path.cwd()
    if path.is_relative_to(current):
        path = path.relative_to(current)
    return path.as_posix()


def relative(path: Path, start: Path) -> str:
    """The way from `start` to `path`, with forward slashes."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # another drive
        return path.as_posix()


def url_path(url: str) -> Path:
    """The path that a `file:` URL names."""
    parts = urlsplit(url)
    path = unquote(parts.path)
    if os.name != "nt":
        return Path(path)
    if parts.netloc in ("", "localhost"):
        return Path(_SLASHES_BEFORE_DRIVE.sub("", path))
    return Path(f"//{parts.netloc}{path}")  # a network share


def read_bytes(path: Path) -> bytes:
    """Read a user's text file. Raises UsageError if it is unreadable or too large."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {shown(path)}: {cause}") from None
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(f"cannot read {shown(path)}: it is larger than the limit of 32 MB")
    return data


def decode_text(data: bytes) -> str:
    """Decode UTF-8, or the UTF-16 that PowerShell's `>` writes. Raises UnicodeDecodeError."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    return data.decode("utf-8-sig")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(read_bytes(path)))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown(path)} is not valid TOML: {error}") from None


def write_text(path: Path, text: str, *, append: bool = False) -> None:
    """Write a file, and any folders that it needs. Raises UsageError if that fails."""
    mode = "a" if append else "w"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8", newline="") as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {shown(path)}: {error.strerror}") from None


def require_replaceable(path: Path, kind: str, is_of_kind: Callable[[bytes], object]) -> None:
    """Raise UsageError unless an output of this kind may be written: over nothing, an empty file or an earlier one."""
    if not path.is_file():  # a pipe or a device loses nothing
        return
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES)
    except OSError as error:
        raise UsageError(f"cannot write {shown(path)}: {error.strerror}") from None
    if data.strip() and not is_of_kind(data):
        raise UsageError(f"{shown(path)} is not {kind}, so it was not replaced: name another file, or delete that one")


def absolute(path: str | os.PathLike[str], base: Path | None = None) -> Path:
    """Make a path absolute from `base` or the current folder, without following links."""
    return Path(os.path.abspath(Path(base or "", path)))


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest()


_LONGEST_WAIT = 3600
_PAUSE = 0.05
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Be the project's only writer. Hold this from reading the old locks on, so that no run's update is lost."""
    deadline = time.monotonic() + _LONGEST_WAIT
    has_said = False
    with contextlib.ExitStack() as stack:
        while not _acquire(root, stack):
            if time.monotonic() > deadline:
                raise Unavailable(f"another wheelproof run has held this project's locks for {_LONGEST_WAIT} s")
            if not has_said:
                _log.warning("waiting for another wheelproof run in this project")
                has_said = True
            time.sleep(_PAUSE)
        yield


def _acquire(root: Path, stack: contextlib.ExitStack) -> bool:
    """Take the lock until `stack` closes. Returns False if another run has it."""
    if sys.platform != "win32":
        import fcntl

        # Locking the folder itself leaves no file in the project, and does not depend on the run's TMPDIR.
        descriptor = os.open(root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        except OSError:
            os.close(descriptor)
        else:
            stack.callback(os.close, descriptor)
            return True
    return _acquire_file(root, stack)


def _acquire_file(root: Path, stack: contextlib.ExitStack) -> bool:
    """Lock a temporary file instead, on Windows and on network file systems that cannot lock a folder."""
    import filelock

    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()
    path = Path(tempfile.gettempdir(), f"wheelproof-{digest[:16]}.lock")
    try:
        stack.enter_context(filelock.FileLock(path, timeout=0))
    except filelock.Timeout:
        return False
    return True
