"""Reading pylock.toml (PEP 751)."""

from __future__ import annotations

import posixpath
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.filenames import version_of
from wheelproof.formats.lines import credentials_in
from wheelproof.formats.locks.toml_locks import heading_lines, line_of
from wheelproof.formats.options import DIGEST_LENGTHS
from wheelproof.formats.requirements import Reader
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Header, Lock
from wheelproof.model.marker_text import NOWHERE, parse_condition
from wheelproof.model.markers import NEVER, Condition
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    GitOrigin,
    IndexOrigin,
    ListedFile,
    digests_of,
    subdirectory_fragment,
)
from wheelproof.model.pins import Pin
from wheelproof.model.pythons import Python
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import absolute, decode_text, shown

if TYPE_CHECKING:
    from packaging.pylock import Package, PackageArchive, PackageSdist, PackageVcs, PackageWheel, Pylock

_MEMBERSHIP = re.compile(r'"(?P<name>[^"]*)" (?P<operator>not in|in) (?P<variable>extras|dependency_groups)')
_VERSION_KEY = re.compile(rb"""(?m)^(\xef\xbb\xbf)?[ \t]*["']?lock-version["']?[ \t]*=""")
_ALWAYS = 'python_version >= "0"'


def matches(path: Path, data: bytes) -> bool:
    if path.suffix.lower() == ".toml" and path.name.lower().startswith("pylock"):
        return True
    opening, _, _ = (b"\n" + data).partition(b"\n[")
    return bool(_VERSION_KEY.search(opening))


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    from packaging.pylock import Pylock, PylockValidationError

    file = shown(path)
    try:
        text = decode_text(data)
        document = Pylock.from_dict(tomllib.loads(text))
    except (ValueError, RecursionError, PylockValidationError) as error:
        message = f"{file} is not a valid pylock.toml: {one_line(str(error))}"
        return Lock(file, problems=(Rule.LOCK_INVALID.at(Place(file, line_of(error)), message),))
    problems = credentials_in(text, file)
    pins = _pins(document, path, text)
    problems += [_unverifiable(pin) for pin in pins if pin.is_faulty]
    requires_python = str(document.requires_python or "")
    lock = Lock(
        path=file,
        pins=tuple(pins),
        header=_header(requires_python),
        problems=tuple(problems),
        requires_python=requires_python or None,
        environments=tuple(map(str, document.environments or ())),
        extras=tuple(document.extras or ()),
        groups=tuple(document.dependency_groups or ()),
        default_groups=tuple(document.default_groups or ()),
    )
    default, *others = [_chosen(lock, names) for names in _selections(lock)]
    return replace(default, alternatives=tuple(others))


def _unverifiable(pin: Pin) -> Finding:
    """Unlike a hashed requirements file, a pylock may hold a source tree. It only cannot be checked."""
    message = f"{pin.name} comes from a folder or a repository, so it has no hash or metadata to check"
    return Rule.UNVERIFIED.at(pin, message)


def _header(requires_python: str) -> Header:
    if series := re.fullmatch(r"==(3\.(?:[89]|\d\d))\.\*", requires_python):
        return Header(Python.parse(series[1]))
    return Header()


def _pins(document: Pylock, path: Path, text: str) -> list[Pin]:
    file = shown(path)
    lines = heading_lines(text, "packages")
    pins = []
    for package in document.packages:
        pin = replace(
            _pin(package, path.parent),
            stated_marker=str(package.marker or "") or None,
            requires_python=str(package.requires_python or "") or None,
            place=Place(file, next(lines, None)),
        )
        pins.append(pin)
    return pins


def _pin(package: Package, folder: Path) -> Pin:
    if package.vcs:
        return Pin(package.name, package.version, origin=_repository(package.vcs, folder), is_faulty=True)
    if directory := package.directory:
        path = posixpath.join(directory.path, directory.subdirectory or "")
        origin = FolderOrigin(str(absolute(path, folder)), path.rstrip("/"), is_editable=bool(directory.editable))
        return Pin(package.name, package.version, origin=origin, is_faulty=True)
    if package.archive:
        return _archive_pin(package, package.archive, folder)
    return _index_pin(package, folder)


def _repository(vcs: PackageVcs, folder: Path) -> GitOrigin:
    return GitOrigin(
        url=f"{vcs.type}+{_url(vcs, folder)}",
        written=vcs.path or vcs.url or "",
        revision=vcs.commit_id,
        subdirectory=vcs.subdirectory,
    )


def _archive_pin(package: Package, archive: PackageArchive, folder: Path) -> Pin:
    url = _url(archive, folder)
    fragment = subdirectory_fragment(archive.subdirectory)
    origin = ArchiveOrigin(url + fragment, (archive.path or url) + fragment, archive.size)
    hashes = frozenset(filter(None, [_digest(archive.hashes)]))
    return Pin(package.name, package.version, hashes, origin=origin)


def _index_pin(package: Package, folder: Path) -> Pin:
    files = [
        ListedFile(_url(file, folder), file.filename, _digest(file.hashes), file.size)
        for file in (*(package.wheels or ()), package.sdist)
        if file
    ]
    return Pin(
        name=package.name,
        version=package.version or _shared_version(files, package.name),
        hashes=digests_of(files),
        origin=IndexOrigin(package.index, tuple(files)),
    )


def _shared_version(files: list[ListedFile], name: str) -> Version | None:
    """The version of a package that states none. Files of 2.0 and of 2.0+cpu are all matched by 2.0."""
    first = version_of(files[0].filename, name)
    if first and any(version_of(file.filename, name) != first for file in files):
        return Version(first.public)
    return first


def _url(source: PackageArchive | PackageSdist | PackageVcs | PackageWheel, folder: Path) -> str:
    if source.path:
        return absolute(source.path, folder).as_uri()
    return source.url or ""


def _digest(hashes: Mapping[str, str]) -> str:
    """The first hash that pip would accept. Empty if there is none."""
    for algorithm in DIGEST_LENGTHS:
        if algorithm in hashes:
            return f"{algorithm}:{hashes[algorithm].lower()}"
    return ""


def _selections(lock: Lock) -> list[frozenset[str]]:
    """What a user can ask for, as groups and `[extras]`: the default, then enough others to install every package."""
    default: frozenset[str] = frozenset(map(canonicalize_name, lock.default_groups))
    by_marker = [frozenset(map(_label, _MEMBERSHIP.finditer(pin.stated_marker or ""))) for pin in lock.pins]
    selections = [default]

    def add(names: frozenset[str]) -> None:
        selections.append(names if _has_rivals(_chosen(lock, default | names)) else default | names)

    for name in sorted(frozenset().union(*by_marker) - default):
        add(frozenset([name]))
    for pin, names in zip(lock.pins, by_marker, strict=True):
        if names and not any(parse_condition(_settled(pin, selection), {}) for selection in selections):
            add(names)
    return list(dict.fromkeys(selections))


def _chosen(lock: Lock, names: frozenset[str]) -> Lock:
    return replace(lock, pins=tuple(replace(pin, marker=_settled(pin, names)) for pin in lock.pins))


def _has_rivals(lock: Lock) -> bool:
    """Whether two entries for one package apply together, as they do for groups that conflict."""
    taken: dict[str, Condition] = {}
    for pin in lock.pins:
        where = parse_condition(pin.marker, {})
        if where & taken.get(pin.name, NEVER):
            return True
        taken[pin.name] = where | taken.get(pin.name, NEVER)
    return False


def _label(test: re.Match[str]) -> str:
    name = canonicalize_name(test["name"])
    return f"[{name}]" if test["variable"] == "extras" else name


def _settled(pin: Pin, names: frozenset[str]) -> str | None:
    """The pin's marker when these groups and extras are asked for."""

    def answer(test: re.Match[str]) -> str:
        return _ALWAYS if (_label(test) in names) == (test["operator"] == "in") else NOWHERE

    return pin.stated_marker and _MEMBERSHIP.sub(answer, pin.stated_marker)
