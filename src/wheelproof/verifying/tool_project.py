"""Holding another tool's lock against the requirements in the pyproject.toml beside it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.locks.entries import MAIN, requires_of
from wheelproof.formats.locks.poetry_dependencies import read_project as read_poetry_project
from wheelproof.formats.locks.toml_fields import Table, table_at
from wheelproof.formats.project import group_requirements, read_project
from wheelproof.formats.tool_groups import group_names
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.locks import Lock
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.pythons import OLDEST_MINOR, Python
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.model.via import Via
from wheelproof.system.files import read_toml, shown
from wheelproof.verifying.closure import local_requirements

_MINORS = range(OLDEST_MINOR, 30)


def unmet_requirements(lock: Lock, pyproject: Path, targets: Sequence[Target]) -> Iterator[Finding]:
    """What the project asks for and the lock lacks."""
    project = read_project(pyproject)
    declarations = _declarations(project, lock, pyproject)
    grouped = _group_requirements(pyproject, lock)
    pins = _pins_by_name(lock)
    for target in targets:
        asked = [requirement for requirement in grouped if target.matches(requirement.marker)]
        for declared in declarations:
            asked += _project_requirements(declared, lock, target)
        for finding in _unmet(asked, lock, pins, target):
            yield finding.on(target)
    if project and lock.is_uv:
        yield from _other_range(project, lock)


def _declarations(project: LocalPackage | None, lock: Lock, pyproject: Path) -> list[LocalPackage]:
    """The project as it is now. For Poetry and PDM that is a member, which was read with the tool's own table."""
    if lock.is_uv:
        return list(filter(None, [project]))
    place = Place(shown(pyproject))
    own = [member for member in lock.members if member.place == place]
    if not project:
        return own or [_unnamed_application(pyproject)]
    return [replace(member, lines=project.lines) for member in own] or [project]


def _unnamed_application(pyproject: Path) -> LocalPackage:
    """What Poetry's table asks for. With `package-mode = false` it needs no name, and then the lock has no member."""
    declared = read_poetry_project(Table(read_toml(pyproject))).groups.get(MAIN, ())
    place = Place(shown(pyproject))
    return LocalPackage("the application", version=None, requires=requires_of(declared), place=place)


def _pins_by_name(lock: Lock) -> dict[str, list[Pin]]:
    found: dict[str, list[Pin]] = {}
    for choice in lock.choices:
        for pin in choice.pins:
            found.setdefault(pin.name, []).append(pin)
    return found


def _is_locked(group: str, lock: Lock) -> bool:
    """uv locks every group. The others may leave one out, so only those that the lock names count."""
    if lock.is_uv:
        return True
    named = set(lock.groups)
    for pin in lock.pins:
        named |= pin.groups
    return canonicalize_name(group) in named or f"[{group}]" in named


def _project_requirements(project: LocalPackage, lock: Lock, target: Target) -> list[Requirement]:
    asked = local_requirements(project, target)
    for extra in sorted(project.extras):
        if _is_locked(extra, lock):
            asked += local_requirements(project, target, extra)
    return asked


def _group_requirements(pyproject: Path, lock: Lock) -> list[Requirement]:
    document = read_toml(pyproject)
    if table_at(document, "tool", "uv", "dependency-groups"):
        return []  # uv keeps groups to some Pythons, which their requirements alone do not show
    asked: list[Requirement] = []
    for group in sorted(group_names(document)):
        if _is_locked(group, lock):
            asked += _named_requirements(pyproject, group)
    return asked


def _named_requirements(pyproject: Path, group: str) -> list[Requirement]:
    """A group's requirements, without those such as `-e ./lib`, of which only a build would tell the name."""
    via = Via(f"the group {group}")
    try:
        requirements = group_requirements(pyproject, group, via, with_tools=True)
    except UsageError:  # a tool's own table may have a line that only the tool reads
        standard = table_at(read_toml(pyproject), "dependency-groups")
        if canonicalize_name(group) not in map(canonicalize_name, standard):
            return []
        requirements = group_requirements(pyproject, group, via)
    return [requirement for requirement in requirements if requirement.name]


def _unmet(asked: Iterable[Requirement], lock: Lock, pins: dict[str, list[Pin]], target: Target) -> Iterator[Finding]:
    members = {member.name: member for member in lock.members}
    for stated in asked:
        overrides = lock.overrides
        if stated.via and (asker := members.get(stated.via.name)):
            overrides = overrides.within(asker.name, asker.version)
        for requirement in overrides.apply(stated, target):
            if requirement.name in members:
                continue
            if reason := _why_unmet(requirement, pins.get(requirement.name, []), lock, target):
                message = f"{requirement.via} needs {requirement}, but {lock.path} {reason}"
                yield Rule.STALE.at(requirement.place, message, package=requirement.name)


def _why_unmet(requirement: Requirement, pins: list[Pin], lock: Lock, target: Target) -> str | None:
    if not pins:
        return "does not have it"
    active = [pin for pin in pins if target.matches(pin.marker)]
    if not active and lock.is_uv:
        return "has it only for other targets"
    # The tool's own table may narrow a requirement's marker, or take the package from elsewhere at any version.
    if not active or not all(isinstance(pin.origin, IndexOrigin) for pin in active):
        return None
    if any(requirement.allows(pin.version) for pin in active):
        return None
    return f"pins {some(sorted(set(map(str, active))))}"


def _other_range(project: LocalPackage, lock: Lock) -> Iterator[Finding]:
    """A workspace's range is what all of its members share, so only a lone project's can be compared."""
    if len(lock.members) > 1 or not project.requires_python:
        return
    for minor in _MINORS:
        python = Python(minor)
        if python.satisfies(project.requires_python) != python.satisfies(lock.requires_python):
            message = (
                f"{project.name} requires Python {project.requires_python}, "
                f"but {lock.path} was made for {lock.requires_python}"
            )
            yield Rule.STALE.at(project.place, message)
            return
