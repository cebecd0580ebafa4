"""The routes to a file's metadata: its PEP 658 file, ranges of the wheel, or the whole file on disk."""

import functools
import hashlib
import io
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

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
from wheelproof.index.client import Client
from wheelproof.index.ranges import RangeFile
from wheelproof.model.releases import IndexFile, Metadata
from wheelproof.system.excerpts import one_line

_TAIL_BYTES = 2**17
_MAX_RANGE_BYTES = 2**28
_NO_SIDECAR = (403, 404, 410)
RANGE_REFUSED = (400, 405, 416, 501)


class _NoRanges(Exception):
    """The server did not send the range that was asked for."""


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


def from_ranges(
    client: Client, file: IndexFile, scratch: Callable[[], Path], keep: Callable[[IO[bytes]], object]
) -> Metadata | None:
    """Read a remote wheel in pieces. None if that fails, or if the whole wheel came and was handed to `keep`."""
    if file.size is not None and file.size <= _TAIL_BYTES:
        return None  # a download costs the same one request, and can be checked and kept
    with tempfile.SpooledTemporaryFile(_TAIL_BYTES + 1, dir=str(scratch())) as body:
        reply = client.get(
            file.url,
            file.source,
            into=body,
            limit=MAX_UNPACKED_BYTES,
            headers={"Range": _tail_range(file.size)},
            expected=RANGE_REFUSED,
        )
        received = body.tell()
        size = None
        if reply.status == 206:
            size = size_from_tail(reply.headers.get("Content-Range", ""), received)
        body.seek(0)
        if reply.status == 200 or size == received:
            keep(body)
            return None
        if size is None:
            return None
        remote = RangeFile(size, body.read(), functools.partial(_fetch_range, client, file))
    try:
        return _from_wheel(cast(IO[bytes], remote))
    except (_NoRanges, OSError, *ZIP_ERRORS):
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


def _tail_range(size: int | None) -> str:
    if size:
        return f"bytes={size - _TAIL_BYTES}-{size - 1}"
    return f"bytes=-{_TAIL_BYTES}"


def size_from_tail(content_range: str, received: int) -> int | None:
    """The size of the whole file, if the bytes that were received are its end."""
    covered = re.fullmatch(r"bytes (?P<start>\d+)-\d+/(?P<size>\d+)", content_range)
    if not covered:
        return None
    size = int(covered["size"])
    if int(covered["start"]) + received != size:
        return None
    return size


def _fetch_range(client: Client, file: IndexFile, start: int, stop: int) -> bytes:
    span = f"{start}-{stop - 1}"
    body = io.BytesIO()
    reply = client.get(
        file.url,
        file.source,
        into=body,
        limit=_MAX_RANGE_BYTES,
        headers={"Range": f"bytes={span}"},
        expected=(416,),
    )
    if body.tell() != stop - start or span not in reply.headers.get("Content-Range", ""):
        raise _NoRanges
    return body.getvalue()


def _from_wheel(wheel: IO[bytes] | Path) -> Metadata:
    try:
        metadata = parse_metadata(wheel_metadata_text(wheel))
    except MetadataTooLarge:
        return Metadata(fault=TOO_LARGE)
    return replace(metadata, is_dynamic=False)
