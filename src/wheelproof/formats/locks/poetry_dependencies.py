"""Poetry's dependency tables, in its lock and in pyproject.toml."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from wheelproof.formats.locks.entries import MAIN, Dependency, Project, standard_groups
from wheelproof.formats.locks.extra_markers import all_of, any_of, extras_in, for_extras, normalised
from wheelproof.formats.locks.ranges import ANY_RANGE, OR, Range, parse_range, python_marker
from wheelproof.formats.locks.toml_fields import Table
from wheelproof.model.marker_text import NOWHERE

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
            if constraint.flag("optional") and not extras_in(dependency.marker, "=="):
                by_extras = any_of(other.marker for other in listed if other.name == dependency.name)
                dependency = dependency.only_where(by_extras)
            dependencies.append(dependency)
    return dependencies


def read_project(pyproject: Table) -> Project:
    """What a Poetry project asks for. Nothing, if its tables are malformed: the lock's own graph is used then."""
    try:
        return _project(pyproject)
    except ValueError:
        return Project()


def _project(pyproject: Table) -> Project:
    standard = pyproject.table("project")
    poetry = pyproject.table("tool").table("poetry")
    if not standard and not poetry:
        return Project()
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
    return Project(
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
    return all_of([normalised(constraint.text("markers")), pythons, _platform_marker(constraint.text("platform"))])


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
        alternatives.append(all_of(comparisons))
    return any_of(alternatives)
