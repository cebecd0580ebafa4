"""The Pythons and platforms that a pdm.lock was made for."""

from wheelproof.formats.locks.extra_markers import EVERYWHERE, all_of, normalised
from wheelproof.formats.locks.ranges import Range, parse_range, python_marker, requires_python
from wheelproof.formats.locks.toml_fields import Table
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import Header
from wheelproof.model.platforms import Platform

# From PDM's spelling of a platform to a wheel's.
_SPELLINGS = {"macos_": "macosx_", "windows_x86_64": "win_amd64", "windows_x86": "win32", "windows_": "win_"}


def pythons_of(targets: list[Table]) -> str | None:
    if not targets:
        return None
    return requires_python(tuple(alternative for target in targets for alternative in _pythons(target)))


def environments_of(targets: list[Table]) -> tuple[str, ...]:
    """A marker for each target, if any is for less than all platforms and implementations."""
    if all(_machine_marker(target) == EVERYWHERE for target in targets):
        return ()
    markers = [all_of([python_marker(_pythons(target)), _machine_marker(target)]) for target in targets]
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
        comparisons.append(normalised(f'implementation_name == "{implementation}"'))
    return all_of(comparisons)


def _platform(target: Table) -> Platform | None:
    """None for all platforms, and for one that cannot be a target here."""
    tag = target.text("platform")
    for theirs, ours in _SPELLINGS.items():
        tag = tag.replace(theirs, ours)
    try:
        return Platform.parse(tag)
    except UsageError:
        return None
