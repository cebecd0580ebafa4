"""From entries with a marker for each group to pins with one plain marker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.formats.locks.entries import MAIN, Dependency, Entry, Project, extras_of, requires_of
from wheelproof.formats.locks.extra_markers import EVERYWHERE, NOWHERE, extras_in, settled
from wheelproof.formats.locks.reach import with_markers
from wheelproof.model.marker_text import marker_of
from wheelproof.model.markers import Condition, any_of
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.pins import LocalPackage, Lock, Pin
from wheelproof.model.via import Via


class _Ask(NamedTuple):
    """A dependency, who has it, and where it holds."""

    asker: str
    dependency: Dependency
    where: Condition


def with_pins(lock: Lock, path: Path, entries: Sequence[Entry], project: Project) -> Lock:
    """Fill in the lock's pins and members, and an alternative for each extra that excludes another."""
    if any(entry.markers is None for entry in entries):
        entries = with_markers(entries, project)
    groups = {group for entry in entries for group in entry.markers or ()}
    lock = replace(lock, groups=tuple(sorted(groups - {MAIN})))
    choices: list[Lock] = []
    for extras in _selections(entries, project):
        chosen = _chosen(lock, path, entries, project, extras)
        if all(chosen.pins != choice.pins for choice in choices):
            choices.append(chosen)
    return replace(choices[0], alternatives=tuple(choices[1:]))


def _selections(entries: Sequence[Entry], project: Project) -> list[frozenset[str]]:
    """Sets of extras that between them install every entry. The first has each extra that no marker excludes."""
    markers = [marker for entry in entries for marker in (entry.markers or {}).values()]
    named = {extra for marker in markers for extra in extras_in(marker, "==")}
    contested = {extra for marker in markers for extra in extras_in(marker, "!=")}
    common = (extras_of(project.groups.get(MAIN, ())) | named) - contested
    selections = [common, *(common | {extra} for extra in sorted(contested))]
    for marker in markers:
        if not any(settled(marker, extras) for extras in selections):
            selections.append(common | extras_in(marker, "=="))
    return list(dict.fromkeys(selections))


def _chosen(lock: Lock, path: Path, entries: Sequence[Entry], project: Project, extras: frozenset[str]) -> Lock:
    """The lock for all groups and these extras."""
    active = {}
    for entry in entries:
        if where := any_of(settled(marker, extras) for marker in (entry.markers or {}).values()):
            active[entry] = where
    asks = _asks(active, project, extras)
    pins = []
    members = project.as_member(path)
    for entry, where in active.items():
        if isinstance(entry.pin.origin, FolderOrigin):
            members.append(_member(entry, entry.pin.origin, where))
        else:
            pins.append(_pin(entry, where, asks[entry.pin.name]))
    return replace(lock, pins=tuple(pins), members=tuple(members), extras=tuple(sorted(extras)))


def _asks(active: Mapping[Entry, Condition], project: Project, extras: frozenset[str]) -> dict[str, list[_Ask]]:
    """Who depends on each name."""
    asks = defaultdict(list)
    for group, roots in project.groups.items():
        asker = group or canonicalize_name(project.name) or "pyproject.toml"
        for root in roots:
            if where := settled(root.marker, extras):
                asks[root.name].append(_Ask(asker, root, where))
    for entry, where in active.items():
        for need in entry.dependencies:
            if need.name != entry.pin.name:
                asks[need.name].append(_Ask(entry.pin.name, need, where & settled(need.marker)))
    return asks


def _pin(entry: Entry, where: Condition, asks: list[_Ask]) -> Pin:
    own = [ask for ask in asks if ask.dependency.allows(entry)]
    # A pin's extras hold wherever the pin does, so one that is asked for only in some places is left out.
    extras = [extra for ask in own if where.implies(ask.where) for extra in ask.dependency.extras]
    return replace(
        entry.pin,
        marker=marker_of(where),
        extras=frozenset(extras),
        via=tuple(sorted({Via(ask.asker) for ask in own})),
        groups=frozenset(_groups(entry)),
        default_marker=_default_marker(entry),
    )


def _default_marker(entry: Entry) -> str | None:
    markers = entry.markers or {}
    if where := settled(markers.get(MAIN, NOWHERE)):
        return marker_of(where)
    return None


def _groups(entry: Entry) -> Iterator[str]:
    markers = entry.markers or {}
    main = markers.get(MAIN, NOWHERE)
    if settled(main):
        return
    yield from (f"[{extra}]" for extra in extras_in(main, "=="))
    yield from (group for group in markers if group != MAIN)


def _member(entry: Entry, folder: FolderOrigin, where: Condition) -> LocalPackage:
    marker = marker_of(where) or EVERYWHERE
    return LocalPackage(
        name=entry.pin.name,
        version=entry.pin.version,
        requires=requires_of([need.only_where(marker) for need in entry.dependencies]),
        extras=extras_of(entry.dependencies),
        path=Path(folder.path),
        place=entry.pin.place,
    )
