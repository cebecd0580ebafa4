"""Writing pylock.toml (PEP 751) from pins."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.pylock import Package, PackageArchive, PackageSdist, PackageWheel, Pylock
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.options import DIGEST_LENGTHS
from wheelproof.model.pins import Pin
from wheelproof.model.releases import SDIST, IndexFile
from wheelproof.model.targets import Python
from wheelproof.model.text import without_login
from wheelproof.system.files import relative, url_path


def write_pylock(
    pins: Mapping[Pin, Sequence[IndexFile]], python: Python | None, environments: Iterable[str], folder: Path
) -> str:
    """The text of a pylock. `pins` maps each pin to its locked files. Local ones are written relative to `folder`."""
    requires_python = None
    if python:
        requires_python = SpecifierSet(f"==3.{python.minor}.*")
    document = Pylock(
        lock_version=Version("1.0"),
        created_by="wheelproof",
        requires_python=requires_python,
        environments=[Marker(marker) for marker in environments] or None,
        packages=[_package(pin, files, folder) for pin, files in pins.items()],
    )
    document.validate()
    top = dict(document.to_dict())
    packages = top["packages"]
    if packages:  # with no tables to stand for it, the required key stays as an empty array
        del top["packages"]
    tables = [f"[[packages]]\n{_table(package)}" for package in packages]
    return "\n".join([_table(top), *tables])


def _package(pin: Pin, files: Sequence[IndexFile], folder: Path) -> Package:
    package = Package(name=canonicalize_name(pin.name))
    if pin.marker:
        package = replace(package, marker=Marker(pin.marker))
    if pin.archive:
        return replace(package, version=pin.version, archive=PackageArchive(**_file_fields(files[0], folder)))
    ordered = sorted(files, key=lambda file: file.filename)
    wheels = [PackageWheel(name=file.filename, **_file_fields(file, folder)) for file in ordered if file.is_wheel]
    return replace(package, version=ordered[0].version, sdist=_sdist(ordered, folder), wheels=wheels or None)


def _sdist(files: Iterable[IndexFile], folder: Path) -> PackageSdist | None:
    for file in files:
        if file.kind == SDIST and file.filename.endswith((".tar.gz", ".zip")):
            return PackageSdist(name=file.filename, **_file_fields(file, folder))
    return None


def _file_fields(file: IndexFile, folder: Path) -> dict[str, Any]:
    hashes = dict(digest.split(":") for digest in sorted(file.hashes) if digest.startswith(tuple(DIGEST_LENGTHS)))
    fields: dict[str, Any] = {"size": file.size, "hashes": hashes}
    if file.url.startswith("file:"):
        fields["path"] = relative(url_path(file.url), folder)
    else:
        fields["url"] = without_login(file.url)
    return fields


def _table(table: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in table.items())


def _value(value: object) -> str:
    """The few TOML types that a pylock needs. JSON's strings and integers are valid TOML."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)
