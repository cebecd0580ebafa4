"""Opening a local wheel within the limits, and reading what it says about itself."""

import struct
import zipfile
from pathlib import Path
from typing import IO

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from wheelproof.formats.filenames import parse_version
from wheelproof.formats.metadata import (
    TOO_LARGE,
    ZIP_ERRORS,
    MetadataTooLarge,
    parse_metadata,
    wheel_metadata_text,
)
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import LocalPackage
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import shown

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 64 * 2**30


def malformed(path: Path, reason: str) -> Defect:
    return Defect(Rule.WHEEL_MALFORMED.at(Place(shown(path)), f"{path.name} is not a sound wheel: {one_line(reason)}"))


def read_wheel(path: Path) -> LocalPackage:
    """Raises Defect for a wheel that no installer would take, and UsageError for a file that cannot be opened."""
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
    place, fault = Place(shown(path)), metadata.fault
    if not fault and (canonicalize_name(metadata.name), parse_version(metadata.version)) != (name, version):
        fault = f"its METADATA says {one_line(metadata.name)} {metadata.version}, unlike its file name"
    if fault:
        raise Defect(Rule.METADATA_INVALID.at(place, f"{path.name} cannot be installed: {fault}", package=name))
    tags = "-".join(path.stem.split("-")[-3:])
    extras = frozenset(metadata.extras)
    return LocalPackage(
        name, version, metadata.requires, extras, metadata.requires_python, tags, path.absolute(), place
    )


def _member_count(stream: IO[bytes]) -> int:
    """Counted without zipfile, which builds an object for each member before it can be asked."""
    size = stream.seek(0, 2)
    stream.seek(max(0, size - 66_000))
    tail = stream.read()
    if (end := tail.rfind(b"PK\x06\x06")) >= 0 and len(tail) >= end + 56:
        stated, length = struct.unpack_from("<QQ", tail, end + 32)
    elif (end := tail.rfind(b"PK\x05\x06")) >= 0 and len(tail) >= end + 22:
        stated, length = struct.unpack_from("<HI", tail, end + 10)
    else:
        raise zipfile.BadZipFile("it is not a zip file, or it was cut short")
    if stated > MAX_MEMBERS or length < MAX_MEMBERS * 46:  # 46 bytes is the shortest directory entry
        return int(stated)
    stream.seek(max(0, size - len(tail) + end - length))
    return sum(chunk.count(b"PK\x01\x02") for chunk in iter(lambda: stream.read(2**22), b""))
