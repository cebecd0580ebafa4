"""Walking from what is asked for to all that it brings in, with one target's markers."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.model.locks import LocalPackage, TargetInputs
from wheelproof.model.pins import Pin, Requirement, Via, parse_requirement
from wheelproof.model.releases import Advisory, IndexFile, Metadata, Release
from wheelproof.model.targets import Platform, Target
from wheelproof.model.text import without_login


@dataclass(frozen=True)
class Depth:
    """The checks that run only when they are asked for."""

    deep: bool = False
    audit: bool = False
    uploaded_before: datetime | None = None
    trusts_cache: bool = False


@dataclass(frozen=True)
class Evidence:
    """One pin on one target. A field is None where the answer could not be had, or does not apply."""

    pin: Pin
    release: Release | None = None
    file: IndexFile | None = None  # the one that pip would install
    metadata: Metadata | None = None
    mismatch: str | None = None
    advisories: tuple[Advisory, ...] = ()
    outage: str | None = None

    @property
    def requires_python(self) -> str | None:
        return (self.file and self.file.requires_python) or (self.metadata and self.metadata.requires_python) or None


EvidenceByPin = Mapping[Pin, Evidence]


_EXTRA_COMPARISONS = (re.compile(r'\bextra == "([^"]*)"'), re.compile(r'"([^"]*)" == extra\b'))


@functools.cache
def extras_in(marker: str | None) -> frozenset[str]:
    """The extras that a normalised marker tests for, whichever side they are on."""
    return frozenset(canonicalize_name(name) for each in _EXTRA_COMPARISONS for name in each.findall(marker or ""))


def offered_extras(declared: Iterable[str], requires: Iterable[str]) -> frozenset[str]:
    """A package's extras. Old metadata names them only in the markers of its requirements."""
    offered: set[str] = set(map(canonicalize_name, declared))
    for text in requires:
        offered |= extras_in(parse_requirement(text).marker)
    return frozenset(offered - {""})


class Edge(NamedTuple):
    """One request for a package."""

    requirement: Requirement
    parent: Pin | None = None  # None for the requirement of an input or of a local package
    extra: str = ""  # the parent's extra that brought it in
    is_constraint: bool = False
    is_from_comment: bool = False  # known only from a `# via` comment, which leaves extras out


class Conflict(NamedTuple):
    """A request that the pinned or local version does not satisfy."""

    edge: Edge
    version: Version | None


@dataclass
class Closure:
    reached: dict[str, set[str]] = field(default_factory=dict)  # each name, with the extras asked of it
    edges: dict[str, list[Edge]] = field(default_factory=dict)  # by the name that they ask for
    missing: list[Edge] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)  # reached, but their own dependencies are unknown
    offered: dict[str, frozenset[str]] = field(default_factory=dict)  # the real extras, where some were asked for
    patch_boundaries: set[int] = field(default_factory=set)  # where a marker that was met changes its answer
    later_platforms: set[Platform] = field(default_factory=set)  # the same, among the releases of the system

    def note_marker(self, marker: str | None, target: Target, extra: str = "") -> None:
        self.patch_boundaries |= target.patch_boundaries(marker, extra)
        self.later_platforms |= target.later_platforms(marker, extra)

    def via(self, name: str) -> set[Via]:
        """Everything that asks for the package, other than itself."""
        askers = set()
        for edge in self.edges.get(name, ()):
            if edge.parent:
                askers.add(Via(edge.parent.name))
            elif edge.requirement.via:
                askers.add(edge.requirement.via)
        askers.discard(Via(name))
        return askers


def requirements_of(requires: Iterable[str], target: Target, extra: str = "") -> Iterator[Requirement]:
    """What one extra adds on this target, or with no extra, what is always needed."""
    for text in requires:
        requirement = parse_requirement(text)
        if not target.matches(requirement.marker, extra):
            continue
        if extra and target.matches(requirement.marker):
            continue  # needed without the extra too
        yield requirement


def local_requirements(package: LocalPackage, target: Target, extra: str = "") -> list[Requirement]:
    """As `requirements_of`, each with the place where the local package states it."""
    via = Via(package.name)
    return [
        replace(requirement, place=package.place_of(requirement.name), via=via)
        for requirement in requirements_of(package.requires, target, extra)
    ]


def direct_requirements(inputs: TargetInputs, target: Target) -> list[Requirement]:
    """All that the inputs and the local packages ask of the index on this target."""
    closure = walk(inputs, {}, target)
    return [edge.requirement for edge in closure.missing]


def chosen_in(inputs: TargetInputs, target: Target) -> frozenset[str]:
    """The dependency groups that the inputs have, and the `[extras]` that they ask of local packages."""
    reached = walk(inputs, {}, target).reached
    groups = {canonicalize_name(requirement.via.group) for requirement in inputs.requirements if requirement.via}
    return frozenset({*groups, *(f"[{extra}]" for extras in reached.values() for extra in extras if extra)})


def version_of(evidence: Evidence) -> Version | None:
    """The file's own version, which may have a local part that the pin lacks."""
    if evidence.file and evidence.file.version:
        return evidence.file.version
    return evidence.pin.version


def walk(inputs: TargetInputs, evidence_by_pin: EvidenceByPin, target: Target, *, from_pins: bool = False) -> Closure:
    """Follow the inputs through the pins, to all that they bring in on this target.

    With `from_pins`, every pin is a root too, as it is when pip installs the lock.
    """
    roots = []
    for requirement in inputs.requirements:
        if target.matches(requirement.marker):
            roots += inputs.overrides.apply(requirement, target)
    if from_pins:
        for pin in evidence_by_pin:
            if not pin.optional:
                roots.append(Requirement(pin.name, extras=pin.extras, place=pin.place))
    walker = _Walker(inputs, evidence_by_pin, target)
    for requirement in (*inputs.requirements, *inputs.overrides.replacements):
        walker.closure.note_marker(requirement.marker, target)
    walker.follow(roots)
    for constraint in inputs.constraints:
        walker.constrain(constraint)
    return walker.closure


class _Walker:
    """Builds a closure breadth first. A local package hides a pin of the same name."""

    def __init__(self, inputs: TargetInputs, evidence_by_pin: EvidenceByPin, target: Target) -> None:
        self.closure = Closure()
        self._local_packages = inputs.local_packages
        self._overrides = inputs.overrides
        self._target = target
        self._queue: deque[Edge] = deque()
        self._pinned: dict[str, list[Evidence]] = {}
        for evidence in evidence_by_pin.values():
            self._pinned.setdefault(evidence.pin.name, []).append(evidence)
        self._commented_children: dict[str, list[str]] = {}
        for pin in evidence_by_pin:
            for parent in pin.via:
                self._commented_children.setdefault(str(parent), []).append(pin.name)

    def follow(self, roots: Iterable[Requirement]) -> None:
        self._queue.extend(map(Edge, roots))
        while self._queue:
            edge = self._queue.popleft()
            name = edge.requirement.name
            self.closure.edges.setdefault(name, []).append(edge)
            if name in self._local_packages:
                self._visit_local(edge, self._local_packages[name])
            elif name in self._pinned:
                self._visit_pinned(edge, self._pinned[name])
            else:
                self.closure.missing.append(edge)

    def constrain(self, constraint: Requirement) -> None:
        """Hold a package to a constraint, which brings nothing in by itself."""
        name = constraint.name
        if name not in self.closure.reached:
            return
        self.closure.note_marker(constraint.marker, self._target)
        if not self._target.matches(constraint.marker):
            return
        edge = Edge(constraint, is_constraint=True)
        self.closure.edges[name].append(edge)
        if name not in self._local_packages:
            self._note_conflict(edge, self._pinned[name])

    def _ask(self, edge: Edge, asker: Pin | LocalPackage) -> None:
        overrides = self._overrides.within(asker.name, asker.version)
        for requirement in overrides.apply(edge.requirement, self._target):
            self._queue.append(edge._replace(requirement=requirement))

    def _visit_local(self, edge: Edge, package: LocalPackage) -> None:
        if not edge.requirement.allows(package.version):
            self.closure.conflicts.append(Conflict(edge, package.version))
        for extra in self._reach(edge.requirement):
            self._note_metadata(package.name, package.extras, package.requires, extra)
            for requirement in local_requirements(package, self._target, extra):
                self._ask(Edge(requirement), package)

    def _visit_pinned(self, edge: Edge, candidates: list[Evidence]) -> None:
        self._note_conflict(edge, candidates)
        pin = candidates[0].pin
        metadata = candidates[0].metadata
        for extra in self._reach(edge.requirement):
            if not metadata or metadata.is_dynamic or metadata.fault:
                self.closure.unread.add(pin.name)
                continue
            self._note_metadata(pin.name, metadata.extras, metadata.requires, extra)
            for requirement in requirements_of(metadata.requires, self._target, extra):
                self._ask(Edge(requirement, pin, extra), pin)
        if edge.is_from_comment or pin.name in self.closure.unread:
            for child in self._commented_children.pop(pin.name, ()):
                self._ask(Edge(Requirement(child), pin, is_from_comment=True), pin)

    def _note_metadata(self, name: str, declared: Iterable[str], requires: tuple[str, ...], extra: str) -> None:
        """Keep what later checks need of a package's metadata, when it is read for one extra or for none."""
        if extra:
            self.closure.offered[name] = offered_extras(declared, requires)
        for text in requires:
            self.closure.note_marker(parse_requirement(text).marker, self._target, extra)

    def _reach(self, requirement: Requirement) -> list[str]:
        """Mark a package as reached. Returns the extras that are new, with "" for the package itself."""
        known = self.closure.reached.setdefault(requirement.name, set())
        fresh = sorted({"", *requirement.extras} - known)
        known.update(fresh)
        return fresh

    def _note_conflict(self, edge: Edge, candidates: list[Evidence]) -> None:
        versions = [version_of(evidence) for evidence in candidates]
        is_in_range = any(map(edge.requirement.allows, versions))
        if not is_in_range or _asks_for_other_archive(edge, candidates[0].pin):
            self.closure.conflicts.append(Conflict(edge, versions[0]))


def _asks_for_other_archive(edge: Edge, pin: Pin) -> bool:
    """Whether an input names a URL that the pin does not come from."""
    wanted = edge.requirement.archive
    if not wanted or edge.parent or not pin.is_exact:
        return False
    locked = pin.archive.url if pin.archive else ""
    return _location(locked) != _location(wanted.url)


def _location(url: str) -> str:
    address, _, _fragment = url.partition("#")
    return without_login(address)


def wanted_anywhere(inputs: TargetInputs, evidence_by_pin: EvidenceByPin, closure: Closure) -> set[str]:
    """The closure's names, and those that would join them on another platform or Python. Extras still count."""
    requires = _requires_by_name(inputs, evidence_by_pin)
    seen = {(name, extra) for name, extras in closure.reached.items() for extra in extras}
    for requirement in inputs.requirements:
        seen |= _names_with_extras(requirement)
    queue = list(seen)
    while queue:
        name, extra = queue.pop()
        for text in requires.get(name, ()):
            requirement = parse_requirement(text)
            if _may_apply(requirement.marker or "", extra):
                fresh = _names_with_extras(requirement) - seen
                seen |= fresh
                queue += fresh
    return {name for name, _ in seen}


def _requires_by_name(inputs: TargetInputs, evidence_by_pin: EvidenceByPin) -> dict[str, tuple[str, ...]]:
    requires = {}
    for pin, evidence in evidence_by_pin.items():
        metadata = evidence.metadata
        if metadata and not metadata.fault:
            requires[pin.name] = metadata.requires
    for name, package in inputs.local_packages.items():
        requires[name] = package.requires
    return requires


def _names_with_extras(requirement: Requirement) -> set[tuple[str, str]]:
    return {(requirement.name, extra) for extra in ("", *requirement.extras)}


def _may_apply(marker: str, extra: str) -> bool:
    """Whether a marker could hold somewhere, when this extra is asked for."""
    tested = extras_in(marker)
    return not tested or extra in tested
