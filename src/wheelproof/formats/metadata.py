"""Core metadata, from its text, a wheel, an sdist or a pyproject.toml, and what a distribution's file name says."""

import functools
import io
import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from packaging.metadata import RawMetadata, parse_email
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage
from wheelproof.model.pins import parse_requirement
from wheelproof.model.releases import OTHER, SDIST, Metadata
from wheelproof.system.secrets import one_line

SDIST_SUFFIXES = (".tar.gz", ".zip", ".tar.bz2", ".tgz", ".tar.xz", ".tbz", ".txz", ".tar")
ARCHIVE_SUFFIXES = (".whl", *SDIST_SUFFIXES)
_LEADING_VERSION = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?")
_NAME_BEFORE_VERSION = re.compile(r"([A-Za-z0-9][\w.-]*?)-\d")
_canonical = functools.lru_cache(4096)(canonicalize_name)


@functools.cache
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


def classify(filename: str, project: str) -> tuple[str, str] | None:
    """The version's text and the kind of a file of `project`; None if it is not one of that project's."""
    if filename.endswith(".whl"):
        parts = filename.removesuffix(".whl").split("-")
        if len(parts) not in (5, 6) or _canonical(parts[0]) != project:
            return None
        return parts[1], "-".join(parts[-3:])
    dash = _end_of_name(filename, project)
    if not dash:
        return None
    rest = filename[dash + 1 :]
    for suffix in SDIST_SUFFIXES:
        if rest.lower().endswith(suffix):
            version = rest[: -len(suffix)]
            if parse_version(version):
                return version, SDIST
    if leading := _LEADING_VERSION.match(rest):
        return leading[0], OTHER
    return None


def _end_of_name(filename: str, project: str) -> int | None:
    """The position of the dash after the project's name, which an sdist may spell in any way."""
    usual = len(project)
    if filename.startswith("-", usual) and _canonical(filename[:usual]) == project:
        return usual
    for dash in re.finditer("-", filename):
        if _canonical(filename[: dash.start()]) == project:
            return dash.start()
    return None


def version_of(filename: str, project: str) -> Version | None:
    """The version in the name of one of the project's files."""
    described = classify(filename, project)
    if not described:
        return None
    version, _ = described
    return parse_version(version)


def project_of(filename: str) -> str | None:
    """The project that a wheel's or an sdist's name suggests."""
    match = _NAME_BEFORE_VERSION.match(filename)
    if match and filename.lower().endswith(ARCHIVE_SUFFIXES):
        return canonicalize_name(match[1])
    return None


def filename_in(url: str) -> str:
    """The last segment of the URL's path, unquoted."""
    path = re.split("[#?]", url)[0]
    return unquote(path.rpartition("/")[2])


MAX_METADATA_BYTES = 16 * 2**20
TOO_LARGE = "its metadata is larger than the limit of 16 MB"
# Everything that zipfile raises for a damaged, encrypted or exotic archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError)
_MAX_SDIST_BYTES = 4 * 2**30
_SDIST_METADATA = re.compile(r"(?:\./)?[^/]+/(?P<name>PKG-INFO|pyproject\.toml)")
_FIRST_WITH_LICENCE_FILES = Version("2.4")
_FIRST_STATIC_VERSION = (2, 2)  # from here on, a field that is not marked Dynamic holds for every build


class MetadataTooLarge(Exception):
    """A metadata file is larger than MAX_METADATA_BYTES."""


def parse_metadata(data: bytes) -> Metadata:
    """Parse METADATA or PKG-INFO. Lenient, as pip is: only what decides an install is looked at."""
    head = re.split(rb"\r?\n\r?\n", data, maxsplit=1)[0]  # the description below it can be long
    fields, repeated = parse_email(head.decode("utf-8", "replace"))

    def first(key: str) -> str:
        return " ".join(str(fields.get(key.replace("-", "_")) or repeated.get(key, [""])[0]).split())

    spec = parse_version(first("metadata-version"))
    is_static = spec and spec.release >= _FIRST_STATIC_VERSION
    metadata = Metadata(
        requires=tuple(" ".join(text.split()) for text in fields.get("requires_dist", ())),
        requires_python=first("requires-python") or None,
        extras=tuple(canonicalize_name(extra.strip()) for extra in fields.get("provides_extra", ()) if extra.strip()),
        version=first("version"),
        name=first("name"),
        is_dynamic=not is_static or "requires-dist" in (name.strip().lower() for name in fields.get("dynamic", ())),
    )
    return replace(metadata, fault=_fault(metadata))


def _fault(metadata: Metadata) -> str | None:
    if not metadata.name or not parse_version(metadata.version):
        return "its metadata has no valid Name and Version"
    for text in metadata.requires:
        try:
            parse_requirement(text)
        except ValueError as error:
            return f"its Requires-Dist {one_line(text, 120)!r} is invalid: {error}"
    return None


def as_local_package(metadata: Metadata, place: Place | None) -> LocalPackage:
    """The package that a wheel's or a project's metadata describes."""
    return LocalPackage(
        name=canonicalize_name(metadata.name),
        version=parse_version(metadata.version),
        requires=metadata.requires,
        extras=frozenset(metadata.extras),
        requires_python=metadata.requires_python,
        place=place,
    )


def dist_info_folders(names: list[str]) -> list[str]:
    tops = {name.partition("/")[0] for name in names if ".dist-info/" in name}
    return sorted(top for top in tops if top.endswith(".dist-info"))


def wheel_metadata_text(stream: IO[bytes] | Path) -> bytes:
    """Read a wheel's METADATA. Raises one of ZIP_ERRORS, or MetadataTooLarge."""
    with zipfile.ZipFile(stream) as archive:
        folders = dist_info_folders(archive.namelist())
        if len(folders) != 1 or f"{folders[0]}/METADATA" not in archive.NameToInfo:
            raise zipfile.BadZipFile("it does not have exactly one .dist-info folder with a METADATA file")
        return read_member(archive, f"{folders[0]}/METADATA")


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_METADATA_BYTES:
        raise MetadataTooLarge
    with archive.open(name) as member:
        return member.read(MAX_METADATA_BYTES)


def sdist_metadata(path: Path) -> Metadata:
    """What an sdist states for certain, without building it."""

    try:
        files = _sdist_files(path)
    except (tarfile.TarError, OSError, *ZIP_ERRORS) as error:
        return Metadata(fault=f"it is not a readable archive ({one_line(str(error), 120)})")
    stated = parse_metadata(files.get("PKG-INFO", b""))
    if not stated.is_dynamic:
        return stated
    try:
        pyproject = tomllib.loads(files.get("pyproject.toml", b"").decode())
        static = project_metadata(pyproject)
    except ValueError:
        static = None
    if static and not static.is_dynamic:
        return replace(static, version=stated.version or static.version)
    return Metadata(requires_python=stated.requires_python, version=stated.version, name=stated.name, is_dynamic=True)


def _sdist_files(path: Path) -> dict[str, bytes]:
    """PKG-INFO and pyproject.toml by name, as far as the sdist has them."""
    if not zipfile.is_zipfile(path):
        return _tar_files(path)
    files = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if match := _SDIST_METADATA.fullmatch(member):
                files[match["name"]] = read_member(archive, member)
    return files


def _tar_files(path: Path) -> dict[str, bytes]:
    files = {}
    with tarfile.open(path) as tar:
        for member in tar:
            match = _SDIST_METADATA.fullmatch(member.name)
            if match and member.isfile():
                if member.size > MAX_METADATA_BYTES:
                    raise MetadataTooLarge
                stream = tar.extractfile(member) or io.BytesIO()
                files[match["name"]] = stream.read()
            has_both = len(files) == 2
            if has_both or member.offset_data + member.size > _MAX_SDIST_BYTES:
                break
    return files


def project_metadata(pyproject: Mapping[str, Any]) -> Metadata | None:
    """The `[project]` table as a wheel would state it. Raises ValueError if it is malformed."""
    project = pyproject.get("project")
    if not isinstance(project, dict) or not isinstance(project.get("name"), str):
        return None
    optional = project.get("optional-dependencies", {})
    if not isinstance(optional, dict):
        raise ValueError("optional-dependencies must be a table")
    requires = _requirements(project.get("dependencies", []))
    for extra, texts in optional.items():
        for text in _requirements(texts):
            requires.append(_under_extra(text, extra))
    dynamic = _strings(project.get("dynamic", []))
    return Metadata(
        requires=tuple(requires),
        requires_python=str(project.get("requires-python", "")) or None,
        extras=tuple(map(canonicalize_name, optional)),
        version=str(project.get("version", "")),
        name=project["name"],
        is_dynamic="dependencies" in dynamic or "optional-dependencies" in dynamic,
    )


def _under_extra(text: str, extra: str) -> str:
    requirement = parse_requirement(text)
    marker = f'extra == "{canonicalize_name(extra)}"'
    if requirement.marker:
        marker = f"({requirement.marker}) and {marker}"
    return f"{requirement} ; {marker}"


def _strings(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{one_line(repr(value), 80)} is not a list of strings")
    return list(value)


def _requirements(value: object) -> list[str]:
    texts = _strings(value)
    for text in texts:
        try:
            parse_requirement(text)
        except ValueError as error:
            raise ValueError(f"cannot parse {text!r}: {error}") from None
    return texts


def parse_fields(text: bytes) -> tuple[RawMetadata, list[str]]:
    """The fields that twine would send, and the names of those that it could not parse."""

    fields, unparsed = parse_email(text)
    metadata_version = parse_version(fields.get("metadata_version", ""))
    if not metadata_version or metadata_version < _FIRST_WITH_LICENCE_FILES:
        # setuptools wrote this field for years before it was standard, so twine leaves it out.
        fields.pop("license_files", None)
        unparsed.pop("license-file", None)
    return fields, list(unparsed)
