"""Working out where each entry applies, for a lock that has only the dependency graph."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.locks.conditions import ALWAYS, NEVER, all_of, any_of, for_extras, negated, settled
from wheelproof.formats.locks.entries import MAIN, Dependency, Entry, Project, extras_of

# Each round settles the forks that lie one level further below another fork.
_ROUNDS = 4
# A graph with more routes than this to one package is refused, so that none takes for ever.
_MOST_ROUTES = 200

_Route = frozenset[str]  # the markers on the way from the project to a package


def with_markers(entries: Sequence[Entry], project: Project) -> list[Entry]:
    """The entries, each with the groups that reach it and a marker for each of those."""
    graph = _Graph(entries, project)
    groups = {MAIN: [], **{group: list(roots) for group, roots in project.groups.items()}}
    groups[MAIN] += graph.strays(_together(groups))
    graph.settle_forks(_together(groups))
    markers: dict[Entry, dict[str, str]] = {entry: {} for entry in entries}
    for group, roots in groups.items():
        for entry, marker in graph.markers(roots).items():
            markers[entry][group] = marker
    return [replace(entry, markers=markers[entry]) for entry in entries]


def _together(groups: Mapping[str, list[Dependency]]) -> list[Dependency]:
    return [root for roots in groups.values() for root in roots]


@dataclass
class _Walk:
    routes: dict[tuple[Entry, str], list[_Route]] = field(default_factory=lambda: defaultdict(list))  # by extra
    asked: dict[Dependency, list[_Route]] = field(default_factory=lambda: defaultdict(list))


class _Graph:
    def __init__(self, entries: Sequence[Entry], project: Project) -> None:
        self._project = project
        self._limits: dict[Entry, str] = {}  # where each version of a name with several is the one to take
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.pin.version or Version("0"), reverse=True):
            self._by_name[entry.pin.name].append(entry)

    def strays(self, roots: list[Dependency]) -> list[Dependency]:
        """More roots, for what the project does not lead to: its pyproject.toml is missing, or has changed."""
        strays: list[Dependency] = []
        unseen = set(self._by_name) - self._names_below(roots)
        while unseen:
            needed = {need.name for name in unseen for need in self._needs(name) if need.name != name}
            tops = sorted(unseen - needed) or [min(unseen)]  # a cycle has no top
            strays += [Dependency(name, extras=extras_of(self._needs(name))) for name in tops]
            unseen -= self._names_below(strays)
        return strays

    def settle_forks(self, roots: list[Dependency]) -> None:
        """Decide where each version applies: the newest one that the Python and all its dependents allow."""
        forks = {name: entries for name, entries in self._by_name.items() if len(entries) > 1}
        for _ in range(_ROUNDS):
            asked = self._walk(self._settled_roots(roots, extras_of(roots))).asked
            limits: dict[Entry, str] = {}
            for name, entries in forks.items():
                asks = {need: _marker(routes) for need, routes in asked.items() if need.name == name}
                limits.update(_limits(entries, asks))
            if limits == self._limits:
                return
            self._limits = limits

    def markers(self, roots: list[Dependency]) -> dict[Entry, str]:
        """Where one group's roots lead to each entry, in terms of the project's extras too."""
        plain = self._reached(roots, frozenset())
        found = {entry: [marker] for entry, marker in plain.items()}
        for extra in sorted(extras_of(roots)):
            for entry, marker in self._reached(roots, frozenset([extra])).items():
                if marker != plain.get(entry):
                    found.setdefault(entry, []).append(all_of([marker, for_extras([extra])]))
        return {entry: any_of(markers) for entry, markers in found.items()}

    def _reached(self, roots: list[Dependency], extras: frozenset[str]) -> dict[Entry, str]:
        walk = self._walk(self._settled_roots(roots, extras))
        return {
            entry: all_of([_marker(routes), self._limits.get(entry, ALWAYS)])
            for (entry, extra), routes in walk.routes.items()
            if not extra
        }

    @staticmethod
    def _settled_roots(roots: list[Dependency], extras: frozenset[str]) -> list[Dependency]:
        return [replace(root, marker=settled(root.marker, extras)) for root in roots]

    def _needs(self, name: str) -> list[Dependency]:
        return [need for entry in self._by_name.get(name, ()) for need in entry.dependencies]

    def _names_below(self, roots: list[Dependency]) -> set[str]:
        seen: set[str] = set()
        waiting = [root.name for root in roots]
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                waiting += [need.name for need in self._needs(name)]
        return seen

    def _walk(self, roots: list[Dependency]) -> _Walk:
        walk = _Walk()
        waiting: deque[tuple[Dependency, _Route]] = deque((root, frozenset()) for root in roots)
        while waiting:
            need, before = waiting.popleft()
            route = (before | {need.marker}) - {ALWAYS}
            if NEVER not in route and _add_route(walk.asked[need], route):
                waiting.extend(self._follow(need, route, walk))
        return walk

    def _follow(self, need: Dependency, route: _Route, walk: _Walk) -> Iterator[tuple[Dependency, _Route]]:
        """Record the route to each entry that a dependency may stand for, and give what those need in turn."""
        if need.name == canonicalize_name(self._project.name):
            for own in self._settled_roots(list(self._project.groups.get(MAIN, ())), need.extras):
                yield own, route
        for entry in self._by_name.get(need.name, ()):
            for extra in ["", *sorted(need.extras)]:
                if _add_route(walk.routes[entry, extra], route):
                    below = route | {self._limits.get(entry, ALWAYS)}
                    yield from ((child, below) for child in self._children(entry, extra))

    def _children(self, entry: Entry, extra: str) -> list[Dependency]:
        extras = frozenset([extra])
        if not self._project.groups:
            extras = extras_of(entry.dependencies)  # a lock lists only the optional ones that something asked for
        return self._settled_roots(list(entry.dependencies), extras)


def _add_route(routes: list[_Route], route: _Route) -> bool:
    """Add a route unless one with fewer conditions is known. Says whether it did."""
    if any(known <= route for known in routes):
        return False
    routes[:] = [known for known in routes if not route <= known]
    if len(routes) >= _MOST_ROUTES:
        raise ValueError("its dependencies have too many markers to work out; write it again with a newer tool")
    routes.append(route)
    return True


def _marker(routes: list[_Route]) -> str:
    return any_of(sorted(all_of(sorted(route)) for route in routes))


def _limits(newest_first: list[Entry], asks: Mapping[Dependency, str]) -> dict[Entry, str]:
    """Where each of one name's entries is chosen. `asks` says where each dependency on that name applies."""
    limits = {}
    taken = NEVER
    for entry in newest_first:
        fits = _fits(entry, asks, newest_first)
        limits[entry] = all_of([fits, negated(taken)])
        taken = any_of([taken, fits])
    return limits


def _fits(entry: Entry, asks: Mapping[Dependency, str], rivals: list[Entry]) -> str:
    # A dependency that no entry satisfies is a conflict for verification to report. It must not drop the package.
    usable = {need: marker for need, marker in asks.items() if any(map(need.allows, rivals))}
    refused = any_of(sorted(marker for need, marker in usable.items() if not need.allows(entry)))
    conditions = [entry.pythons, negated(refused)]
    by_source = sorted(marker for need, marker in usable.items() if need.source and need.allows(entry))
    if by_source and any(rival.source != entry.source for rival in rivals):
        conditions.append(any_of(by_source))
    return all_of(conditions)
