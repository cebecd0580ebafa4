"""Reading the user's files, and naming them in messages."""

import hashlib
import os
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from wheelproof.model.errors import UsageError

MAX_TEXT_BYTES = 32 * 2**20


def shown(path: Path) -> str:
    """Relative to the current folder where the file is inside it, so that editors and CI can follow it."""
    absolute = Path(os.path.abspath(path))
    return (absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute).as_posix()


def relative(path: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # another drive
        return path.as_posix()


def url_path(url: str) -> Path:
    """The path that a `file:` URL names."""
    parts = urlsplit(url)
    path = unquote(parts.path)
    if os.name == "nt":
        is_share = parts.netloc not in ("", "localhost")
        return Path(f"//{parts.netloc}{path}" if is_share else path.lstrip("/"))
    return Path(path)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {shown(path)}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(f"cannot read {shown(path)}: it is larger than the limit of 32 MB")
    return data


def decode_text(data: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes. Raises UnicodeDecodeError."""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(read_bytes(path)))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown(path)} is not valid TOML: {error}") from None


def write_text(path: Path, text: str, *, append: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a" if append else "w", encoding="utf-8", newline="") as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {shown(path)}: {error.strerror}") from None


def absolute(path: str | os.PathLike[str], base: Path | None = None) -> Path:
    return Path(os.path.abspath(Path(base or "", path)))


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
