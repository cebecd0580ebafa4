"""pylock.toml (PEP 751), read into pins and written from them."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.pylock import Package, PackageArchive, PackageSdist, PackageWheel, Pylock, PylockValidationError
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from wheelproof.formats.filenames import classify, parse_version
from wheelproof.formats.lines import logical_lines
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.origins import ArchiveOrigin, IndexOrigin, ListedFile
from wheelproof.model.pins import Header, Lock, Pin
from wheelproof.model.releases import SDIST, IndexFile
from wheelproof.model.targets import Python
from wheelproof.model.text import without_login
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import decode_text, relative, shown, url_path

_STRONG = ("sha256", "sha384", "sha512")
_MEMBERSHIP = re.compile(r'"([^"]*)" (not in|in) (extras|dependency_groups)')


def read_pylock(path: Path, data: bytes) -> Lock:
    file = shown(path)
    try:
        text = decode_text(data)
        document = Pylock.from_dict(tomllib.loads(text))
    except (ValueError, RecursionError, PylockValidationError) as error:
        line = re.search(r"at line (\d+)", str(error))
        message = f"{file} is not a valid pylock.toml: {one_line(str(error))}"
        return Lock(file, problems=(Rule.LOCK_INVALID.at(Place(file, int(line[1]) if line else None), message),))
    problems: list[Finding] = []
    logical_lines(text, file, problems)
    problems = [problem for problem in problems if problem.code == Rule.CREDENTIALS.code]
    starts = [n for n, line in enumerate(text.split("\n"), 1) if re.match(r"\s*\[\[\s*packages\s*\]\]", line)]
    groups = {canonicalize_name(group) for group in document.default_groups or ()}
    pins = []
    for position, package in enumerate(document.packages):
        place = Place(file, starts[position] if position < len(starts) else None)
        pin = replace(_pin(package, path.parent), marker=_default_marker(package.marker, groups), place=place)
        if pin.is_faulty:
            message = f"{pin.name} comes from a folder or a repository, so it has no hash or metadata to check"
            problems.append(Rule.UNVERIFIED.at(pin, message))
        pins.append(pin)
    series = re.fullmatch(r"==(3\.(?:[89]|\d\d))\.\*", str(document.requires_python))
    return Lock(
        file,
        tuple(pins),
        header=Header(Python.parse(series[1]) if series else None),
        problems=tuple(problems),
        requires_python=str(document.requires_python or "") or None,
        environments=tuple(map(str, document.environments or ())),
    )


def _pin(package: Package, folder: Path) -> Pin:
    files = [file for file in (*(package.wheels or ()), package.sdist, package.archive) if file]
    if not files:
        return Pin(package.name, None, is_faulty=True)
    urls = [Path(os.path.abspath(folder / file.path)).as_uri() if file.path else file.url or "" for file in files]
    digests = [
        next((f"{name}:{file.hashes[name].lower()}" for name in _STRONG if name in file.hashes), "") for file in files
    ]
    hashes = frozenset(filter(None, digests))
    if package.archive:
        return Pin(
            package.name, package.version, hashes, origin=ArchiveOrigin(urls[0], package.archive.path or urls[0])
        )
    names = [file.filename for file in (*(package.wheels or ()), package.sdist) if file]
    version = package.version or parse_version((classify(names[0], package.name) or [""])[0])
    origin = IndexOrigin(package.index, tuple(map(ListedFile, urls, names, digests)))
    return Pin(package.name, version, hashes, origin=origin)


def _default_marker(marker: Marker | None, groups: set[NormalizedName]) -> str | None:
    """The marker for a default install: no extras, and the default groups."""

    def settled(match: re.Match[str]) -> str:
        is_member = match[3] == "dependency_groups" and canonicalize_name(match[1]) in groups
        return 'os_name != ""' if is_member == (match[2] == "in") else 'os_name == ""'

    return _MEMBERSHIP.sub(settled, str(marker)) if marker else None


def write_pylock(
    pins: Mapping[Pin, Sequence[IndexFile]], python: Python | None, environments: Iterable[str], folder: Path
) -> str:
    """`pins` maps each pin to its locked files. Local files are written relative to `folder`."""
    document = Pylock(
        lock_version=Version("1.0"),
        created_by="wheelproof",
        requires_python=SpecifierSet(f"==3.{python.minor}.*") if python else None,
        environments=[Marker(marker) for marker in environments] or None,
        packages=[_package(pin, files, folder) for pin, files in pins.items()],
    )
    document.validate()
    top = dict(document.to_dict())
    blocks = [_table({key: value for key, value in top.items() if key != "packages" or not value})]
    blocks += [f"[[packages]]\n{_table(package)}" for package in top["packages"]]
    return "\n".join(blocks)


def _package(pin: Pin, files: Sequence[IndexFile], folder: Path) -> Package:
    def fields(file: IndexFile) -> dict[str, Any]:
        is_local = file.url.startswith("file:")
        spot = {"path": relative(url_path(file.url), folder)} if is_local else {"url": without_login(file.url)}
        hashes = dict(digest.split(":") for digest in sorted(file.hashes) if digest.startswith(_STRONG))
        return {**spot, "size": file.size, "hashes": hashes}

    name, marker = canonicalize_name(pin.name), Marker(pin.marker) if pin.marker else None
    if pin.archive:
        return Package(name=name, version=pin.version, marker=marker, archive=PackageArchive(**fields(files[0])))
    ordered = sorted(files, key=lambda file: file.filename)
    sdists = [file for file in ordered if file.kind == SDIST and file.filename.endswith((".tar.gz", ".zip"))]
    return Package(
        name=name,
        version=ordered[0].version,
        marker=marker,
        sdist=PackageSdist(name=sdists[0].filename, **fields(sdists[0])) if sdists else None,
        wheels=[PackageWheel(name=file.filename, **fields(file)) for file in ordered if file.is_wheel] or None,
    )


def _table(table: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in table.items())


def _value(value: object) -> str:
    """The few TOML types that a pylock needs. JSON's strings and integers are valid TOML."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)
