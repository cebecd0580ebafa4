"""Working out where each entry applies, for a lock that has only the dependency graph."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.locks import extra_markers
from wheelproof.formats.locks.entries import MAIN, Dependency, Entry, Project, extras_of
from wheelproof.formats.locks.extra_markers import EVERYWHERE, NO_EXTRAS, condition_of, for_extras
from wheelproof.model.marker_text import marker_of
from wheelproof.model.markers import ALWAYS, NEVER, Condition, any_of


def with_markers(entries: Sequence[Entry], project: Project) -> list[Entry]:
    """The entries, each with the groups that reach it and a marker for each of those."""
    graph = _Graph(entries, project)
    groups: dict[str, list[Dependency]] = {MAIN: []}
    for group, roots in project.groups.items():
        groups[group] = list(roots)
    groups[MAIN] += graph.missing_roots(_together(groups))
    graph.settle_forks(_together(groups))
    markers: dict[Entry, dict[str, str]] = {entry: {} for entry in entries}
    for group, roots in groups.items():
        for entry, marker in graph.markers(roots).items():
            markers[entry][group] = marker
    return [replace(entry, markers=markers[entry]) for entry in entries]


def _together(groups: Mapping[str, list[Dependency]]) -> list[Dependency]:
    return [root for roots in groups.values() for root in roots]


class _Step(NamedTuple):
    """A dependency that is yet to be followed, and where it applies."""

    dependency: Dependency
    where: Condition


@dataclass
class _Walk:
    """Where some roots lead to each entry, and where each dependency on the way applies."""

    reached: dict[Entry, Condition] = field(default_factory=dict)
    asked: dict[Dependency, Condition] = field(default_factory=dict)


class _Graph:
    def __init__(self, entries: Sequence[Entry], project: Project) -> None:
        self._project = project
        self._limits: dict[Entry, Condition] = {}  # where each version of a name with several is the one to take
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.pin.version or Version("0"), reverse=True):
            self._by_name[entry.pin.name].append(entry)

    def missing_roots(self, roots: list[Dependency]) -> list[Dependency]:
        """More roots, for what the project does not lead to: its pyproject.toml is missing, or has changed."""
        missing_roots: list[Dependency] = []
        unseen = set(self._by_name) - self._names_below(roots)
        while unseen:
            needed: set[str] = set()
            for name in unseen:
                needed |= {dependency.name for dependency in self._dependencies_of(name)} - {name}
            tops = sorted(unseen - needed) or [min(unseen)]  # a cycle has no top
            missing_roots += [Dependency(name, extras=extras_of(self._dependencies_of(name))) for name in tops]
            unseen -= self._names_below(missing_roots)
        return missing_roots

    def settle_forks(self, roots: list[Dependency]) -> None:
        """Decide where each version applies: the newest one that the Python and all its dependents allow."""
        forks = {name: entries for name, entries in self._by_name.items() if len(entries) > 1}
        for _ in forks:  # each round settles the forks that lie one level further below another fork
            asked = self._walk(roots, extras_of(roots)).asked
            limits: dict[Entry, Condition] = {}
            for name, entries in forks.items():
                requests = {dependency: where for dependency, where in asked.items() if dependency.name == name}
                limits.update(_limits(entries, requests))
            if limits == self._limits:
                return
            self._limits = limits

    def markers(self, roots: list[Dependency]) -> dict[Entry, str]:
        """Where one group's roots lead to each entry, in terms of the project's extras too."""
        plain = self._walk(roots, NO_EXTRAS).reached
        found = {entry: [_text(where)] for entry, where in plain.items()}
        for extra in sorted(extras_of(roots)):
            for entry, where in self._walk(roots, frozenset([extra])).reached.items():
                if where is not plain.get(entry):
                    marker = extra_markers.all_of([_text(where), for_extras([extra])])
                    found.setdefault(entry, []).append(marker)
        return {entry: extra_markers.any_of(markers) for entry, markers in found.items()}

    def _dependencies_of(self, name: str) -> list[Dependency]:
        return [dependency for entry in self._by_name.get(name, ()) for dependency in entry.dependencies]

    def _names_below(self, roots: list[Dependency]) -> set[str]:
        seen: set[str] = set()
        waiting = [root.name for root in roots]
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                waiting += [dependency.name for dependency in self._dependencies_of(name)]
        return seen

    def _walk(self, roots: list[Dependency], extras: frozenset[str]) -> _Walk:
        walk = _Walk()
        waiting = deque(_steps(roots, extras, ALWAYS))
        while waiting:
            step = waiting.popleft()
            known = walk.asked.get(step.dependency, NEVER)
            if not step.where.implies(known):
                walk.asked[step.dependency] = known | step.where
                waiting.extend(self._follow(step, walk))
        return walk

    def _follow(self, step: _Step, walk: _Walk) -> Iterator[_Step]:
        """Record each entry that a dependency may stand for, and give what those need in turn."""
        if step.dependency.name == canonicalize_name(self._project.name):
            yield from _steps(self._project.groups.get(MAIN, ()), step.dependency.extras, step.where)
        for entry in self._by_name.get(step.dependency.name, ()):
            where = step.where & self._limits.get(entry, ALWAYS)
            if not where:
                continue
            walk.reached[entry] = walk.reached.get(entry, NEVER) | where
            extras = step.dependency.extras
            if not self._project.groups:
                extras = extras_of(entry.dependencies)  # a lock lists only the optional ones that something asked for
            yield from _steps(entry.dependencies, extras, where)


def _steps(dependencies: Sequence[Dependency], extras: frozenset[str], where: Condition) -> Iterator[_Step]:
    for dependency in dependencies:
        yield _Step(dependency, where & condition_of(dependency.marker, extras))


def _text(where: Condition) -> str:
    return marker_of(where) or EVERYWHERE


def _limits(newest_first: list[Entry], requests: Mapping[Dependency, Condition]) -> dict[Entry, Condition]:
    """Where each of one name's entries is chosen. `requests` says where each dependency on that name applies."""
    limits = {}
    taken = NEVER
    for entry in newest_first:
        limits[entry] = _fits(entry, requests, newest_first) & ~taken
        taken |= limits[entry]
    # Where none fits, the package is still needed. Verification then says what is wrong with the oldest.
    limits[newest_first[-1]] |= ~taken
    return limits


def _fits(entry: Entry, requests: Mapping[Dependency, Condition], rivals: list[Entry]) -> Condition:
    """Where the Python and every dependent allow the entry. A dependency that no version satisfies has no say."""
    usable = {dependency: where for dependency, where in requests.items() if any(map(dependency.allows, rivals))}
    refused = any_of(where for dependency, where in usable.items() if not dependency.allows(entry))
    fits = condition_of(entry.pythons) & ~refused
    by_source = any_of(where for dependency, where in usable.items() if dependency.source and dependency.allows(entry))
    if by_source and any(rival.source != entry.source for rival in rivals):
        return fits & by_source
    return fits
