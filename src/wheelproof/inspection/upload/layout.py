"""Upload rules about the archive itself. PyPI takes only a zip that reads the same streamed as from its directory."""

import os
import re
import struct
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from wheelproof.formats.metadata import ZIP_ERRORS
from wheelproof.formats.wheelfile import malformed
from wheelproof.inspection.upload.candidate import Candidate, Refusal

DEFAULT_SIZE_LIMIT = 100 * 2**20
_MAX_COMPRESSION_RATIO = 50
_RATIO_APPLIES_ABOVE = 64 * 2**20
_LOCAL_HEADER = struct.Struct("<6xH10xLLHH")
_HAS_DATA_DESCRIPTOR = 0x08
_SIZE_IS_IN_ZIP64_FIELD = 0xFFFFFFFF
_END_SIGNATURE = b"PK\x05\x06"
_END_RECORD_SIZE = 22
_GZIP_SIGNATURE = b"\x1f\x8b"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_STRAY_BYTES = "has bytes that belong to none of its members"
_REPACK_HINT = "repack it with `wheel unpack` and `wheel pack`, not with a general zip tool"


class _LocalHeader(NamedTuple):
    flags: int
    compress_size: int
    file_size: int
    name_length: int
    extra_length: int


def size(file: Candidate) -> Iterator[Refusal]:
    """Only a warning, since a project can be granted a higher limit."""
    if file.path.stat().st_size > DEFAULT_SIZE_LIMIT:
        reason = "the size is over the default limit of 100 MB for a file"
        yield Refusal(reason, "make it smaller, or ask PyPI for a higher limit", severity="warning")


def sdist_compression(file: Candidate) -> Iterator[Refusal]:
    if not file.path.name.endswith(".tar.gz"):
        return
    with file.path.open("rb") as stream:
        signature = stream.read(len(_GZIP_SIGNATURE))
    if signature != _GZIP_SIGNATURE:
        yield Refusal("the sdist is not compressed with gzip", "make the sdist with `python -m build`")


def zip_layout(file: Candidate) -> Iterator[Refusal]:
    if not file.is_wheel:
        return
    try:
        with file.path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            faults = [*_member_faults(archive.infolist()), _framing_fault(stream, archive)]
            unpacked = sum(member.file_size for member in archive.infolist())
    except (OSError, struct.error, *ZIP_ERRORS) as error:
        raise malformed(file.path, str(error)) from None
    for fault in filter(None, faults):
        yield Refusal(f"the zip {fault}", _REPACK_HINT)
    if unpacked > max(_RATIO_APPLIES_ABOVE, _MAX_COMPRESSION_RATIO * file.path.stat().st_size):
        reason = f"the zip unpacks to more than {_MAX_COMPRESSION_RATIO} times its size"
        yield Refusal(reason, "leave out the large, repetitive files, or ship them compressed")


def _member_faults(members: Sequence[zipfile.ZipInfo]) -> Iterator[str]:
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        yield "is compressed with a method other than deflate"
    if any(member.comment for member in members):
        yield "has a comment on a member"
    if any(_CONTROL_CHARACTER.search(member.orig_filename) for member in members):
        yield "has a control character in a member's name"
    if len({member.orig_filename for member in members}) < len(members):
        yield "has two members with the same name"


def _framing_fault(stream: IO[bytes], archive: zipfile.ZipFile) -> str | None:
    """The first way in which the zip is not just its members, then their directory, then its end record."""
    position = 0
    for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
        if member.header_offset != position:
            return _STRAY_BYTES
        stream.seek(position)
        header = _LocalHeader(*_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size)))
        if header.flags & _HAS_DATA_DESCRIPTOR:
            return "was written as a stream, with data descriptors"
        if not _sizes_agree(header, member):
            return "gives a member one size in its header and another in the directory"
        position += _LOCAL_HEADER.size + header.name_length + header.extra_length + member.compress_size
    if position != archive.start_dir:
        return _STRAY_BYTES
    stream.seek(-_END_RECORD_SIZE - len(archive.comment), os.SEEK_END)
    if stream.read(len(_END_SIGNATURE)) != _END_SIGNATURE:
        return "has bytes after its end"
    return None


def _sizes_agree(header: _LocalHeader, member: zipfile.ZipInfo) -> bool:
    if header.compress_size not in (member.compress_size, _SIZE_IS_IN_ZIP64_FIELD):
        return False
    return header.file_size in (member.file_size, _SIZE_IS_IN_ZIP64_FIELD)
