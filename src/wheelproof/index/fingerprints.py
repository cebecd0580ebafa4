"""A cheap sign that a file with no listed digest is the one that was hashed before: its size and its last bytes.

Archives end with checksums of their contents, so a rebuilt file ends differently. An installer still checks every byte.
"""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from wheelproof.formats.wheelfile import MAX_UNPACKED_BYTES
from wheelproof.index.client import NOT_FOUND, Client
from wheelproof.index.metadata import RANGE_REFUSED, size_from_tail
from wheelproof.model.releases import IndexFile

_TAIL_BYTES = 2**14


def local_fingerprint(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as stream:
        stream.seek(max(0, size - _TAIL_BYTES))
        return _fingerprint(size, stream.read())


def remote_fingerprint(
    client: Client, file: IndexFile, scratch: Path, keep: Callable[[IO[bytes]], object]
) -> str | None:
    """Ask for the file's end. None if that fails, or if the whole file came and was handed to `keep`."""
    with tempfile.SpooledTemporaryFile(_TAIL_BYTES + 1, dir=str(scratch)) as body:
        reply = client.get(
            file.url,
            file.source,
            into=body,
            limit=MAX_UNPACKED_BYTES,
            headers={"Range": f"bytes=-{_TAIL_BYTES}"},
            expected=(*RANGE_REFUSED, *NOT_FOUND),
        )
        size = size_from_tail(reply.headers.get("Content-Range", ""), body.tell())
        body.seek(0)
        if reply.status == 200:
            keep(body)
            return None
        if size is None:
            return None
        return _fingerprint(size, body.read(_TAIL_BYTES))


def _fingerprint(size: int, tail: bytes) -> str:
    return f"{size}-{hashlib.sha256(tail).hexdigest()}"
