"""The groups that uv, Poetry and PDM keep in their own tables, in the form of `[dependency-groups]`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from wheelproof.formats.locks.entries import Dependency
from wheelproof.formats.locks.poetry_dependencies import dependencies_of
from wheelproof.formats.locks.toml_fields import Table, table_at
from wheelproof.formats.tool_sources import direct_url
from wheelproof.model.origins import ArchiveOrigin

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
