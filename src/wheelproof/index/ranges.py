"""Reading a part of a remote file, so that a wheel's metadata or its list of members costs no download."""

import hashlib
import io
import re
import tempfile
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple, cast

from wheelproof.formats.metadata import (
    MAX_METADATA_BYTES,
    TOO_LARGE,
    ZIP_ERRORS,
    MetadataTooLarge,
    parse_metadata,
    sdist_metadata,
    wheel_metadata_text,
)
from wheelproof.formats.wheelfile import MAX_UNPACKED_BYTES
from wheelproof.index.client import NOT_FOUND, Client
from wheelproof.model.releases import IndexFile, Metadata
from wheelproof.system.secrets import one_line

_SMALLEST_PIECE = 2**16


class _Piece(NamedTuple):
    start: int
    data: bytes


class RangeFile(io.RawIOBase):
    """A seekable file of which only `tail`, its end, is at hand. `fetch(start, stop)` returns any other bytes."""

    def __init__(self, size: int, tail: bytes, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._pieces = [_Piece(size - len(tail), tail)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset
        if whence == io.SEEK_CUR:
            position += self._position
        elif whence == io.SEEK_END:
            position += self._size
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        stop = self._size
        if size >= 0:
            stop = min(stop, self._position + size)
        parts = []
        while self._position < stop:
            piece = self._piece_at(self._position, stop)
            part = piece.data[self._position - piece.start : stop - piece.start]
            parts.append(part)
            self._position += len(part)
        return b"".join(parts)

    def _piece_at(self, position: int, stop: int) -> _Piece:
        for piece in self._pieces:
            if piece.start <= position < piece.start + len(piece.data):
                return piece
        later_starts = [piece.start for piece in self._pieces if piece.start > position]
        gap_end = min(later_starts, default=self._size)
        start = position
        if len(self._pieces) == 1 and stop > gap_end:
            # .dist-info is usually written last, so reading a little before the directory often saves a request.
            start = max(0, position - _SMALLEST_PIECE)
        wanted_end = max(stop, position + _SMALLEST_PIECE)
        piece = _Piece(start, self._fetch(start, min(gap_end, wanted_end)))
        self._pieces.append(piece)
        return piece


Keep = Callable[[IO[bytes]], object]  # takes a whole file that came in answer to a request for a part

_REFUSED = (400, 405, 416, 501)
_CONTENT_RANGE = re.compile(r"bytes (?P<start>\d+)-\d+/(?P<size>\d+)")


class NoRanges(Exception):
    """The server did not send the range that was asked for."""


class Part(NamedTuple):
    data: bytes
    file_size: int


def fetch_range(client: Client, file: IndexFile, start: int, stop: int, *, limit: int) -> Part:
    """The bytes from `start` up to `stop`. `limit` cuts short a server that answers with the whole file."""
    body = io.BytesIO()
    headers = {"Range": f"bytes={start}-{stop - 1}"}
    reply = client.get(file.url, file.source, into=body, limit=limit, headers=headers, expected=_REFUSED)
    covered = _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", ""))
    if not covered or int(covered["start"]) != start or body.tell() != stop - start:
        raise NoRanges
    return Part(body.getvalue(), int(covered["size"]))


def fetch_tail(
    client: Client, file: IndexFile, length: int, scratch: Path, keep: Keep, *, expected: Collection[int] = ()
) -> Part | None:
    """The file's last bytes. None if the server refuses, or if it ignored the range and the file went to `keep`."""
    span = f"-{length}"
    if file.size and file.size > length:
        span = f"{file.size - length}-{file.size - 1}"  # some servers take no range that counts from the end
    with tempfile.SpooledTemporaryFile(length + 1, dir=str(scratch)) as body:
        reply = client.get(
            file.url,
            file.source,
            into=body,
            limit=MAX_UNPACKED_BYTES,
            headers={"Range": f"bytes={span}"},
            expected=(*_REFUSED, *expected),
        )
        received = body.tell()
        body.seek(0)
        if reply.status == 200:
            keep(body)
            return None
        covered = _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", ""))
        if not covered or int(covered["start"]) + received != int(covered["size"]):
            return None
        if received > length:
            return None  # it could be too large to hold
        return Part(body.read(), int(covered["size"]))


_TAIL_BYTES = 2**17
_MAX_RANGE_BYTES = 2**28
_NO_SIDECAR = (403, 404, 410)


def from_sidecar(client: Client, file: IndexFile) -> Metadata | None:
    """Read the PEP 658 file. None if there is none, or it is not sound."""
    if file.metadata_hash is None:
        return None
    url, _, _ = file.url.partition("#")
    address, mark, query = url.partition("?")
    body = io.BytesIO()
    reply = client.get(
        f"{address}.metadata{mark}{query}",
        file.source,
        into=body,
        limit=MAX_METADATA_BYTES,
        headers={"Accept-Encoding": "gzip"},
        expected=_NO_SIDECAR,
    )
    if reply.status != 200:
        return None
    text = body.getvalue()
    if file.metadata_hash and hashlib.sha256(text).hexdigest() != file.metadata_hash.lower():
        return None
    metadata = parse_metadata(text)
    if not metadata.name:
        return None
    return replace(metadata, is_dynamic=False)


def from_ranges(client: Client, file: IndexFile, scratch: Callable[[], Path], keep: Keep) -> Metadata | None:
    """Read a remote wheel in pieces. None if that fails, or if the whole wheel came and was handed to `keep`."""
    if file.size is not None and file.size <= _TAIL_BYTES:
        return None  # a download costs the same one request, and can be checked and kept
    tail = fetch_tail(client, file, _TAIL_BYTES, scratch(), keep)
    if tail is None:
        return None
    if len(tail.data) == tail.file_size:
        keep(io.BytesIO(tail.data))
        return None

    def fetch(start: int, stop: int) -> bytes:
        return fetch_range(client, file, start, stop, limit=_MAX_RANGE_BYTES).data

    try:
        return _from_wheel(cast(IO[bytes], RangeFile(tail.file_size, tail.data, fetch)))
    except (NoRanges, OSError, *ZIP_ERRORS):
        return None  # only a checked download can tell a broken wheel from a broken server


def from_disk(file: IndexFile, path: Path) -> Metadata:
    """Read a checked download. If that fails, the fault is the file's own."""
    try:
        if file.is_wheel:
            return _from_wheel(path)
        return sdist_metadata(path)
    except MetadataTooLarge:
        return Metadata(fault=TOO_LARGE)
    except (OSError, *ZIP_ERRORS) as error:
        return Metadata(fault=f"it is not a sound wheel ({one_line(str(error), 120)})")


def _from_wheel(wheel: IO[bytes] | Path) -> Metadata:
    try:
        metadata = parse_metadata(wheel_metadata_text(wheel))
    except MetadataTooLarge:
        return Metadata(fault=TOO_LARGE)
    return replace(metadata, is_dynamic=False)


# Archives end with checksums, so a rebuilt file ends differently. An installer still checks every byte.
_FINGERPRINT_BYTES = 2**14


def local_fingerprint(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as stream:
        stream.seek(max(0, size - _FINGERPRINT_BYTES))
        return _fingerprint(size, stream.read())


def remote_fingerprint(client: Client, file: IndexFile, scratch: Path, keep: Keep) -> str | None:
    """Ask for the file's end. None if that fails, or if the whole file came and was handed to `keep`."""
    tail = fetch_tail(client, file, _FINGERPRINT_BYTES, scratch, keep, expected=NOT_FOUND)
    if tail is None:
        return None
    return _fingerprint(tail.file_size, tail.data)


def _fingerprint(size: int, tail: bytes) -> str:
    return f"{size}-{hashlib.sha256(tail).hexdigest()}"
