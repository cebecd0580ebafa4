"""The names of the files in a published wheel, without downloading a large one."""

import json
import zipfile
from typing import IO, cast

from wheelproof.formats.metadata import ZIP_ERRORS
from wheelproof.index.pool import Index
from wheelproof.index.range_requests import NoRanges, Part, fetch_range
from wheelproof.index.ranges import RangeFile
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import IndexFile

_CACHE_KIND = "members"
_LARGE_BYTES = 2**21
_TAIL_BYTES = 2**17


def wheel_members(index: Index, file: IndexFile, likely_size: int) -> list[str]:
    """List a wheel, which has no members if it is not a zip. `likely_size` serves where the index gives no size."""
    cache = index.client.cache
    if file.sha256 and (record := cache.read(_CACHE_KIND, file.sha256)):
        return list(json.loads(record))
    members = None
    if (file.size or likely_size) > _LARGE_BYTES and not file.url.startswith("file:"):
        members = _from_ranges(index, file)
    if members is None:
        with index.store.path(file).open("rb") as stream:
            members = _listed(stream) or []
    if file.sha256:
        cache.write(_CACHE_KIND, file.sha256, json.dumps(members).encode())
    return members


def _from_ranges(index: Index, file: IndexFile) -> list[str] | None:
    """None if the server does not send ranges."""

    def request(start: int, stop: int) -> Part:
        return fetch_range(index.client, file, start, stop, limit=stop - start + _TAIL_BYTES)

    def fetch(start: int, stop: int) -> bytes:
        return request(start, stop).data

    try:
        size = file.size or request(0, 1).file_size
        tail = fetch(max(0, size - _TAIL_BYTES), size)
        return _listed(cast(IO[bytes], RangeFile(size, tail, fetch)))
    except (Unavailable, NoRanges):
        return None  # the download that follows reports a real outage


def _listed(stream: IO[bytes]) -> list[str] | None:
    try:
        with zipfile.ZipFile(stream) as archive:
            return [name for name in archive.namelist() if not name.endswith("/")]
    except (OSError, *ZIP_ERRORS):
        return None
