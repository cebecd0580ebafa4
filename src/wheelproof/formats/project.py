"""A project's pyproject.toml as a source of requirements."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.filenames import parse_version
from wheelproof.formats.metadata import project_metadata
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import LocalPackage, Requirement, parse_requirement
from wheelproof.model.text import nearest
from wheelproof.model.via import Via
from wheelproof.system.files import decode_text, read_bytes, read_toml, shown


def read_project(path: Path) -> LocalPackage | None:
    """The project as its wheel would be. None if there is no `[project]` table, or only a build knows its needs."""
    try:
        metadata = project_metadata(read_toml(path)) if path.is_file() else None
    except ValueError as error:
        raise UsageError(f"{shown(path)}: {error}") from None
    if not metadata or metadata.is_dynamic:
        return None
    return LocalPackage(
        canonicalize_name(metadata.name),
        parse_version(metadata.version),
        metadata.requires,
        frozenset(metadata.extras),
        metadata.requires_python,
        place=Place(shown(path)),
        lines=tuple(_first_lines(path, r"(optional-)?dependencies").items()),
    )


def group_requirements(path: Path, group: str, via: Via) -> Iterator[Requirement]:
    from packaging.dependency_groups import resolve_dependency_groups

    table = read_toml(path).get("dependency-groups")
    if not isinstance(table, dict) or canonicalize_name(group) not in map(canonicalize_name, table):
        guess = f"; did you mean {nearest(group, table)}?" if isinstance(table, dict) and table else ""
        raise UsageError(f"{shown(path)} has no dependency group {group}{guess}")
    try:
        requirements = [parse_requirement(text) for text in resolve_dependency_groups(table, group)]
    except (ExceptionGroup, ValueError, TypeError, LookupError) as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        raise UsageError(f"{shown(path)}: the group {group} is invalid: {str(cause).splitlines()[0]}") from None
    lines = _first_lines(path, "dependency-groups")
    return (
        replace(requirement, place=Place(shown(path), lines.get(requirement.name)), via=via)
        for requirement in requirements
    )


def _first_lines(path: Path, section: str) -> dict[str, int]:
    """Where each name first opens a string, from the section on. tomllib keeps no positions."""
    found: dict[str, int] = {}
    has_begun = False
    for number, line in enumerate(decode_text(read_bytes(path)).split("\n"), 1):
        has_begun = has_begun or bool(re.match(rf"\s*\[?(project\.)?{section}\b", line))
        for name in re.findall(r"""["']([A-Za-z0-9][\w.-]*)""", line) if has_begun else ():
            found.setdefault(canonicalize_name(name), number)
    return found
