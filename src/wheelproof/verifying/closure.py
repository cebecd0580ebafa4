"""Walking from what is asked for to all that it brings in, with one target's markers."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.version import Version

from wheelproof.model.pins import LocalPackage, Pin, Requirement, TargetInputs, parse_requirement
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.model.via import Via
from wheelproof.verifying.evidence import Evidence, EvidenceByPin


class Edge(NamedTuple):
    requirement: Requirement
    parent: Pin | None = None  # None for an input's or a provided wheel's own need
    extra: str = ""  # the parent's extra that brought it in
    is_constraint: bool = False
    is_hearsay: bool = False  # known only from a `# via` comment, which leaves extras out


@dataclass
class Closure:
    reached: dict[str, set[str]] = field(default_factory=dict)  # each name, with the extras asked of it
    edges: dict[str, list[Edge]] = field(default_factory=dict)  # by the name that they ask for
    missing: list[Edge] = field(default_factory=list)
    conflicts: list[tuple[Edge, Version | None]] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)  # reached, but their own needs are unknown

    def via(self, name: str) -> set[Via]:
        """Everything that asks for the package, other than itself."""
        askers = (Via(edge.parent.name) if edge.parent else edge.requirement.via for edge in self.edges.get(name, ()))
        return {via for via in askers if via and via != Via(name)}


def requirements_of(requires: Iterable[str], target: Target, extra: str = "") -> Iterator[Requirement]:
    """What one extra adds on this target, or with no extra, what is always needed."""
    for requirement in map(parse_requirement, requires):
        if target.matches(requirement.marker, extra) and not (extra and target.matches(requirement.marker)):
            yield requirement


def local_requirements(wheel: LocalPackage, target: Target, extra: str = "") -> list[Requirement]:
    requirements = requirements_of(wheel.requires, target, extra)
    return [
        replace(requirement, place=wheel.place_of(requirement.name), via=Via(wheel.name))
        for requirement in requirements
    ]


def direct_requirements(inputs: TargetInputs, target: Target) -> list[Requirement]:
    """All that the inputs and the provided wheels ask of the index on this target."""
    return [edge.requirement for edge in walk(inputs, {}, target).missing]


def version_of(evidence: Evidence) -> Version | None:
    """The file's own version, which may have a local part that the pin lacks."""
    return (evidence.file and evidence.file.version) or evidence.pin.version


def walk(inputs: TargetInputs, evidence_by_pin: EvidenceByPin, target: Target, *, from_pins: bool = False) -> Closure:
    """With `from_pins`, every pin is a root too, as it is when pip installs the lock."""
    pinned: dict[str, list[Evidence]] = {}
    for evidence in evidence_by_pin.values():
        pinned.setdefault(evidence.pin.name, []).append(evidence)
    children: dict[str, list[str]] = {}
    for pin in evidence_by_pin:
        for parent in pin.via:
            children.setdefault(str(parent), []).append(pin.name)
    queue = deque(Edge(requirement) for requirement in inputs.requirements if target.matches(requirement.marker))
    queue += (
        Edge(Requirement(pin.name, extras=pin.extras)) for pin in evidence_by_pin if from_pins and not pin.optional
    )
    closure = Closure()
    while queue:
        edge = queue.popleft()
        name = edge.requirement.name
        closure.edges.setdefault(name, []).append(edge)
        wheel, candidates = inputs.local_packages.get(name), pinned.get(name, [])
        if not wheel and not candidates:
            closure.missing.append(edge)
            continue
        closure.conflicts += _conflicts(edge, wheel, candidates)
        known = closure.reached.setdefault(name, set())
        fresh = sorted({"", *edge.requirement.extras} - known)
        known.update(fresh)
        for extra in fresh:
            if wheel:
                queue += map(Edge, local_requirements(wheel, target, extra))
                continue
            pin, metadata = candidates[0].pin, candidates[0].metadata
            if metadata and not metadata.is_dynamic and not metadata.fault:
                queue += (
                    Edge(requirement, pin, extra) for requirement in requirements_of(metadata.requires, target, extra)
                )
            else:
                closure.unread.add(name)
        if not wheel and (edge.is_hearsay or name in closure.unread):
            queue += (Edge(Requirement(child), candidates[0].pin, is_hearsay=True) for child in children.pop(name, ()))
    for constraint in inputs.constraints:
        if constraint.name in closure.reached and target.matches(constraint.marker):
            edge = Edge(constraint, is_constraint=True)
            closure.edges[constraint.name].append(edge)
            if constraint.name not in inputs.local_packages:
                closure.conflicts += _conflicts(edge, None, pinned[constraint.name])
    return closure


def wanted_anywhere(inputs: TargetInputs, evidence_by_pin: EvidenceByPin, closure: Closure) -> set[str]:
    """The closure's names, and those that would join them on another platform or Python. Extras still count."""
    requires = {
        pin.name: evidence.metadata.requires
        for pin, evidence in evidence_by_pin.items()
        if evidence.metadata and not evidence.metadata.fault
    }
    requires |= {name: wheel.requires for name, wheel in inputs.local_packages.items()}
    seen = {(name, extra) for name, extras in closure.reached.items() for extra in extras}
    seen |= {(requirement.name, extra) for requirement in inputs.requirements for extra in ("", *requirement.extras)}
    queue = list(seen)
    while queue:
        name, extra = queue.pop()
        for requirement in map(parse_requirement, requires.get(name, ())):
            if f'extra == "{extra}"' in (requirement.marker or "") or "extra" not in (requirement.marker or ""):
                fresh = {(requirement.name, wanted) for wanted in ("", *requirement.extras)} - seen
                seen |= fresh
                queue += fresh
    return {name for name, _ in seen}


def _conflicts(edge: Edge, wheel: LocalPackage | None, candidates: list[Evidence]) -> list[tuple[Edge, Version | None]]:
    requirement = edge.requirement
    versions = [wheel.version] if wheel else [version_of(evidence) for evidence in candidates]
    if not any(map(requirement.allows, versions)):
        return [(edge, versions[0])]
    if requirement.archive and not wheel and not edge.parent:
        pin = candidates[0].pin
        locked = pin.archive.url.partition("#")[0] if pin.archive else ""
        if pin.is_exact and without_login(locked) != without_login(requirement.archive.url.partition("#")[0]):
            return [(edge, versions[0])]
    return []
