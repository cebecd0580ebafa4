"""Reading poetry.lock, in lock-version 2.x, and Poetry's dependency tables there and in pyproject.toml."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.locks.graph import (
    ANY_RANGE,
    MAIN,
    OR,
    DeclaredProject,
    Dependency,
    LockedPackage,
    Range,
    as_requires_python,
    both,
    either,
    extras_compared,
    for_extras,
    normalised_marker,
    parse_range,
    python_marker,
    repository_at,
    standard_groups,
    with_pins,
)
from wheelproof.formats.requirements import Reader
from wheelproof.formats.toml import Table, check_format, digest_of, inside, read_toml_lock, sibling_pyproject
from wheelproof.model.findings import Place
from wheelproof.model.locks import Lock, LockTool
from wheelproof.model.markers import NOWHERE
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    IndexOrigin,
    ListedFile,
    Origin,
    digests_of,
    subdirectory_fragment,
)
from wheelproof.model.pins import Pin
from wheelproof.system.files import absolute, shown

_NAME = re.compile(r"[\w.-]+")
_PLATFORM_CLAUSE = re.compile(r"(!=)?\s*(\w+)")
_NAME_AND_EXTRAS = re.compile(r"\s*(?P<name>[\w.-]*)\s*(\[(?P<extras>[^]]*)\])?")


def group_name(text: str) -> str:
    name = canonicalize_name(text)
    if name == "main":
        return MAIN
    return name


def lenient_range(text: str, *, is_python: bool = False) -> Range:
    """A range that came from a package's metadata. Old releases have some that no specification allows."""
    try:
        return parse_range(text, is_python=is_python)
    except ValueError:
        return ANY_RANGE


def dependencies_of(owner: Table, own_name: str = "", key: str = "dependencies") -> list[Dependency]:
    """The dependencies of a locked package, a group or `[tool.poetry]`. An optional one is tied to its extras."""
    listed = list(_listed_by_extras(owner.table("extras")))
    dependencies = [other for other in listed if other.name == own_name]  # an extra that stands for other extras
    table = owner.table(key)
    for name in table:
        if name.lower() == "python":
            continue
        for constraint in _constraints(table, name):
            dependency = _dependency(name, constraint)
            if constraint.flag("optional") and not extras_compared(dependency.marker, "=="):
                by_extras = either(other.marker for other in listed if other.name == dependency.name)
                dependency = dependency.only_where(by_extras)
            dependencies.append(dependency)
    return dependencies


def read_poetry_project(pyproject: Table) -> DeclaredProject:
    """What a Poetry project asks for. Nothing, if its tables are malformed: the lock's own graph is used then."""
    try:
        return _project(pyproject)
    except ValueError:
        return DeclaredProject()


def _project(pyproject: Table) -> DeclaredProject:
    standard = pyproject.table("project")
    poetry = pyproject.table("tool").table("poetry")
    if not standard and not poetry:
        return DeclaredProject()
    groups = standard_groups(pyproject)
    own = dependencies_of(poetry)
    if "dependencies" in standard:
        refined = []
        for dependency in groups[MAIN]:
            refined += _refined(dependency, own)
        groups[MAIN] = refined
    else:
        groups[MAIN] += own
    if "dev-dependencies" in poetry:
        groups.setdefault("dev", []).extend(dependencies_of(poetry, key="dev-dependencies"))
    declared = poetry.table("group")
    for group in declared:
        groups.setdefault(group_name(group), []).extend(dependencies_of(declared.table(group)))
    return DeclaredProject(
        name=standard.text("name") or poetry.text("name"),
        version=standard.text("version") or poetry.text("version"),
        groups=groups,
        optional_groups=frozenset(group_name(group) for group in declared if declared.table(group).flag("optional")),
    )


def _refined(dependency: Dependency, own: list[Dependency]) -> list[Dependency]:
    """Beside `[project]`, `[tool.poetry.dependencies]` only adds details, such as an index for each platform."""
    matching = [other for other in own if other.name == dependency.name and other.marker != NOWHERE]
    refined = [replace(dependency, source=other.source).only_where(other.marker) for other in matching]
    return refined or [dependency]


def _listed_by_extras(extras: Table) -> Iterator[Dependency]:
    for extra in extras:
        for text in extras.texts(extra):
            if found := _NAME_AND_EXTRAS.match(text):
                asked = map(canonicalize_name, _NAME.findall(found["extras"] or ""))
                yield Dependency(canonicalize_name(found["name"]), extras=frozenset(asked), marker=for_extras([extra]))


def _constraints(table: Table, name: str) -> Iterator[Table]:
    """A dependency is a range, a table, or an array of either."""
    value = table.values[name]
    if not isinstance(value, list):
        value = [value]
    for item in value:
        if isinstance(item, str):
            yield Table({"version": item})
        elif isinstance(item, dict):
            yield Table(item, f"{table.prefix}{name}.")
        else:
            raise ValueError(f"{table.prefix}{name} must be a string or a table")


def constraint_marker(constraint: Table) -> str:
    """Where one of a dependency's constraints holds."""
    pythons = python_marker(parse_range(constraint.text("python"), is_python=True))
    return both([normalised_marker(constraint.text("markers")), pythons, _platform_marker(constraint.text("platform"))])


def _dependency(name: str, constraint: Table) -> Dependency:
    return Dependency(
        name=canonicalize_name(name, validate=True),
        versions=lenient_range(constraint.text("version")),
        extras=frozenset(canonicalize_name(extra, validate=True) for extra in constraint.texts("extras")),
        marker=constraint_marker(constraint),
        source=constraint.text("source").lower() or constraint.text("url"),
    )


def _platform_marker(text: str) -> str:
    """From a value such as `linux`, `!=win32` or `linux || darwin`."""
    alternatives = []
    for alternative in OR.split(text):
        clauses = _PLATFORM_CLAUSE.findall(alternative)
        comparisons = [f'sys_platform {operator or "=="} "{name}"' for operator, name in clauses]
        alternatives.append(both(comparisons))
    return either(alternatives)


TOOL = LockTool("Poetry", relock="poetry lock", upgrade="poetry update --lock NAME")
_SIGNATURE = re.compile(rb"\A# This file is automatically @generated by Poetry|^content-hash = ", re.MULTILINE)
_DEFAULT_SOURCE = "pypi"


def matches(path: Path, data: bytes) -> bool:
    return path.name.lower() == "poetry.lock" or bool(_SIGNATURE.search(data))


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    return read_toml_lock(path, data, "poetry.lock", _lock)


def _lock(path: Path, document: Table, packages: list[Table]) -> Lock:
    metadata = document.table("metadata")
    check_format(metadata, "lock-version", major=2, relock=TOOL.relock)
    pythons = parse_range(metadata.text("python-versions"), is_python=True)
    entries = []
    for package in packages:
        with inside(package):
            entries.append(_entry(package, path))
    lock = Lock(shown(path), requires_python=as_requires_python(pythons), tool=TOOL)
    return with_pins(lock, path, entries, read_poetry_project(sibling_pyproject(path)))


def _entry(package: Table, path: Path) -> LockedPackage:
    files = tuple(ListedFile("", file.required("file"), digest_of(file)) for file in package.tables("files"))
    pin = Pin(
        name=package.name(),
        version=Version(package.required("version")),
        hashes=digests_of(files),
        origin=_origin(package, files, path.parent),
        place=Place(shown(path), package.line),
    )
    return LockedPackage(
        pin=pin,
        dependencies=dependencies_of(package, pin.name),
        markers=_markers(package),
        pythons=python_marker(lenient_range(package.text("python-versions"), is_python=True)),
        source=_source_name(package.table("source")),
    )


def _markers(package: Table) -> dict[str, str] | None:
    """The marker for each group. Before lock-version 2.1, a package has neither."""
    if "groups" not in package:
        return None
    groups = package.texts("groups")
    if isinstance(package.values.get("markers"), dict):
        by_group = package.table("markers")
        return {group_name(group): normalised_marker(by_group.text(group)) for group in groups}
    return dict.fromkeys(map(group_name, groups), normalised_marker(package.text("markers")))


def _source_name(source: Table) -> str:
    if source.text("type") == "legacy":
        return source.text("reference").lower()
    return source.text("url") or _DEFAULT_SOURCE


def _origin(package: Table, files: tuple[ListedFile, ...], folder: Path) -> Origin:
    source = package.table("source")
    if not source or source.text("type").lower() == _DEFAULT_SOURCE:
        return IndexOrigin(None, files)
    kind = source.required("type")
    url = source.required("url")
    subdirectory = source.text("subdirectory")
    fragment = subdirectory_fragment(subdirectory)
    if kind == "legacy":
        return IndexOrigin(url, files)
    if kind == "url":
        return ArchiveOrigin(url + fragment, url + fragment)
    if kind == "file":
        return ArchiveOrigin(absolute(url, folder).as_uri() + fragment, url + fragment)
    if kind == "directory":
        return FolderOrigin(str(absolute(url, folder)), url, is_editable=package.flag("develop"))
    if kind == "git":
        commit = source.text("resolved_reference") or source.required("reference")
        return repository_at(url, commit, subdirectory)
    raise ValueError(f"the source type {kind!r} is unknown")
