"""Streaming through a wheel, to leave a snapshot for the checks. None of the wheel's code runs."""

import csv
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from wheelproof.artifacts import outline
from wheelproof.artifacts.binaries import Binary
from wheelproof.artifacts.entry_points import EntryPoint, parse_entry_points
from wheelproof.artifacts.paths import is_test_path, site_path
from wheelproof.artifacts.scanning import digest_of, parse_sources, scan_member
from wheelproof.artifacts.source import ParsedModule
from wheelproof.formats.metadata import TOO_LARGE, ZIP_ERRORS, MetadataTooLarge, read_member
from wheelproof.formats.wheelfile import malformed
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import LATE_PATCH, OLDEST_MINOR, Python
from wheelproof.system.process import Runner

_READ_ERRORS = (OSError, csv.Error, *ZIP_ERRORS)


@dataclass
class Archive:
    """What a wheel holds. The fields from `digests` on are empty unless it was scanned."""

    wheel: LocalPackage
    path: Path
    info: str  # the .dist-info folder
    members: dict[str, int]  # each file, with its size
    record: dict[str, outline.RecordEntry]
    tags: list[str]
    entry_points: list[EntryPoint]
    headers: str  # METADATA's fields
    oldest_minor: int | None  # that Requires-Python allows
    digests: dict[str, str] = field(default_factory=dict)  # SHA-256, in RECORD's form
    longer_digests: dict[str, str] = field(default_factory=dict)  # where RECORD uses SHA-384 or SHA-512
    binaries: dict[str, Binary] = field(default_factory=dict)
    sources: dict[str, ParsedModule] = field(default_factory=dict)  # by path in site-packages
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
    def metadata_version(self) -> str:
        return next(iter(outline.field_values(self.headers, "Metadata-Version")), "")

    @property
    def classifiers(self) -> list[str]:
        return outline.field_values(self.headers, "Classifier")

    @property
    def is_split(self) -> bool:
        """Whether the project seems to be split over several wheels, which then install into one folder."""
        return any(name.startswith(f"{self.wheel.name}-") for name in self.wheel.dependency_names)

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


def open_archive(wheel: LocalPackage, runner: Runner | None = None, jobs: int = 1, *, scan: bool = True) -> Archive:
    """Read a wheel, or without `scan` only its listing and metadata. Raises Defect if it must not be installed."""
    assert wheel.path
    try:
        with zipfile.ZipFile(wheel.path) as opened:
            archive = _outline(wheel, wheel.path, opened)
            if not scan:
                return archive
            for name in archive.members:
                _scan(archive, opened, name)
        archive.sources = parse_sources(archive.path, archive.members, archive.oldest_minor, runner, jobs)
    except MetadataTooLarge:
        raise malformed(wheel.path, TOO_LARGE) from None
    except _READ_ERRORS as error:
        raise malformed(wheel.path, str(error)) from None
    return archive


def _outline(wheel: LocalPackage, path: Path, opened: zipfile.ZipFile) -> Archive:
    outline.refuse_unsafe(opened.infolist())
    members = {entry.filename: entry.file_size for entry in opened.infolist() if not entry.is_dir()}
    info = outline.find_dist_info(wheel.name, list(members))
    archive = Archive(
        wheel=wheel,
        path=path,
        info=info,
        members=members,
        tags=outline.read_tags(opened, info),
        record=outline.read_record(opened, info),
        headers=outline.read_headers(opened, info),
        entry_points=[],
        oldest_minor=_oldest_minor(wheel.requires_python),
    )
    if f"{info}/entry_points.txt" in members:
        archive.entry_points = parse_entry_points(wheel, read_member(opened, f"{info}/entry_points.txt"))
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
        scan = scan_member(stream, path)
    archive.digests[name] = scan.digest
    if scan.is_extension:
        archive.extensions.add(path)
    if scan.binary and not is_test_path(path or name):
        archive.binaries[name] = scan.binary
    algorithm = archive.record.get(name, outline.RecordEntry()).digest.partition("=")[0]
    if algorithm in ("sha384", "sha512"):
        with opened.open(name) as stream:
            archive.longer_digests[name] = digest_of(stream, algorithm)
