"""The routes to a file's metadata: its PEP 658 file, ranges of the wheel, or the whole file on disk."""

import hashlib
import io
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
from wheelproof.index.client import Client
from wheelproof.index.range_requests import Keep, NoRanges, fetch_range, fetch_tail
from wheelproof.index.ranges import RangeFile
from wheelproof.model.releases import IndexFile, Metadata
from wheelproof.system.excerpts import one_line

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
