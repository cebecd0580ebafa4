"""What poetry.lock and pdm.lock have in common: a graph of packages, from which each pin gets one plain marker."""

from __future__ import annotations

import functools
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from packaging.dependency_groups import resolve_dependency_groups
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.metadata import parse_version
from wheelproof.formats.toml import Table
from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.markers import ALWAYS, NEVER, NOWHERE, Condition, any_of, marker_of, parse_condition
from wheelproof.model.origins import FolderOrigin, GitOrigin, subdirectory_fragment
from wheelproof.model.pins import ANY_VERSION, Pin, Requirement, Via, parse_requirement
from wheelproof.system.files import shown

EVERYWHERE = ""
NO_EXTRAS: frozenset[str] = frozenset()

_EXTRA_TERM = re.compile(r'\bextra (?P<operator>==|!=) "(?P<name>[^"]*)"')


@functools.cache
def normalised_marker(marker: str) -> str:
    """The marker as the other functions here take it. Raises ValueError if it is not one."""
    if marker.strip() in ("", "*"):
        return EVERYWHERE
    if marker == "<empty>":  # Poetry's word for a marker that cannot be true
        return NOWHERE
    try:
        normal = str(Marker(marker))
    except (ValueError, SyntaxError):
        raise ValueError(f"{marker!r} is not a marker") from None
    return _EXTRA_TERM.sub(lambda term: f'extra {term["operator"]} "{canonicalize_name(term["name"])}"', normal)


def both(markers: Iterable[str]) -> str:
    parts = [marker for marker in dict.fromkeys(markers) if marker != EVERYWHERE]
    if NOWHERE in parts:
        return NOWHERE
    if len(parts) == 1:
        return parts[0]
    return " and ".join(map(_bracketed, parts))


def either(markers: Iterable[str]) -> str:
    parts = [marker for marker in dict.fromkeys(markers) if marker != NOWHERE]
    if EVERYWHERE in parts:
        return EVERYWHERE
    return " or ".join(parts) or NOWHERE


@functools.cache
def condition_of(marker: str, extras: frozenset[str] = NO_EXTRAS) -> Condition:
    """Where the marker holds when all these extras are asked for together."""
    if marker == NOWHERE:
        return NEVER
    return parse_condition(marker, dict.fromkeys(extras, ALWAYS))


def extras_compared(marker: str, operator: str) -> frozenset[str]:
    """The names that the marker compares `extra` to, with this operator."""
    return frozenset(term["name"] for term in _EXTRA_TERM.finditer(marker) if term["operator"] == operator)


def for_extras(extras: Iterable[str]) -> str:
    """A marker that is true when any of these extras is asked for."""
    return either(normalised_marker(f'extra == "{extra}"') for extra in extras)


def _bracketed(marker: str) -> str:
    if " or " in marker:
        return f"({marker})"
    return marker


Range = tuple[SpecifierSet, ...]  # a version is in it if any of these allows it
ANY_RANGE: Range = (SpecifierSet(),)
OR = re.compile(r"\|\|?")

_CLAUSE = re.compile(r"\s*(?P<operator>===|~=|==|!=|<>|<=|>=|[<>=^~])?\s*(?P<version>[^\s,]+)")
_WILDCARD = re.compile(r"(^|\.)[*xX](\.[*xX])*$")
_SPELLINGS = {None: "==", "=": "==", "<>": "!="}
_MINORS = range(40)
_PATCHES = range(40)


@functools.cache
def parse_range(text: str, *, is_python: bool = False) -> Range:
    """Raises ValueError for text that is not a range. For a Python, 3.9 alone stands for the whole series."""
    alternatives = []
    try:
        for alternative in OR.split(text):
            clauses = [_clause(found, is_python=is_python) for found in _CLAUSE.finditer(alternative)]
            alternatives.append(SpecifierSet(",".join(clauses)))
    except ValueError:
        raise ValueError(f"{text!r} is not a range of versions") from None
    return tuple(alternatives)


def range_allows(versions: Range, version: Version) -> bool:
    return any(alternative.contains(version, prereleases=True) for alternative in versions)


def python_marker(pythons: Range) -> str:
    """A marker that is true on these Pythons."""
    return either(both(sorted(_comparisons(alternative))) for alternative in pythons)


def as_requires_python(pythons: Range) -> str | None:
    """The same Pythons as one specifier. That has no "or", so the gaps between alternatives are excluded one by one."""
    if len(set(pythons)) == 1:
        return str(pythons[0]) or None
    releases = [Version(f"3.{minor}.{patch}") for minor in _MINORS for patch in _PATCHES]
    allowed = [release for release in releases if range_allows(pythons, release)]
    if not allowed:
        return "<3"
    clauses = [f">={allowed[0]}", *_gaps(releases, allowed)]
    if allowed[-1].minor != _MINORS[-1]:
        clauses.append(f"<3.{allowed[-1].minor + 1}")
    return ",".join(clauses)


def _gaps(releases: list[Version], allowed: list[Version]) -> list[str]:
    minors = {release.minor for release in allowed}
    gaps = []
    for release in sorted(set(releases) - set(allowed)):
        if release < allowed[0] or release.minor > allowed[-1].minor:
            continue
        if release.minor in minors:
            gaps.append(f"!={release}")
        elif release.micro == 0:
            gaps.append(f"!=3.{release.minor}.*")
    return gaps


def _comparisons(specifiers: SpecifierSet) -> Iterator[str]:
    for clause in specifiers:
        yield f'python_full_version {clause.operator} "{clause.version}"'


def _clause(found: re.Match[str], *, is_python: bool) -> str:
    operator = _SPELLINGS.get(found["operator"], found["operator"])
    stem = _WILDCARD.sub("", found["version"])
    if not stem:
        return ""
    version = Version(stem)
    is_series = stem != found["version"]
    if is_python and operator == "==" and len(version.release) < 3:
        is_series = True
    if operator == "^":
        return f">={version},<{_next(version, _first_significant(version))}"
    if operator == "~":
        return f">={version},<{_next(version, 1)}"
    if operator == "~=" and len(version.release) > 1:
        return f">={version},<{_next(version, len(version.release) - 2)}"
    if is_series and operator in ("==", "!="):
        return f"{operator}{version}.*"
    return f"{operator}{version}"


def _first_significant(version: Version) -> int:
    for position, number in enumerate(version.release):
        if number:
            return position
    return len(version.release)


def _next(version: Version, position: int) -> Version:
    """The first version with a higher number at that position, or at the last if it has fewer."""
    *kept, last = version.release[: position + 1]
    release = ".".join(map(str, [*kept, last + 1]))
    return Version(f"{version.epoch}!{release}")


MAIN = ""  # the group that a plain install takes
_SHORT_SSH_URL = re.compile(r"(?P<host>[^/:]+@[^/:]+):/?(?P<path>.*)")


@dataclass(frozen=True)
class Dependency:
    name: str
    versions: Range = ANY_RANGE
    extras: frozenset[str] = frozenset()
    marker: str = EVERYWHERE  # `extra` in it is an extra of the package that has this dependency
    source: str = ""  # the name of an index, or a URL

    @classmethod
    def parse(cls, text: str) -> Dependency:
        """From a PEP 508 requirement. Raises ValueError."""
        requirement = parse_requirement(text)
        marker = normalised_marker(requirement.marker or EVERYWHERE)
        return cls(requirement.name, (requirement.specifier,), requirement.extras, marker)

    def only_where(self, marker: str) -> Dependency:
        return replace(self, marker=both([self.marker, marker]))

    def allows(self, entry: LockedPackage) -> bool:
        if self.source and self.source != entry.source:
            return False
        return entry.pin.version is None or range_allows(self.versions, entry.pin.version)

    @property
    def requirement(self) -> Requirement:
        """As PEP 508 has it. That has no "or", so a range with alternatives is left out."""
        specifier = ANY_VERSION
        if len(self.versions) == 1:
            specifier = self.versions[0]
        return Requirement(self.name, specifier, self.extras, self.marker or None)

    def __str__(self) -> str:
        return self.requirement.with_marker


@dataclass(frozen=True, eq=False)
class LockedPackage:
    """One `[[package]]` table."""

    pin: Pin
    dependencies: Sequence[Dependency] = ()
    markers: Mapping[str, str] | None = None  # by group; None if the lock does not say where it applies
    pythons: str = EVERYWHERE  # a marker
    source: str = ""  # as a dependency would name it


@dataclass(frozen=True)
class DeclaredProject:
    """What the pyproject.toml beside a lock asks for. Its extras are among the dependencies of MAIN."""

    name: str = ""
    version: str = ""
    groups: Mapping[str, Sequence[Dependency]] = field(default_factory=dict)
    optional_groups: frozenset[str] = frozenset()  # the tool installs every other group unasked
    installs_extras: bool = False  # and the locked extras too

    def as_member(self, lock: Path) -> list[LocalPackage]:
        """The project as a package. An application need not have a name, and then is none."""
        if not self.name:
            return []
        dependencies = self.groups.get(MAIN, ())
        member = LocalPackage(
            name=canonicalize_name(self.name),
            version=parse_version(self.version),
            requires=requires_of(dependencies),
            extras=extras_of(dependencies),
            path=lock.parent,
            place=Place(shown(lock.with_name("pyproject.toml"))),
        )
        return [member]


def requires_of(dependencies: Sequence[Dependency]) -> tuple[str, ...]:
    return tuple(str(dependency) for dependency in dependencies if dependency.marker != NOWHERE)


def extras_of(dependencies: Sequence[Dependency]) -> frozenset[str]:
    """The extras that bring in any of these dependencies."""
    return frozenset(extra for dependency in dependencies for extra in extras_compared(dependency.marker, "=="))


def parse_dependencies(texts: Sequence[str]) -> list[Dependency]:
    """Parse requirements. PDM allows `-e` before one, and a bare path or URL, which names nothing and is skipped."""
    dependencies = []
    for text in texts:
        requirement = text.removeprefix("-e ").strip()
        try:
            dependencies.append(Dependency.parse(requirement))
        except ValueError:
            if "/" not in text and not requirement.startswith("."):
                raise ValueError(f"{text!r} is not a requirement") from None
    return dependencies


def standard_groups(pyproject: Table) -> dict[str, list[Dependency]]:
    """What `[project]` and `[dependency-groups]` ask for."""

    project = pyproject.table("project")
    groups = {MAIN: parse_dependencies(project.texts("dependencies"))}
    optional = project.table("optional-dependencies")
    for extra in optional:
        marker = for_extras([extra])
        groups[MAIN] += [dependency.only_where(marker) for dependency in parse_dependencies(optional.texts(extra))]
    declared = pyproject.table("dependency-groups")
    for group in declared:
        try:
            texts = list(resolve_dependency_groups(declared.values, group))
        except (ExceptionGroup, ValueError, TypeError, LookupError):
            texts = [item for item in declared.array(group) if isinstance(item, str)]  # PDM allows `-e` here
        groups[canonicalize_name(group)] = parse_dependencies(texts)
    return groups


def repository_at(url: str, commit: str, subdirectory: str) -> GitOrigin:
    """A repository as pip would name it. Both tools also take git's short form, `user@host:path`."""
    if short := _SHORT_SSH_URL.fullmatch(url):
        url = f"ssh://{short['host']}/{short['path']}"
    url = "git+" + url.removeprefix("git+")
    written = f"{url}@{commit}{subdirectory_fragment(subdirectory)}"
    return GitOrigin(url, written, revision=commit, subdirectory=subdirectory or None)


def with_markers(entries: Sequence[LockedPackage], project: DeclaredProject) -> list[LockedPackage]:
    """The entries, each with the groups that reach it and a marker for each of those."""
    graph = _Graph(entries, project)
    groups: dict[str, list[Dependency]] = {MAIN: []}
    for group, roots in project.groups.items():
        groups[group] = list(roots)
    groups[MAIN] += graph.missing_roots(_together(groups))
    graph.settle_forks(_together(groups))
    markers: dict[LockedPackage, dict[str, str]] = {entry: {} for entry in entries}
    for group, roots in groups.items():
        for entry, marker in graph.markers(roots).items():
            markers[entry][group] = marker
    return [replace(entry, markers=markers[entry]) for entry in entries]


def _together(groups: Mapping[str, list[Dependency]]) -> list[Dependency]:
    return [root for roots in groups.values() for root in roots]


class _Pending(NamedTuple):
    """A dependency that is yet to be followed, and where it applies."""

    dependency: Dependency
    where: Condition


@dataclass
class _Reach:
    """Where some roots lead to each entry, and where each dependency on the way applies."""

    reached: dict[LockedPackage, Condition] = field(default_factory=dict)
    asked: dict[Dependency, Condition] = field(default_factory=dict)


class _Graph:
    def __init__(self, entries: Sequence[LockedPackage], project: DeclaredProject) -> None:
        self._project = project
        self._limits: dict[
            LockedPackage, Condition
        ] = {}  # where each version of a name with several is the one to take
        self._by_name: dict[str, list[LockedPackage]] = defaultdict(list)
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
            limits: dict[LockedPackage, Condition] = {}
            for name, entries in forks.items():
                requests = {dependency: where for dependency, where in asked.items() if dependency.name == name}
                limits.update(_limits(entries, requests))
            if limits == self._limits:
                return
            self._limits = limits

    def markers(self, roots: list[Dependency]) -> dict[LockedPackage, str]:
        """Where one group's roots lead to each entry, in terms of the project's extras too."""
        plain = self._walk(roots, NO_EXTRAS).reached
        found = {entry: [_text(where)] for entry, where in plain.items()}
        for extra in sorted(extras_of(roots)):
            for entry, where in self._walk(roots, frozenset([extra])).reached.items():
                if where is not plain.get(entry):
                    marker = both([_text(where), for_extras([extra])])
                    found.setdefault(entry, []).append(marker)
        return {entry: either(markers) for entry, markers in found.items()}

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

    def _walk(self, roots: list[Dependency], extras: frozenset[str]) -> _Reach:
        walk = _Reach()
        waiting = deque(_steps(roots, extras, ALWAYS))
        while waiting:
            step = waiting.popleft()
            known = walk.asked.get(step.dependency, NEVER)
            if not step.where.implies(known):
                walk.asked[step.dependency] = known | step.where
                waiting.extend(self._follow(step, walk))
        return walk

    def _follow(self, step: _Pending, walk: _Reach) -> Iterator[_Pending]:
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


def _steps(dependencies: Sequence[Dependency], extras: frozenset[str], where: Condition) -> Iterator[_Pending]:
    for dependency in dependencies:
        yield _Pending(dependency, where & condition_of(dependency.marker, extras))


def _text(where: Condition) -> str:
    return marker_of(where) or EVERYWHERE


def _limits(
    newest_first: list[LockedPackage], requests: Mapping[Dependency, Condition]
) -> dict[LockedPackage, Condition]:
    """Where each of one name's entries is chosen. `requests` says where each dependency on that name applies."""
    limits = {}
    taken = NEVER
    for entry in newest_first:
        limits[entry] = _fits(entry, requests, newest_first) & ~taken
        taken |= limits[entry]
    # Where none fits, the package is still needed. Verification then says what is wrong with the oldest.
    limits[newest_first[-1]] |= ~taken
    return limits


def _fits(entry: LockedPackage, requests: Mapping[Dependency, Condition], rivals: list[LockedPackage]) -> Condition:
    """Where the Python and every dependent allow the entry. A dependency that no version satisfies has no say."""
    usable = {dependency: where for dependency, where in requests.items() if any(map(dependency.allows, rivals))}
    refused = any_of(where for dependency, where in usable.items() if not dependency.allows(entry))
    fits = condition_of(entry.pythons) & ~refused
    by_source = any_of(where for dependency, where in usable.items() if dependency.source and dependency.allows(entry))
    if by_source and any(rival.source != entry.source for rival in rivals):
        return fits & by_source
    return fits


class _Demand(NamedTuple):
    """A dependency, who has it, and where it holds."""

    dependent: str
    dependency: Dependency
    where: Condition


def with_pins(lock: Lock, path: Path, entries: Sequence[LockedPackage], project: DeclaredProject) -> Lock:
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


def _markers(entry: LockedPackage) -> Mapping[str, str]:
    return entry.markers or {}


def _selections(entries: Sequence[LockedPackage], project: DeclaredProject) -> list[frozenset[str]]:
    """Sets of extras that between them install every entry. The first has each extra that no marker excludes."""
    markers = [marker for entry in entries for marker in _markers(entry).values()]
    named = extras_of(project.groups.get(MAIN, ()))
    excluded: set[str] = set()
    for marker in markers:
        named |= extras_compared(marker, "==")
        excluded |= extras_compared(marker, "!=")
    common = named - excluded
    selections = [common]
    selections += [common | {extra} for extra in sorted(excluded)]
    for marker in markers:
        if not any(condition_of(marker, extras) for extras in selections):
            selections.append(common | extras_compared(marker, "=="))
    return list(dict.fromkeys(selections))


def _chosen(
    lock: Lock, path: Path, entries: Sequence[LockedPackage], project: DeclaredProject, extras: frozenset[str]
) -> Lock:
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


def _requests(
    active: Mapping[LockedPackage, Condition], project: DeclaredProject, extras: frozenset[str]
) -> dict[str, list[_Demand]]:
    """Who depends on each name."""
    requests = defaultdict(list)
    for group, roots in project.groups.items():
        dependent = group or canonicalize_name(project.name) or "pyproject.toml"
        for root in roots:
            if where := condition_of(root.marker, extras):
                requests[root.name].append(_Demand(dependent, root, where))
    for entry, where in active.items():
        for dependency in entry.dependencies:
            if dependency.name != entry.pin.name:
                applies = where & condition_of(dependency.marker)
                requests[dependency.name].append(_Demand(entry.pin.name, dependency, applies))
    return requests


def _pin(entry: LockedPackage, where: Condition, requests: list[_Demand], project: DeclaredProject) -> Pin:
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


def _groups(entry: LockedPackage) -> Iterator[str]:
    """As in `Pin.groups`."""
    markers = _markers(entry)
    main = markers.get(MAIN, NOWHERE)
    if condition_of(main):
        return
    yield from (f"[{extra}]" for extra in extras_compared(main, "=="))
    yield from (group for group in markers if group != MAIN)


def _member(entry: LockedPackage, folder: FolderOrigin, where: Condition) -> LocalPackage:
    marker = marker_of(where) or EVERYWHERE
    return LocalPackage(
        name=entry.pin.name,
        version=entry.pin.version,
        requires=requires_of([dependency.only_where(marker) for dependency in entry.dependencies]),
        extras=extras_of(entry.dependencies),
        path=Path(folder.path),
        place=entry.pin.place,
    )
