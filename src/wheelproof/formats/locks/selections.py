"""From entries with a marker for each group to pins with one plain marker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.formats.locks.entries import MAIN, Dependency, Entry, Project, extras_of, requires_of
from wheelproof.formats.locks.extra_markers import EVERYWHERE, NO_EXTRAS, condition_of, extras_in
from wheelproof.formats.locks.reach import with_markers
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.locks import Lock
from wheelproof.model.marker_text import NOWHERE, marker_of
from wheelproof.model.markers import Condition, any_of
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.via import Via


class _Request(NamedTuple):
    """A dependency, who has it, and where it holds."""

    dependent: str
    dependency: Dependency
    where: Condition


def with_pins(lock: Lock, path: Path, entries: Sequence[Entry], project: Project) -> Lock:
    """Fill in the lock's pins and members, and an alternative for each extra that excludes another."""
    if any(entry.markers is None for entry in entries):
        entries = with_markers(entries, project)
    groups = {group for entry in entries for group in _markers(entry)}
    lock = replace(lock, groups=tuple(sorted(groups - {MAIN})))
    choices: list[Lock] = []
    for extras in _selections(entries, project):
        chosen = _chosen(lock, path, entries, project, extras)
        if all(chosen.pins != choice.pins for choice in choices):
            choices.append(chosen)
    return replace(choices[0], alternatives=tuple(choices[1:]))


def _markers(entry: Entry) -> Mapping[str, str]:
    return entry.markers or {}


def _selections(entries: Sequence[Entry], project: Project) -> list[frozenset[str]]:
    """Sets of extras that between them install every entry. The first has each extra that no marker excludes."""
    markers = [marker for entry in entries for marker in _markers(entry).values()]
    named = extras_of(project.groups.get(MAIN, ()))
    excluded: set[str] = set()
    for marker in markers:
        named |= extras_in(marker, "==")
        excluded |= extras_in(marker, "!=")
    common = named - excluded
    selections = [common]
    selections += [common | {extra} for extra in sorted(excluded)]
    for marker in markers:
        if not any(condition_of(marker, extras) for extras in selections):
            selections.append(common | extras_in(marker, "=="))
    return list(dict.fromkeys(selections))


def _chosen(lock: Lock, path: Path, entries: Sequence[Entry], project: Project, extras: frozenset[str]) -> Lock:
    """The lock for all groups and these extras."""
    active = {}
    for entry in entries:
        where = any_of(condition_of(marker, extras) for marker in _markers(entry).values())
        if where:
            active[entry] = where
    requests = _requests(active, project, extras)
    pins = []
    members = project.as_member(path)
    for entry, where in active.items():
        if isinstance(entry.pin.origin, FolderOrigin):
            members.append(_member(entry, entry.pin.origin, where))
        else:
            pins.append(_pin(entry, where, requests[entry.pin.name], project))
    return replace(lock, pins=tuple(pins), members=tuple(members), extras=tuple(sorted(extras)))


def _requests(active: Mapping[Entry, Condition], project: Project, extras: frozenset[str]) -> dict[str, list[_Request]]:
    """Who depends on each name."""
    requests = defaultdict(list)
    for group, roots in project.groups.items():
        dependent = group or canonicalize_name(project.name) or "pyproject.toml"
        for root in roots:
            if where := condition_of(root.marker, extras):
                requests[root.name].append(_Request(dependent, root, where))
    for entry, where in active.items():
        for dependency in entry.dependencies:
            if dependency.name != entry.pin.name:
                applies = where & condition_of(dependency.marker)
                requests[dependency.name].append(_Request(entry.pin.name, dependency, applies))
    return requests


def _pin(entry: Entry, where: Condition, requests: list[_Request], project: Project) -> Pin:
    own = [request for request in requests if request.dependency.allows(entry)]
    # A pin's extras hold wherever the pin does, so one that is asked for only in some places is left out.
    extras: set[str] = set()
    for request in own:
        if where.implies(request.where):
            extras |= request.dependency.extras
    by_default = [marker for group, marker in _markers(entry).items() if group not in project.optional_groups]
    chosen = extras_of(project.groups.get(MAIN, ())) if project.installs_extras else NO_EXTRAS
    return replace(
        entry.pin,
        marker=marker_of(where),
        extras=frozenset(extras),
        via=tuple(sorted({Via(request.dependent) for request in own})),
        groups=frozenset(_groups(entry)),
        default_marker=marker_of(any_of(condition_of(marker, chosen) for marker in by_default)),
    )


def _groups(entry: Entry) -> Iterator[str]:
    """As in `Pin.groups`."""
    markers = _markers(entry)
    main = markers.get(MAIN, NOWHERE)
    if condition_of(main):
        return
    yield from (f"[{extra}]" for extra in extras_in(main, "=="))
    yield from (group for group in markers if group != MAIN)


def _member(entry: Entry, folder: FolderOrigin, where: Condition) -> LocalPackage:
    marker = marker_of(where) or EVERYWHERE
    return LocalPackage(
        name=entry.pin.name,
        version=entry.pin.version,
        requires=requires_of([dependency.only_where(marker) for dependency in entry.dependencies]),
        extras=extras_of(entry.dependencies),
        path=Path(folder.path),
        place=entry.pin.place,
    )
