"""A cheap sign that a file with no listed digest is the one that was hashed before: its size and its last bytes.

Archives end with checksums of their contents, so a rebuilt file ends differently. An installer still checks every byte.
"""

import hashlib
from pathlib import Path

from wheelproof.index.client import NOT_FOUND, Client
from wheelproof.index.range_requests import Keep, fetch_tail
from wheelproof.model.releases import IndexFile

_TAIL_BYTES = 2**14


def local_fingerprint(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as stream:
        stream.seek(max(0, size - _TAIL_BYTES))
        return _fingerprint(size, stream.read())


def remote_fingerprint(client: Client, file: IndexFile, scratch: Path, keep: Keep) -> str | None:
    """Ask for the file's end. None if that fails, or if the whole file came and was handed to `keep`."""
    tail = fetch_tail(client, file, _TAIL_BYTES, scratch, keep, expected=NOT_FOUND)
    if tail is None:
        return None
    return _fingerprint(tail.file_size, tail.data)


def _fingerprint(size: int, tail: bytes) -> str:
    return f"{size}-{hashlib.sha256(tail).hexdigest()}"
