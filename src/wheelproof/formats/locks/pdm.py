"""Reading pdm.lock, in lock_version 4.x, with what it leaves to the pyproject.toml beside it."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.lines import expand
from wheelproof.formats.locks.graph import (
    EVERYWHERE,
    MAIN,
    DeclaredProject,
    LockedPackage,
    Range,
    as_requires_python,
    both,
    condition_of,
    either,
    for_extras,
    normalised_marker,
    parse_dependencies,
    parse_range,
    python_marker,
    repository_at,
    standard_groups,
    with_pins,
)
from wheelproof.formats.metadata import ARCHIVE_SUFFIXES, parse_version
from wheelproof.formats.requirements import Reader
from wheelproof.formats.toml import Table, check_format, digest_of, inside, read_toml_lock, sibling_pyproject
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.locks import Header, Lock, LockTool, Option
from wheelproof.model.markers import NOWHERE
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    GitOrigin,
    IndexOrigin,
    ListedFile,
    Origin,
    digests_of,
    subdirectory_fragment,
)
from wheelproof.model.pins import Overrides, Pin, Requirement, parse_requirement
from wheelproof.model.targets import Platform
from wheelproof.system.files import absolute, shown

DEFAULT_GROUP = "default"


@dataclass(frozen=True)
class _PdmIndex:
    option: Option
    included: tuple[str, ...]  # patterns for the packages that come from here alone

    def includes(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.included)


def read_sources(pyproject: Table) -> list[_PdmIndex]:
    sources = []
    for table in _settings(pyproject).tables("source"):
        if url := table.text("url"):  # otherwise it is in the user's own configuration
            option = Option(_option_name(table), value=expand(url), written=url)
            sources.append(_PdmIndex(option, tuple(table.names("include_packages"))))
    return sources


def index_of(name: str, sources: list[_PdmIndex]) -> str | None:
    """The index that a package is tied to, if there is just one."""
    tied = [source for source in sources if source.includes(name)]
    if len(tied) == 1 and tied[0].option.name != "--find-links":
        return tied[0].option.value
    return None


def read_overrides(pyproject: Table) -> Overrides:
    resolution = _settings(pyproject).table("resolution")
    table = resolution.table("overrides")
    replacements = tuple(_override(name, table.text(name)) for name in table)
    return Overrides(replacements, frozenset(resolution.names("excludes")))


def extra_names(pyproject: Table) -> set[str]:
    return set(map(canonicalize_name, pyproject.table("project").table("optional-dependencies")))


def _read_project(pyproject: Table, locked: Collection[str]) -> DeclaredProject:
    """What the project asks for in the locked groups. PDM counts an extra as a group."""
    if "project" not in pyproject:
        return DeclaredProject()
    groups = standard_groups(pyproject)
    development = _settings(pyproject).table("dev-dependencies")
    for group in development:
        groups.setdefault(canonicalize_name(group), []).extend(parse_dependencies(development.texts(group)))
    standard = pyproject.table("project")
    project = DeclaredProject(standard.text("name"), standard.text("version"), groups, installs_extras=True)
    if not locked:
        return project
    kept = {group: roots for group, roots in groups.items() if group in locked}
    kept[MAIN] = [dependency for dependency in groups[MAIN] if _is_locked(dependency.marker, locked)]
    return replace(project, groups=kept)


def _is_locked(marker: str, locked: Collection[str]) -> bool:
    if condition_of(marker):
        return DEFAULT_GROUP in locked
    return bool(condition_of(marker, frozenset(locked)))


def _settings(pyproject: Table) -> Table:
    return pyproject.table("tool").table("pdm")


def _option_name(source: Table) -> str:
    if source.text("type") == "find_links":
        return "--find-links"
    if source.text("name") == "pypi":
        return "--index-url"
    return "--extra-index-url"


def _override(name: str, value: str) -> Requirement:
    """The value is a version, a range or a URL."""
    if parse_version(value):
        return parse_requirement(f"{name}=={value}")
    if "://" in value:
        return parse_requirement(f"{name} @ {value}")
    return parse_requirement(name + value.removeprefix("*"))


# From PDM's spelling of a platform to a wheel's.
_SPELLINGS = {"macos_": "macosx_", "windows_x86_64": "win_amd64", "windows_x86": "win32", "windows_": "win_"}


def pythons_of(targets: list[Table]) -> str | None:
    if not targets:
        return None
    return as_requires_python(tuple(alternative for target in targets for alternative in _pythons(target)))


def environments_of(targets: list[Table]) -> tuple[str, ...]:
    """A marker for each target, if any is for less than all platforms and implementations."""
    if all(_machine_marker(target) == EVERYWHERE for target in targets):
        return ()
    markers = [both([python_marker(_pythons(target)), _machine_marker(target)]) for target in targets]
    if EVERYWHERE in markers:
        return ()
    return tuple(markers)


def header_of(targets: list[Table]) -> Header:
    """The platforms, if each target has one. The lock then lists only the files for those."""
    platforms = [_platform(target) for target in targets]
    if None in platforms:
        return Header()
    return Header(platforms=tuple(dict.fromkeys(filter(None, platforms))))


def _pythons(target: Table) -> Range:
    return parse_range(target.text("requires_python"))


def _machine_marker(target: Table) -> str:
    comparisons = []
    if platform := _platform(target):
        comparisons.append(f'sys_platform == "{platform.sys_platform}"')
        comparisons.append(f'platform_machine == "{platform.machine}"')
    if implementation := target.text("implementation"):
        comparisons.append(normalised_marker(f'implementation_name == "{implementation}"'))
    return both(comparisons)


def _platform(target: Table) -> Platform | None:
    """None for all platforms, and for one that cannot be a target here."""
    tag = target.text("platform")
    for theirs, ours in _SPELLINGS.items():
        tag = tag.replace(theirs, ours)
    try:
        return Platform.parse(tag)
    except UsageError:
        return None


TOOL = LockTool("PDM", relock="pdm lock --update-reuse", upgrade="pdm update --no-sync NAME")
_SIGNATURE = re.compile(rb"\A# This file is @generated by PDM|^content_hash = ", re.MULTILINE)
_ROOT_URL = re.compile(r"(file:///)?\$\{PROJECT_ROOT\}/?|\{root:uri\}/?")
_OTHER_VCS = ("hg", "svn", "bzr")


@dataclass(frozen=True)
class _Declared:
    """What pyproject.toml adds to the lock."""

    project: DeclaredProject
    extras: set[str]
    sources: list[_PdmIndex]
    overrides: Overrides
    requires_python: str


def matches(path: Path, data: bytes) -> bool:
    return path.name.lower() == "pdm.lock" or bool(_SIGNATURE.search(data))


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    return read_toml_lock(path, data, "pdm.lock", _lock)


def _lock(path: Path, document: Table, packages: list[Table]) -> Lock:
    metadata = document.table("metadata")
    check_format(metadata, "lock_version", major=4, relock="pdm lock")
    settings = _read_settings(sibling_pyproject(path), metadata.names("groups"))
    entries: dict[object, LockedPackage] = {}
    for package in packages:
        with inside(package):
            _merge(entries, _entry(package, path, settings))
    targets = metadata.tables("targets")
    lock = Lock(
        path=shown(path),
        options=tuple(source.option for source in settings.sources),
        header=header_of(targets),
        requires_python=pythons_of(targets) or settings.requires_python or None,
        environments=environments_of(targets),
        overrides=settings.overrides,
        tool=TOOL,
    )
    return with_pins(lock, path, list(entries.values()), settings.project)


def _read_settings(pyproject: Table, groups: list[str]) -> _Declared:
    try:
        return _Declared(
            project=_read_project(pyproject, groups),
            extras=extra_names(pyproject),
            sources=read_sources(pyproject),
            overrides=read_overrides(pyproject),
            requires_python=pyproject.table("project").text("requires-python"),
        )
    except ValueError as error:
        raise ValueError(f"in the pyproject.toml beside it, {error}") from None


def _entry(package: Table, path: Path, settings: _Declared) -> LockedPackage:
    name = package.name()
    files = tuple(map(_file, package.tables("files")))
    origin = _direct_origin(package, path.parent) or IndexOrigin(index_of(name, settings.sources), files)
    version = None
    if isinstance(origin, IndexOrigin) or package.text("version"):
        version = Version(package.required("version"))
    pin = Pin(
        name=name,
        version=version,
        hashes=digests_of(files),
        origin=origin,
        place=Place(shown(path), package.line),
    )
    dependencies = parse_dependencies(package.texts("dependencies"))
    if extras := package.names("extras"):
        marker = for_extras(extras)
        dependencies = [dependency.only_where(marker) for dependency in dependencies if dependency.name != name]
    return LockedPackage(pin, dependencies, _markers(package, settings.extras))


def _merge(entries: dict[object, LockedPackage], entry: LockedPackage) -> None:
    """Add an entry. PDM repeats a package for each set of extras, and may repeat it for each target."""
    key = (entry.pin.name, entry.pin.version)
    first = entries.setdefault(key, entry)
    if first is entry:
        return
    markers = None
    if first.markers is not None and entry.markers is not None:
        markers = dict(first.markers)
        for group, marker in entry.markers.items():
            markers[group] = either([markers.get(group, NOWHERE), marker])
    pin = replace(first.pin, hashes=first.pin.hashes | entry.pin.hashes)
    if isinstance(pin.origin, IndexOrigin):
        files = tuple(dict.fromkeys([*pin.listed, *entry.pin.listed]))
        pin = replace(pin, origin=replace(pin.origin, files=files))
    entries[key] = LockedPackage(pin, [*first.dependencies, *entry.dependencies], markers)


def _markers(package: Table, extras: set[str]) -> dict[str, str] | None:
    """The marker for each group. A lock has these only with the strategy inherit_metadata."""
    if "groups" not in package:
        return None
    marker = normalised_marker(package.text("marker"))
    groups = package.names("groups")
    markers = {group: marker for group in groups if group not in {DEFAULT_GROUP, *extras}}
    asked = for_extras(group for group in groups if group in extras)
    if DEFAULT_GROUP in groups:
        asked = EVERYWHERE
    markers[MAIN] = both([marker, asked])
    return markers


def _file(file: Table) -> ListedFile:
    """A file has a name, or with the strategy static_urls a URL."""
    if url := file.text("url"):
        return ListedFile(url, unquote(posixpath.basename(urlsplit(url).path)), digest_of(file))
    return ListedFile("", file.required("file"), digest_of(file))


def _direct_origin(package: Table, folder: Path) -> Origin | None:
    """Where a package comes from, unless that is an index."""
    subdirectory = package.text("subdirectory")
    if url := package.text("git"):
        return repository_at(url, package.text("revision") or package.required("ref"), subdirectory)
    for system in _OTHER_VCS:
        if url := package.text(system):
            return GitOrigin(f"{system}+{url}", url, package.text("revision") or None, subdirectory or None)
    written = package.text("path") or package.text("url")
    if not written:
        return None
    fragment = subdirectory_fragment(subdirectory)
    if root := _ROOT_URL.match(written):
        written = unquote(written[root.end() :]) or "."
    elif "://" in written:
        return ArchiveOrigin(expand(written) + fragment, written + fragment)
    location = absolute(written, folder)
    if written.endswith(ARCHIVE_SUFFIXES):
        return ArchiveOrigin(location.as_uri() + fragment, written + fragment)
    return FolderOrigin(str(absolute(subdirectory, location)), written, is_editable=package.flag("editable"))
