"""Opening a local wheel within the limits, and reading what it says about itself."""

import os
import struct
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from wheelproof.formats.metadata import (
    TOO_LARGE,
    ZIP_ERRORS,
    MetadataTooLarge,
    as_local_package,
    parse_metadata,
    parse_version,
    wheel_metadata_text,
)
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect, Place
from wheelproof.model.locks import LocalPackage
from wheelproof.system.files import shown
from wheelproof.system.secrets import one_line

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 64 * 2**30
_TAIL_BYTES = 66_000  # room for the end records and the longest archive comment
_SHORTEST_DIRECTORY_ENTRY = 46
_DIRECTORY_ENTRY = b"PK\x01\x02"


class _EndRecord(NamedTuple):
    """The layout of a record that ends a zip file."""

    signature: bytes
    size: int
    offset: int  # of the count of members, which the directory's length follows
    fields: str


_END_RECORDS = (
    _EndRecord(b"PK\x06\x06", size=56, offset=32, fields="<QQ"),  # ZIP64's, which overrides the other
    _EndRecord(b"PK\x05\x06", size=22, offset=10, fields="<HI"),
)


class _Directory(NamedTuple):
    stated_members: int
    length: int
    end: int


def malformed(path: Path, reason: str) -> Defect:
    message = f"{path.name} is not a sound wheel: {one_line(reason)}"
    return Defect(Rule.WHEEL_MALFORMED.at(Place(shown(path)), message))


def read_wheel(path: Path) -> LocalPackage:
    """Read a wheel's metadata. Raises Defect if no installer would take it, and UsageError if it cannot be opened."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read {shown(path)}: {error.strerror}") from None
    with stream:
        try:
            name, version, _, _ = parse_wheel_filename(path.name)
            if _member_count(stream) > MAX_MEMBERS:
                raise malformed(path, f"it has more members than the limit of {MAX_MEMBERS:,}")
            metadata = parse_metadata(wheel_metadata_text(stream))
        except MetadataTooLarge:
            raise malformed(path, TOO_LARGE) from None
        except (InvalidWheelFilename, OSError, *ZIP_ERRORS) as error:
            raise malformed(path, str(error)) from None
    place = Place(shown(path))
    fault = metadata.fault
    agrees = canonicalize_name(metadata.name) == name and parse_version(metadata.version) == version
    if not fault and not agrees:
        fault = f"its METADATA says {one_line(metadata.name)} {metadata.version}, unlike its file name"
    if fault:
        raise Defect(Rule.METADATA_INVALID.at(place, f"{path.name} cannot be installed: {fault}", package=name))
    tags = "-".join(path.stem.split("-")[-3:])
    return replace(as_local_package(metadata, place), version=version, tags=tags, path=path.absolute())


def _member_count(stream: IO[bytes]) -> int:
    """Count the members without zipfile, which builds an object for each before it can be asked."""
    directory = _find_directory(stream)
    could_exceed_limit = directory.length >= MAX_MEMBERS * _SHORTEST_DIRECTORY_ENTRY
    if directory.stated_members > MAX_MEMBERS or not could_exceed_limit:
        return directory.stated_members
    stream.seek(max(0, directory.end - directory.length))
    count = 0
    while chunk := stream.read(2**22):
        count += chunk.count(_DIRECTORY_ENTRY)
    return count


def _find_directory(stream: IO[bytes]) -> _Directory:
    size = stream.seek(0, os.SEEK_END)
    tail_start = stream.seek(max(0, size - _TAIL_BYTES))
    tail = stream.read()
    for record in _END_RECORDS:
        start = tail.rfind(record.signature)
        if start >= 0 and len(tail) >= start + record.size:
            members, length = struct.unpack_from(record.fields, tail, start + record.offset)
            return _Directory(members, length, end=tail_start + start)
    raise zipfile.BadZipFile("it is not a zip file, or it was cut short")
