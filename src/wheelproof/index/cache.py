"""The cache on disk. It is disposable, so trouble with it is never an error, and it holds no secret.

Entries are renamed into place and carry a checksum: concurrent runs and kills need no lock, and a damaged entry reads
as absent.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import platformdirs

from wheelproof.formats.metadata import parse_version
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import Pin
from wheelproof.model.releases import IndexFile, IndexSource
from wheelproof.system.files import file_digest
from wheelproof.system.secrets import MASK, SECRET_PARAMETER, known_secrets

_LAYOUT = "wheelproof-1"  # all is below this, so `clear` is safe whatever folder the user names
_ABANDONED_AFTER = 24 * 3600
_CHECKSUM_BYTES = 4


class Cache:
    def __init__(self, folder: Path | None) -> None:
        if folder is None:
            folder = platformdirs.user_cache_path("wheelproof", appauthor=False)
        self.root = folder.absolute() / _LAYOUT

    def read(self, kind: str, key: str) -> bytes | None:
        try:
            with self._path(kind, key).open("rb", buffering=0) as stream:
                checksum = stream.read(_CHECKSUM_BYTES)
                data = stream.read()
        except OSError:
            return None
        if checksum != _checksum(key, data):
            return None
        return data

    def write(self, kind: str, key: str, data: bytes) -> None:
        partial = self._partial()
        with contextlib.suppress(OSError):
            try:
                partial.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as stream:
                    stream.write(_checksum(key, data))
                    stream.write(data)
                self._place(partial, self._path(kind, key))
            except BaseException:
                partial.unlink(missing_ok=True)
                raise

    def update(self, kind: str, key: str, data: bytes) -> None:
        """Write an entry that has probably not changed. Reading it costs a fraction of replacing it."""
        if self.read(kind, key) != data:
            self.write(kind, key, data)

    def forget(self, kind: str, key: str) -> None:
        with contextlib.suppress(OSError):
            self._path(kind, key).unlink()

    def find_file(self, sha256: str, filename: str) -> Path | None:
        """The kept download, if it is there and undamaged."""
        path = self.root / "files" / sha256 / filename
        with contextlib.suppress(OSError):
            if file_digest(path) == sha256:
                return path
        return None

    def keep_file(self, download: Path, sha256: str) -> Path:
        """Move a download in. Returns where it now is, which is where it was if the cache cannot take it."""
        path = self.root / "files" / sha256 / download.name
        partial = self._partial()
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(download, partial)
            except OSError:
                shutil.copyfile(download, partial)
            self._place(partial, path)
            download.unlink()
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
            return download
        return path

    def sweep(self) -> None:
        """Remove what killed runs left half written."""
        with contextlib.suppress(OSError):
            for path in (self.root / "partial").iterdir():
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    path.unlink()

    def usage(self) -> tuple[int, int]:
        """How many files, and how many bytes."""
        sizes = []
        for path in self.root.rglob("*"):
            with contextlib.suppress(OSError):
                if path.is_file():
                    sizes.append(path.stat().st_size)
        return len(sizes), sum(sizes)

    def clear(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        if self.root.exists():
            raise UsageError(f"cannot remove all of {self.root}: it is in use, or is not yours")

    def _path(self, kind: str, key: str) -> Path:
        return self.root / kind / hashlib.sha256(key.encode("utf-8", "replace")).hexdigest()

    def _partial(self) -> Path:
        return self.root / "partial" / os.urandom(12).hex()

    @staticmethod
    def _place(partial: Path, path: Path) -> None:
        try:
            partial.replace(path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)


def _checksum(key: str, data: bytes) -> bytes:
    of_key = zlib.crc32(key.encode("utf-8", "replace"))
    return zlib.crc32(data, of_key).to_bytes(_CHECKSUM_BYTES)


_LOGIN = rb"(?<=://)[^/\s\"']+@"
# In a page, a parameter may follow `&amp;`, and its value ends at a quote.
_PARAMETER = SECRET_PARAMETER.pattern.replace("[?&]", "[?&;]").replace(r"[^&\s#]", r"""[^&\s#"']""").encode()
_ESCAPED_URL = re.compile(rb"\\(/|u0026)")  # some servers write / and & so, which hides a secret from a search
_MASK = MASK.encode()
_SHORTEST_TOKEN = 8


def scrubbed(body: bytes, source: IndexSource) -> bytes:
    """The body without secrets. Some indexes repeat the login, or a token from their own URL, in every link."""
    secrets = known_secrets() + _path_tokens(source)
    clean = _scrubbed_text(body, secrets)
    if clean == body and not _ESCAPED_URL.search(body):
        return body
    try:
        document = json.loads(body)
        # As text, a mask could swallow the backslash of an escaped quote, and the JSON would no longer parse.
        masked = _with_strings(document, lambda value: _scrubbed_value(value, secrets))
    except (ValueError, RecursionError):
        return clean
    if masked == document:
        return body
    return json.dumps(masked).encode()


def _with_strings(value: object, change: Callable[[str], str]) -> object:
    """The JSON value with each of its strings changed. Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _with_strings(item, change) for key, item in value.items()}
    return value


def _scrubbed_value(value: str, secrets: list[str]) -> str:
    encoded = value.encode("utf-8", "replace")
    return _scrubbed_text(encoded, secrets).decode("utf-8", "replace")


def _scrubbed_text(body: bytes, secrets: list[str]) -> bytes:
    if b"@" in body:
        body = re.sub(_LOGIN, b"", body)
    if b"?" in body:
        body = re.sub(_PARAMETER, rb"\1=" + _MASK, body)
    for secret in secrets:
        body = body.replace(secret.encode("utf-8", "replace"), _MASK)
    return body


def _path_tokens(source: IndexSource) -> list[str]:
    """The parts of the URL's path that its label does not show, because they came from variables."""
    segments = source.url.split("/")[3:]
    return [part for part in segments if part not in source.label and len(part) >= _SHORTEST_TOKEN]


class CachedDocument:
    """What the cache has for one URL.

    The head is an entry of its own, so that an index which sends no ETag costs no read of a large body. A body is
    stored under its ETag, so two runs at once can never pair one's tag with the other's page.
    """

    def __init__(self, cache: Cache, url: str) -> None:
        self._cache = cache
        self._url = url
        self._head: dict[str, Any] = json.loads(cache.read("heads", url) or "{}")

    @property
    def etag(self) -> str | None:
        return self._head.get("etag")

    @property
    def base(self) -> str:
        """The URL that the document's links are relative to."""
        return self._head.get("base") or self._url

    @property
    def is_absent(self) -> bool:
        """Whether the server last said that there is no such document."""
        return bool(self._head.get("absent"))

    def body(self) -> bytes | None:
        if not self._head:
            return None
        return self._cache.read("pages", self._body_key(self.etag))

    def save(self, body: bytes, source: IndexSource, *, etag: str | None, final_url: str) -> None:
        """Store the body without its secrets. `final_url` is where redirects led."""
        clean = scrubbed(body, source)
        if clean != body:
            etag = None  # scrubbed links are good only for --offline
        base = None
        if final_url != self._url and not _holds_secret(final_url, source):
            base = final_url
        self._cache.update("pages", self._body_key(etag), clean)
        self._replace_head({"etag": etag, "base": base})

    def save_absence(self) -> None:
        self._replace_head({"absent": True})

    def _replace_head(self, head: dict[str, Any]) -> None:
        if head == self._head:
            return
        self._cache.write("heads", self._url, json.dumps(head).encode())
        if self._head and self.etag != head.get("etag"):
            self._cache.forget("pages", self._body_key(self.etag))
        self._head = head

    def _body_key(self, etag: str | None) -> str:
        return f"{self._url} {etag}"


def _holds_secret(url: str, source: IndexSource) -> bool:
    encoded = url.encode()
    return scrubbed(encoded, source) != encoded


_KIND = "releases-2"  # renamed when a row changes, since older versions may share the cache
_REMOTE_SOURCE = IndexSource("", "the cache")
_LOCAL_SOURCE = IndexSource("file:", "the cache")  # a folder has no upload times, and counts as old


def record_key(pin: Pin, sources: Iterable[IndexSource]) -> str:
    """Names the release and where it was looked for."""
    release = f"{pin.name} {pin.version}"
    if pin.archive:
        return f"{release} {pin.archive.url}"
    return " ".join([release, *(source.url for source in sources)])


def write_record(cache: Cache, key: str, files: Iterable[IndexFile]) -> None:
    rows = [_row(file) for file in files]
    cache.update(_KIND, key, json.dumps(rows).encode())


def read_record(cache: Cache, key: str, name: str) -> tuple[IndexFile, ...]:
    """The files that an earlier run recorded, if any. They have no addresses."""
    rows = json.loads(cache.read(_KIND, key) or "[]")
    return tuple(
        IndexFile(
            name,
            parse_version(version),
            filename,
            kind,
            _LOCAL_SOURCE if is_local else _REMOTE_SOURCE,
            "",  # base
            "",  # href
            frozenset(hashes),
            requires_python,
            upload_time=upload_time,
        )
        for filename, version, kind, hashes, requires_python, upload_time, is_local in rows
    )


def _row(file: IndexFile) -> list[object]:
    return [
        file.filename,
        str(file.version),
        file.kind,
        sorted(file.hashes),
        file.requires_python,
        file.upload_time,
        file.source.is_local,
    ]
