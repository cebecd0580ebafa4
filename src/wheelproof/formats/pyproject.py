"""A project's pyproject.toml as a source of requirements: its dependencies, and its groups in any tool's table."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from wheelproof.formats.lines import RefusedLine
from wheelproof.formats.locks.graph import Dependency
from wheelproof.formats.locks.poetry import dependencies_of
from wheelproof.formats.metadata import as_local_package, project_metadata
from wheelproof.formats.requirements import editable_origin, source_tree_terms, stated_name
from wheelproof.formats.sources import direct_url
from wheelproof.formats.toml import Table, table_at
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin
from wheelproof.model.pins import Requirement, Via, parse_requirement
from wheelproof.model.text import nearest
from wheelproof.system.files import decode_text, read_bytes, read_toml, shown

_QUOTED_NAME = re.compile(r"""["']([A-Za-z0-9][\w.-]*)""")
_FOLDER_LINE = re.compile(r"(?:-e\s+|(?=\.))(.+)")
_UNNAMED = "unnamed-source-tree"


def read_project(path: Path) -> LocalPackage | None:
    """The project as its wheel would be. None with no `[project]` table, or if only a build knows its dependencies."""
    if not path.is_file():
        return None
    try:
        metadata = project_metadata(read_toml(path))
    except ValueError as error:
        raise UsageError(f"{shown(path)}: {error}") from None
    if not metadata or metadata.is_dynamic:
        return None
    lines = _first_lines(path, r"(optional-)?dependencies")
    return replace(as_local_package(metadata, Place(shown(path))), lines=tuple(lines.items()))


def group_requirements(path: Path, group: str, via: Via, *, with_tools: bool = False) -> list[Requirement]:
    """The requirements of a dependency group and of those that it includes. Raises UsageError.

    With `with_tools`, the groups in the tables of uv, Poetry and PDM count too.
    """
    requirements = _resolve_group(path, group, _groups(path, with_tools=with_tools))
    lines = _first_lines(path, "dependency-groups")
    file = shown(path)
    placed = []
    for requirement in requirements:
        place = Place(file, lines.get(requirement.name))
        placed.append(replace(requirement, place=place, via=via))
    return placed


def _groups(path: Path, *, with_tools: bool) -> object:
    document = read_toml(path)
    if not with_tools:
        return document.get("dependency-groups")

    try:
        return all_groups(document, path.parent)
    except ValueError as error:
        raise UsageError(f"{shown(path)}: {str(error).splitlines()[0]}") from None


def _resolve_group(path: Path, group: str, table: object) -> list[Requirement]:
    missing = f"{shown(path)} has no dependency group {group}"
    if not isinstance(table, dict) or not table:
        raise UsageError(missing)
    if canonicalize_name(group) not in map(canonicalize_name, table):
        raise UsageError(f"{missing}; did you mean {nearest(group, table)}?")
    try:
        spelled: dict[str, Any] = {name: _as_pep_508(items, path.parent) for name, items in table.items()}
        return [_group_requirement(text) for text in resolve_dependency_groups(spelled, group)]
    except ExceptionGroup as errors:
        cause = str(errors.exceptions[0])
    except (ValueError, TypeError, LookupError, RefusedLine) as error:
        cause = str(error)
    raise UsageError(f"{shown(path)}: the group {group} is invalid: {cause.splitlines()[0]}")


def _as_pep_508(items: object, base: Path) -> object:
    """A group's items, with each one such as `-e .` or `./lib[extra]` spelled as NAME @ URL."""
    if not isinstance(items, list):
        return items
    spelled = []
    for item in items:
        if isinstance(item, str) and (found := _FOLDER_LINE.fullmatch(item)):
            spelled.append(_tree_as_pep_508(found[1], base))
        else:
            spelled.append(item)
    return spelled


def _tree_as_pep_508(text: str, base: Path) -> str:
    origin = editable_origin(text, text, base)
    url = origin.written
    if isinstance(origin, FolderOrigin):
        url = (base / origin.path).absolute().as_uri()
    terms = source_tree_terms(text)
    name = stated_name(text) or _UNNAMED
    return replace(terms, name=name, origin=ArchiveOrigin(url, url)).with_marker


def _group_requirement(text: str) -> Requirement:
    requirement = parse_requirement(text)
    if requirement.name == _UNNAMED:
        return replace(requirement, name="")
    return requirement


def _first_lines(path: Path, section: str) -> dict[str, int]:
    """Where each name first opens a string, from the section on. tomllib keeps no positions."""
    found: dict[str, int] = {}
    heading = re.compile(rf"\s*\[?(project\.)?{section}\b")
    text = decode_text(read_bytes(path))
    has_begun = False
    for number, line in enumerate(text.split("\n"), 1):
        if heading.match(line):
            has_begun = True
        if not has_begun:
            continue
        for name in _QUOTED_NAME.findall(line):
            found.setdefault(canonicalize_name(name), number)
    return found


_DEVELOPMENT = "dev"
_PDM_ROOTS = ("file:///${PROJECT_ROOT}", "{root:uri}")


def group_names(document: Mapping[str, Any]) -> set[str]:
    """The groups of a pyproject.toml, in the standard table or in a tool's. A malformed table has none."""
    tools = table_at(document, "tool")
    names = {
        *table_at(document, "dependency-groups"),
        *table_at(tools, "poetry", "group"),
        *table_at(tools, "pdm", "dev-dependencies"),
    }
    if any("dev-dependencies" in table_at(tools, tool) for tool in ("uv", "poetry")):
        names.add(_DEVELOPMENT)
    return set(map(canonicalize_name, names))


def all_groups(document: Mapping[str, Any], base: Path) -> dict[str, list[Any]]:
    """Every group's items. Groups of one name are joined, as the tools join them. Raises ValueError."""
    pyproject = Table(document)
    standard = pyproject.table("dependency-groups")
    groups: dict[str, list[Any]] = {}
    declared = [(name, standard.array(name)) for name in standard]
    for name, items in (*declared, *_tool_groups(pyproject.table("tool"), base)):
        groups.setdefault(canonicalize_name(name), []).extend(items)
    return groups


def _tool_groups(tools: Table, base: Path) -> Iterator[tuple[str, list[Any]]]:
    uv = tools.table("uv")
    if "dev-dependencies" in uv:
        yield _DEVELOPMENT, uv.texts("dev-dependencies")
    pdm = tools.table("pdm").table("dev-dependencies")
    for name in pdm:
        yield name, [_from_pdm(line, base) for line in pdm.texts(name)]
    poetry = tools.table("poetry")
    if "dev-dependencies" in poetry:
        yield _DEVELOPMENT, _from_poetry(poetry, "dev-dependencies", base)
    groups = poetry.table("group")
    for name in groups:
        group = groups.table(name)
        yield name, _from_poetry(group, "dependencies", base)
        yield name, [{"include-group": other} for other in group.texts("include-groups")]


def _from_pdm(line: str, base: Path) -> str:
    for placeholder in _PDM_ROOTS:
        line = line.replace(placeholder, base.absolute().as_uri())
    if line.startswith(("git+", "file:")):  # a group can have a URL with no name only after -e
        return f"-e {line}"
    return line


def _from_poetry(owner: Table, key: str, base: Path) -> list[str]:
    lines = []
    for name, value in owner.table(key).values.items():
        constraints = value
        if not isinstance(value, list):
            constraints = [value]
        for constraint in constraints:
            alone = Table({key: {name: constraint}}, owner.prefix)
            url = direct_url(Table(constraint), base) if isinstance(constraint, dict) else ""
            lines += [_spelled(dependency, url) for dependency in dependencies_of(alone, key=key)]
    return lines


def _spelled(dependency: Dependency, url: str) -> str:
    if not url:
        return str(dependency)
    return replace(dependency.requirement, origin=ArchiveOrigin(url, written=url)).with_marker
