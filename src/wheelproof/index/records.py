"""Cached records of releases. A release is small where its page can be megabytes, so `lock --check` reads these."""

import json
from collections.abc import Iterable

from wheelproof.formats.filenames import parse_version
from wheelproof.index.cache import Cache
from wheelproof.model.pins import Pin
from wheelproof.model.releases import IndexFile, IndexSource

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
