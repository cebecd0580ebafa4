"""Walking from what is asked for to all that it brings in, with one target's markers."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.version import Version

from wheelproof.model.pins import Inputs, Need, Pin, Provided, parse_need
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.verifying.evidence import Evidence, Facts


class Edge(NamedTuple):
    need: Need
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

    def via(self, name: str) -> set[str]:
        return {edge.parent.name if edge.parent else edge.need.via for edge in self.edges.get(name, ())} - {"", name}


def needs_of(requires: Iterable[str], target: Target, extra: str = "") -> Iterator[Need]:
    """What one extra adds on this target, or with no extra, what is always needed."""
    for need in map(parse_need, requires):
        if target.matches(need.marker, extra) and not (extra and target.matches(need.marker)):
            yield need


def wheel_needs(wheel: Provided, target: Target, extra: str = "") -> list[Need]:
    needs = needs_of(wheel.requires, target, extra)
    return [replace(need, place=wheel.place_of(need.name), via=wheel.name) for need in needs]


def direct_needs(inputs: Inputs, target: Target) -> list[Need]:
    """All that the inputs and the provided wheels ask of the index on this target."""
    return [edge.need for edge in walk(inputs, {}, target).missing]


def version_of(evidence: Evidence) -> Version | None:
    """The file's own version, which may have a local part that the pin lacks."""
    return (evidence.file and evidence.file.version) or evidence.pin.version


def walk(inputs: Inputs, facts: Facts, target: Target, *, from_pins: bool = False) -> Closure:
    """With `from_pins`, every pin is a root too, as it is when pip installs the lock."""
    pinned: dict[str, list[Evidence]] = {}
    for evidence in facts.values():
        pinned.setdefault(evidence.pin.name, []).append(evidence)
    children: dict[str, list[str]] = {}
    for pin in facts:
        for parent in pin.via:
            children.setdefault(parent, []).append(pin.name)
    queue = deque(Edge(need) for need in inputs.needs if target.matches(need.marker))
    queue += (Edge(Need(pin.name, extras=pin.extras)) for pin in facts if from_pins and not pin.optional)
    closure = Closure()
    while queue:
        edge = queue.popleft()
        name = edge.need.name
        closure.edges.setdefault(name, []).append(edge)
        wheel, candidates = inputs.provided.get(name), pinned.get(name, [])
        if not wheel and not candidates:
            closure.missing.append(edge)
            continue
        closure.conflicts += _conflicts(edge, wheel, candidates)
        known = closure.reached.setdefault(name, set())
        fresh = sorted({"", *edge.need.extras} - known)
        known.update(fresh)
        for extra in fresh:
            if wheel:
                queue += map(Edge, wheel_needs(wheel, target, extra))
                continue
            pin, metadata = candidates[0].pin, candidates[0].metadata
            if metadata and not metadata.is_dynamic and not metadata.fault:
                queue += (Edge(need, pin, extra) for need in needs_of(metadata.requires, target, extra))
            else:
                closure.unread.add(name)
        if not wheel and (edge.is_hearsay or name in closure.unread):
            queue += (Edge(Need(child), candidates[0].pin, is_hearsay=True) for child in children.pop(name, ()))
    for constraint in inputs.constraints:
        if constraint.name in closure.reached and target.matches(constraint.marker):
            edge = Edge(constraint, is_constraint=True)
            closure.edges[constraint.name].append(edge)
            if constraint.name not in inputs.provided:
                closure.conflicts += _conflicts(edge, None, pinned[constraint.name])
    return closure


def wanted_anywhere(inputs: Inputs, facts: Facts, closure: Closure) -> set[str]:
    """The closure's names, and those that would join them on another platform or Python. Extras still count."""
    requires = {
        pin.name: evidence.metadata.requires
        for pin, evidence in facts.items()
        if evidence.metadata and not evidence.metadata.fault
    }
    requires |= {name: wheel.requires for name, wheel in inputs.provided.items()}
    seen = {(name, extra) for name, extras in closure.reached.items() for extra in extras}
    seen |= {(need.name, extra) for need in inputs.needs for extra in ("", *need.extras)}
    queue = list(seen)
    while queue:
        name, extra = queue.pop()
        for need in map(parse_need, requires.get(name, ())):
            if f'extra == "{extra}"' in (need.marker or "") or "extra" not in (need.marker or ""):
                fresh = {(need.name, wanted) for wanted in ("", *need.extras)} - seen
                seen |= fresh
                queue += fresh
    return {name for name, _ in seen}


def _conflicts(edge: Edge, wheel: Provided | None, candidates: list[Evidence]) -> list[tuple[Edge, Version | None]]:
    need = edge.need
    versions = [wheel.version] if wheel else [version_of(evidence) for evidence in candidates]
    if not any(map(need.allows, versions)):
        return [(edge, versions[0])]
    if need.location and not wheel and not edge.parent:
        pin = candidates[0].pin
        locked = pin.location.value.partition("#")[0] if pin.location else ""
        if pin.is_exact and without_login(locked) != without_login(need.location.value.partition("#")[0]):
            return [(edge, versions[0])]
    return []
