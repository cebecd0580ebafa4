"""Asking a server for a part of a file."""

import io
import re
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO, NamedTuple

from wheelproof.formats.wheelfile import MAX_UNPACKED_BYTES
from wheelproof.index.client import Client
from wheelproof.model.releases import IndexFile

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
