"""What the gateway writes for an engine to read: project pages, core metadata, and wheels that hold only metadata."""

import functools
import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.model.inputs import LocalPackage
from wheelproof.model.pins import parse_requirement
from wheelproof.model.releases import Metadata

PAGE_TYPE = "application/vnd.pypi.simple.v1+json"
_WHEEL_FILE = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"

PageEntry = dict[str, object]


def project_page(name: str, entries: list[PageEntry]) -> bytes:
    page = {"meta": {"api-version": "1.0"}, "name": name, "files": entries}
    return json.dumps(page).encode()


def page_entry(
    name: str,
    filename: str,
    *,
    is_wheel: bool,
    requires_python: str | None = None,
    is_yanked: bool = False,
) -> PageEntry:
    return {
        "filename": filename,
        "url": f"../../files/{name}/{quote(filename)}",
        "hashes": {},
        "requires-python": _valid_specifier(requires_python),
        "core-metadata": is_wheel,
        "yanked": is_yanked,
    }


def core_metadata(metadata: Metadata, local_packages: Mapping[str, LocalPackage]) -> bytes:
    """A METADATA file with only the fields that bear on resolving."""
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {metadata.name}",
        f"Version: {metadata.version}",
    ]
    if requires_python := _valid_specifier(metadata.requires_python):
        lines.append(f"Requires-Python: {requires_python}")
    for extra in metadata.extras:
        lines.append(f"Provides-Extra: {extra}")
    for text in metadata.requires:
        lines.append(f"Requires-Dist: {_loosened(text, local_packages)}")
    return as_text(lines).encode()


def as_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def stand_in_filename(package: LocalPackage) -> str:
    return f"{_stem(package)}-py3-none-any.whl"


def stand_in_wheel(package: LocalPackage, metadata: bytes) -> bytes:
    """A wheel with no code, for a project that has not been built."""
    dist_info = f"{_stem(package)}.dist-info"
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{dist_info}/METADATA", metadata)
        archive.writestr(f"{dist_info}/WHEEL", _WHEEL_FILE)
        archive.writestr(f"{dist_info}/RECORD", "")
    return data.getvalue()


def _stem(package: LocalPackage) -> str:
    escaped = package.name.replace("-", "_")
    return f"{escaped}-{package.version or 0}"


def _loosened(text: str, local_packages: Mapping[str, LocalPackage]) -> str:
    """Drop the range from a requirement that a local package satisfies, since its version may be unknown."""
    requirement = parse_requirement(text)
    package = local_packages.get(requirement.name)
    if not package or not requirement.allows(package.version):
        return text
    if requirement.marker:
        return f"{requirement.bare} ; {requirement.marker}"
    return requirement.bare


@functools.cache
def _valid_specifier(text: str | None) -> str | None:
    """The text, if it is a specifier. uv repairs some invalid ones and then obeys them, where pip ignores them."""
    if not text:
        return None
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        return None
    return text
