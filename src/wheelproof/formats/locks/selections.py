"""From entries with a marker for each group to pins with one plain marker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.formats.locks.conditions import ALWAYS, NEVER, any_of, extras_in, settled
from wheelproof.formats.locks.entries import MAIN, Dependency, Entry, Project, extras_of, requires_of
from wheelproof.formats.locks.reach import with_markers
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.pins import LocalPackage, Lock, Pin
from wheelproof.model.via import Via


class _Ask(NamedTuple):
    """A dependency, and who has it."""

    asker: str
    dependency: Dependency
    where: str  # where the asker itself is installed


def with_pins(lock: Lock, path: Path, entries: Sequence[Entry], project: Project) -> Lock:
    """Fill in the lock's pins and members, and an alternative for each extra that excludes another."""
    if any(entry.markers is None for entry in entries):
        entries = with_markers(entries, project)
    choices: list[Lock] = []
    for extras in _selections(entries):
        markers = {entry: _marker(entry, extras) for entry in entries}
        active = {entry: marker for entry, marker in markers.items() if marker != NEVER}
        asks = _asks(active, project, extras)
        pins = tuple(_pin(entry, marker, asks) for entry, marker in active.items() if not _is_folder(entry))
        members = [*_chosen(project, extras).as_member(path), *_folders(active)]
        if all(pins != choice.pins for choice in choices):
            choices.append(replace(lock, pins=pins, members=tuple(members)))
    return replace(choices[0], alternatives=tuple(choices[1:]))


def _selections(entries: Sequence[Entry]) -> list[frozenset[str]]:
    """Sets of extras that between them install every entry. The first has each extra that no marker excludes."""
    markers = [any_of((entry.markers or {}).values()) for entry in entries]
    named = {extra for marker in markers for extra in extras_in(marker, "==")}
    contested = {extra for marker in markers for extra in extras_in(marker, "!=")}
    common = frozenset(named - contested)
    selections = [common, *(common | {extra} for extra in sorted(contested))]
    for marker in markers:
        if all(settled(marker, extras) == NEVER for extras in selections):
            selections.append(common | extras_in(marker, "=="))
    return selections


def _marker(entry: Entry, extras: frozenset[str]) -> str:
    return any_of(settled(marker, extras) for marker in (entry.markers or {}).values())


def _chosen(project: Project, extras: frozenset[str]) -> Project:
    """The project without the dependencies that these extras rule out."""
    kept = []
    for need in project.groups.get(MAIN, ()):
        if extras_in(need.marker, "!="):
            kept.append(replace(need, marker=settled(need.marker, extras)))
        elif settled(need.marker, extras) != NEVER:
            kept.append(need)
    return replace(project, groups={MAIN: kept})


def _asks(active: Mapping[Entry, str], project: Project, extras: frozenset[str]) -> dict[str, list[_Ask]]:
    """Who depends on each name."""
    asks = defaultdict(list)
    for group, roots in project.groups.items():
        asker = group or canonicalize_name(project.name) or "pyproject.toml"
        for root in roots:
            need = replace(root, marker=settled(root.marker, extras))
            if need.marker != NEVER:
                asks[need.name].append(_Ask(asker, need, ALWAYS))
    for entry, marker in active.items():
        for need in entry.dependencies:
            if need.name != entry.pin.name:
                asks[need.name].append(_Ask(entry.pin.name, need, marker))
    return asks


def _pin(entry: Entry, marker: str, asks: Mapping[str, list[_Ask]]) -> Pin:
    own = [ask for ask in asks.get(entry.pin.name, ()) if ask.dependency.allows(entry)]
    return replace(
        entry.pin,
        marker=marker or None,
        extras=entry.pin.extras | _sure_extras(own, marker),
        via=tuple(sorted({Via(ask.asker) for ask in own})),
        groups=frozenset(_groups(entry)),
    )


def _sure_extras(asks: list[_Ask], marker: str) -> frozenset[str]:
    """The extras asked of a pin wherever it applies. What another extra needs may be locked for fewer targets."""
    extras: set[str] = set()
    for ask in asks:
        if {ask.where, ask.dependency.marker} <= {ALWAYS, marker}:
            extras |= ask.dependency.extras
    return frozenset(extras)


def _groups(entry: Entry) -> Iterator[str]:
    markers = entry.markers or {}
    main = markers.get(MAIN, NEVER)
    if settled(main, frozenset()) != NEVER:
        return
    yield from (f"[{extra}]" for extra in extras_in(main, "=="))
    yield from (group for group in markers if group != MAIN)


def _is_folder(entry: Entry) -> bool:
    return isinstance(entry.pin.origin, FolderOrigin)


def _folders(active: Mapping[Entry, str]) -> Iterator[LocalPackage]:
    for entry, marker in active.items():
        if isinstance(entry.pin.origin, FolderOrigin):
            yield LocalPackage(
                name=entry.pin.name,
                version=entry.pin.version,
                requires=requires_of([need.only_where(marker) for need in entry.dependencies]),
                extras=extras_of(entry.dependencies),
                path=Path(entry.pin.origin.path),
                place=entry.pin.place,
            )
