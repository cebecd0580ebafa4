"""A file as the upload rules see it, and what a rule says against it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.entry_points import EntryPoint
from wheelproof.artifacts.sdist import Sdist
from wheelproof.formats.metadata import parse_version
from wheelproof.model.findings import Severity

if TYPE_CHECKING:
    from packaging.metadata import RawMetadata

PYPI = "PyPI"
TWINE = "twine"
STRICT_TWINE = "`twine check --strict`"
_FIRST_WITH_LICENCE_FILES = Version("2.4")


@dataclass(frozen=True)
class Refusal:
    """One fault. It never names the file, so that the same fault in two files is equal."""

    reason: str
    hint: str | None = None
    refuser: str = PYPI
    severity: Severity = "error"
    concerns_installers: bool = False  # so inspecting a wheel reports it as metadata-invalid


@dataclass(frozen=True)
class Candidate:
    """A wheel or an sdist that is to be uploaded."""

    path: Path
    paths: Collection[str]  # an sdist's leave out its top folder
    fields: RawMetadata
    unparsed: Collection[str]  # the names of fields that are unknown, repeated or malformed
    dist_info: str | None = None  # None for an sdist
    entry_points: Sequence[EntryPoint] = ()
    is_built: bool = False  # a wheel that wheelproof built, for this machine alone

    @property
    def is_wheel(self) -> bool:
        return self.dist_info is not None

    @property
    def version(self) -> Version | None:
        return parse_version(self.fields.get("version", ""))

    @property
    def private_classifier(self) -> str | None:
        for classifier in self.fields.get("classifiers", []):
            if classifier.lower().startswith("private ::"):
                return classifier
        return None


def wheel_candidate(archive: Archive, *, is_built: bool) -> Candidate:
    fields, unparsed = parse_fields(archive.read(f"{archive.info}/METADATA"))
    return Candidate(
        path=archive.path,
        paths=archive.paths,
        fields=fields,
        unparsed=unparsed,
        dist_info=archive.info,
        entry_points=archive.entry_points,
        is_built=is_built,
    )


def sdist_candidate(sdist: Sdist) -> Candidate:
    if "PKG-INFO" not in sdist.paths:
        return Candidate(sdist.path, sdist.paths, fields={}, unparsed=())
    fields, unparsed = parse_fields(sdist.read("PKG-INFO"))
    return Candidate(sdist.path, sdist.paths, fields, unparsed)


def parse_fields(text: bytes) -> tuple[RawMetadata, list[str]]:
    """The fields that twine would send, and the names of those that it could not parse."""
    from packaging.metadata import parse_email

    fields, unparsed = parse_email(text)
    metadata_version = parse_version(fields.get("metadata_version", ""))
    if not metadata_version or metadata_version < _FIRST_WITH_LICENCE_FILES:
        # setuptools wrote this field for years before it was standard, so twine leaves it out.
        fields.pop("license_files", None)
        unparsed.pop("license-file", None)
    return fields, list(unparsed)
