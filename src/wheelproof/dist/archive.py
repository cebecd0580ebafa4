"""A wheel as a file: streamed once within the limits, to leave a snapshot for the checks. None of its code runs."""

import base64
import csv
import hashlib
import itertools
import posixpath
import re
import stat
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from packaging.metadata import RawMetadata
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.dist.binaries import Binary, sniff
from wheelproof.dist.entry_points import EntryPoint, parse_entry_points
from wheelproof.dist.paths import PLAIN_LIBRARY, escapes, is_test_path, site_path
from wheelproof.formats.metadata import (
    TOO_LARGE,
    ZIP_ERRORS,
    MetadataTooLarge,
    dist_info_folders,
    parse_fields,
    read_member,
)
from wheelproof.formats.wheelfile import MAX_MEMBERS, MAX_UNPACKED_BYTES, malformed
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import LATE_PATCH, OLDEST_MINOR, Python
from wheelproof.system.secrets import one_line

_READ_ERRORS = (OSError, csv.Error, *ZIP_ERRORS)
KNOWN_METADATA_VERSION = re.compile(r"1\.[012]|2\.\d+")
_SCHEMES = ("purelib", "platlib", "scripts", "headers", "data")
_MAX_RECORD_LINE = 2**16
_KNOWN_WHEEL_VERSION = re.compile(r"(?im)^Wheel-Version:\s*1\.")
_TAG = re.compile(r"(?im)^Tag:\s*(\S+)")
CHUNK_BYTES = 2**20
_OVERLAP_BYTES = 300  # an init function's name may straddle two chunks


class RecordEntry(NamedTuple):
    digest: str = ""
    size: str = ""


@dataclass
class Archive:
    """What a wheel holds. The fields from `digests` on are empty unless it was scanned."""

    package: LocalPackage
    path: Path
    info: str  # the .dist-info folder
    members: dict[str, int]  # each file, with its size
    record: dict[str, RecordEntry]
    tags: list[str]
    entry_points: list[EntryPoint]
    fields: RawMetadata
    unparsed: list[str]  # the fields that are unknown, repeated or malformed
    oldest_minor: int | None  # that Requires-Python allows
    digests: dict[str, str] = field(default_factory=dict)  # SHA-256, in RECORD's form
    longer_digests: dict[str, str] = field(default_factory=dict)  # where RECORD uses SHA-384 or SHA-512
    binaries: dict[str, Binary] = field(default_factory=dict)
    extensions: set[str] = field(default_factory=set)  # plain .so files that have a module's init function

    @property
    def paths(self) -> Collection[str]:
        return self.members.keys()

    @property
    def installed(self) -> list[str]:
        """The paths that end up in site-packages, less the .dist-info folder."""
        paths = map(site_path, self.members)
        return [path for path in paths if path and not path.startswith(f"{self.info}/")]

    @property
    def metadata_faults(self) -> list[str]:
        """What some installers overlook, and others refuse. Worse faults stop the wheel from being read at all."""
        faults = []
        version = self.fields.get("metadata_version", "").strip()
        if not KNOWN_METADATA_VERSION.fullmatch(version) and "metadata-version" not in self.unparsed:
            faults.append(f"no known Metadata-Version (it says {one_line(version, 40) or 'none'})")
        requires_python = self.package.requires_python or ""
        try:
            SpecifierSet(requires_python)
        except InvalidSpecifier:
            faults.append(f"the invalid Requires-Python {one_line(requires_python, 80)}, which pip ignores")
        return faults

    @property
    def classifiers(self) -> list[str]:
        return [text.strip() for text in self.fields.get("classifiers", [])]

    @property
    def is_split(self) -> bool:
        """Whether the project seems to be split over several wheels, which then install into one folder."""
        return any(name.startswith(f"{self.package.name}-") for name in self.package.dependency_names)

    def member_at(self, path: str) -> str | None:
        """The member that is installed at a path in site-packages. Its name differs if it is in the .data folder."""
        return self._members_by_site_path.get(path)

    @cached_property
    def _members_by_site_path(self) -> dict[str | None, str]:
        return {site_path(member): member for member in self.members}

    def read(self, path: str) -> bytes:
        """One file, by its name in the zip or its path in site-packages. Raises KeyError if there is none."""
        [content] = self.read_each([path])
        return content

    def read_each(self, paths: Iterable[str]) -> Iterator[bytes]:
        """As `read`, for many files. Opening a large zip is slow, so this does it once."""
        try:
            with zipfile.ZipFile(self.path) as opened:
                for path in paths:
                    yield opened.read(self.member_at(path) or path)
        except _READ_ERRORS as error:
            raise malformed(self.path, str(error)) from None


def open_archive(package: LocalPackage, *, scan: bool = True) -> Archive:
    """Read a wheel, or without `scan` only its listing and metadata. Raises Defect if it must not be installed."""
    assert package.path
    try:
        with zipfile.ZipFile(package.path) as opened:
            archive = _outline(package, package.path, opened)
            if not scan:
                return archive
            for name in archive.members:
                _scan(archive, opened, name)
    except MetadataTooLarge:
        raise malformed(package.path, TOO_LARGE) from None
    except _READ_ERRORS as error:
        raise malformed(package.path, str(error)) from None
    return archive


def _outline(package: LocalPackage, path: Path, opened: zipfile.ZipFile) -> Archive:
    _refuse_unsafe(opened.infolist())
    members = {entry.filename: entry.file_size for entry in opened.infolist() if not entry.is_dir()}
    info = _find_dist_info(package.name, list(members))
    fields, unparsed = parse_fields(read_member(opened, f"{info}/METADATA"))
    archive = Archive(
        package=package,
        path=path,
        info=info,
        members=members,
        tags=_read_tags(opened, info),
        record=_read_record(opened, info),
        fields=fields,
        unparsed=unparsed,
        entry_points=[],
        oldest_minor=_oldest_minor(package.requires_python),
    )
    if f"{info}/entry_points.txt" in members:
        archive.entry_points = parse_entry_points(package, read_member(opened, f"{info}/entry_points.txt"))
    return archive


def _oldest_minor(requires_python: str | None) -> int | None:
    if not requires_python:
        return None
    for minor in range(OLDEST_MINOR, 100):
        if any(Python(minor, patch).satisfies(requires_python) for patch in (0, LATE_PATCH)):
            return minor
    return None


def _scan(archive: Archive, opened: zipfile.ZipFile, name: str) -> None:
    path = site_path(name) or ""
    with opened.open(name) as stream:
        scan = _scan_member(stream, path)
    archive.digests[name] = scan.digest
    if scan.is_extension:
        archive.extensions.add(path)
    if scan.binary and not is_test_path(path or name):
        archive.binaries[name] = scan.binary
    algorithm = archive.record.get(name, RecordEntry()).digest.partition("=")[0]
    if algorithm in ("sha384", "sha512"):
        with opened.open(name) as stream:
            archive.longer_digests[name] = _digest_of(stream, algorithm)


def _refuse_unsafe(entries: list[zipfile.ZipInfo]) -> None:
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise ValueError("it unpacks to more than the limit of 64 GB")
    for entry in entries:
        _refuse_unsafe_entry(entry)
    files = (entry.filename for entry in entries if not entry.is_dir())
    destinations = Counter(posixpath.normpath(site_path(name) or name) for name in files)
    for name, count in destinations.items():
        if count > 1:
            raise ValueError(f"it has the duplicate member {name}")


def _refuse_unsafe_entry(entry: zipfile.ZipInfo) -> None:
    name = entry.orig_filename
    if escapes(name):
        raise ValueError(f"the path {name} escapes the install folder")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise ValueError(f"{name} is a symbolic link, which pip installs as a text file")
    top, *below = name.replace("\\", "/").split("/")
    is_data = top.endswith(".data") and below and not entry.is_dir()
    if is_data and (len(below) < 2 or below[0] not in _SCHEMES):
        raise ValueError(f"{name} is in none of the .data folders {', '.join(_SCHEMES)}")


def _find_dist_info(project: str, members: list[str]) -> str:
    info = dist_info_folders(members)[0]
    named = info.removesuffix(".dist-info").rpartition("-")[0]
    if canonicalize_name(named) != project:
        raise ValueError(f"its folder {info} is named for another project")
    for name in ("WHEEL", "RECORD"):
        if f"{info}/{name}" not in members:
            raise ValueError(f"it has no {info}/{name}")
    return info


def _read_tags(opened: zipfile.ZipFile, info: str) -> list[str]:
    """The Tag lines of the WHEEL file, which must be of a version that installers know."""
    text = read_member(opened, f"{info}/WHEEL").decode("utf-8", "replace")
    if not _KNOWN_WHEEL_VERSION.search(text):
        raise ValueError("its WHEEL file does not say Wheel-Version: 1.x")
    return _TAG.findall(text)


def _read_record(opened: zipfile.ZipFile, info: str) -> dict[str, RecordEntry]:
    with opened.open(f"{info}/RECORD") as stream:
        lines = iter(lambda: stream.readline(_MAX_RECORD_LINE), b"")
        rows = filter(None, csv.reader(map(bytes.decode, lines)))
        record = {}
        for path, *fields in itertools.islice(rows, 2 * MAX_MEMBERS):
            record[path] = RecordEntry(*fields[:2])
    return record


class _Scan(NamedTuple):
    digest: str
    binary: Binary | None
    is_extension: bool  # a plain .so file that has a module's init function


def _scan_member(stream: IO[bytes], path: str) -> _Scan:
    """Stream through one member. `path` is its place in site-packages."""
    digest = hashlib.sha256()
    library = PLAIN_LIBRARY.search(path)
    is_extension = False
    chunk = stream.read(CHUNK_BYTES)
    binary = sniff(chunk)
    overlap = b""
    while chunk:
        digest.update(chunk)
        if library and f"PyInit_{library['name']}\0".encode() in overlap + chunk:
            is_extension = True
        overlap = chunk[-_OVERLAP_BYTES:]
        chunk = stream.read(CHUNK_BYTES)
    return _Scan(_record_form("sha256", digest.digest()), binary, is_extension)


def _record_form(algorithm: str, digest: bytes) -> str:
    encoded = base64.urlsafe_b64encode(digest).rstrip(b"=")
    return f"{algorithm}={encoded.decode()}"


def _digest_of(stream: IO[bytes], algorithm: str = "sha256") -> str:
    """Hash a stream without holding it in memory, and give the result in RECORD's form."""
    digest = hashlib.new(algorithm)
    while chunk := stream.read(CHUNK_BYTES):
        digest.update(chunk)
    return _record_form(algorithm, digest.digest())
