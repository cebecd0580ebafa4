"""Checks of a lock as a whole: that it pins all that is required, in range, and nothing else."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from wheelproof.locks.closure import Closure, Conflict, Edge, EvidenceByPin, walk, wanted_anywhere
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import InputsByTarget, Lock, TargetInputs
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Target
from wheelproof.model.text import nearest, some


def check_closure(lock: Lock, closure: Closure, evidence_by_pin: EvidenceByPin) -> Iterator[Finding]:
    """One finding for each package that is missing or out of range, however many others ask for it."""
    edges_by_name: dict[str, list[Edge]] = {}
    for edge in closure.missing:
        edges_by_name.setdefault(edge.requirement.name, []).append(edge)
    for name, edges in edges_by_name.items():
        yield _missing(lock, name, edges)
    yield from _conflicts(lock, closure, evidence_by_pin)
    yield from check_extras(closure, evidence_by_pin)


def check_extras(closure: Closure, evidence_by_pin: EvidenceByPin) -> Iterator[Finding]:
    """Extras that the user asks for and the package lacks. An installer goes on without what they were to bring."""
    pinned_at = {pin.name: pin.place for pin in evidence_by_pin}
    for name, offered in closure.offered.items():
        for extra in sorted(closure.reached[name] - offered - {""}):
            for place in _places_asking(closure.edges[name], extra, pinned_at.get(name)):
                yield _unknown_extra(place, name, extra, offered)


def _places_asking(edges: list[Edge], extra: str, lock_line: Place | None) -> list[Place | None]:
    """Where the user can correct an extra. The lock's line counts only if it does not just repeat another request."""
    asking = [edge for edge in edges if extra in edge.requirement.extras and not edge.is_constraint]
    places = dict.fromkeys(edge.requirement.place for edge in asking if not edge.parent)
    own: list[Place | None] = [place for place in places if place not in (None, lock_line)]
    if own:
        return own
    if any(edge.parent for edge in asking):
        return []
    return [lock_line]


def _unknown_extra(place: Place | None, name: str, extra: str, offered: frozenset[str]) -> Finding:
    message = f"{name}[{extra}] is asked for, but {name} has no"
    if not offered:
        return Rule.UNKNOWN_EXTRA.at(place, f"{message} extras", package=name)
    closest = nearest(extra, sorted(offered))
    return Rule.UNKNOWN_EXTRA.at(place, f"{message} such extra; the nearest is {closest}", package=name)


def _missing(lock: Lock, name: str, edges: list[Edge]) -> Finding:
    """If an input asks for the package, the lock is stale. Otherwise the first pin that asks is blamed."""
    absence = _describe_absence(lock, name)
    parents: list[Pin] = []
    for edge in edges:
        if edge.parent is None:
            place = edge.requirement.place or Place(lock.path)
            message = f"{_describe_edge(edge)}, but {absence}"
            return Rule.STALE.at(place, message, package=name)
        parents.append(edge.parent)

    blamed = parents[0]
    request = _describe_edge(edges[0])
    others = {parent.name for parent in parents} - {blamed.name}
    if others:
        request += f" ({some(sorted(others))} too)"
    return Rule.DEPENDENCY_MISSING.at(blamed.place, f"{request}, but {absence}", package=name)


def _describe_absence(lock: Lock, name: str) -> str:
    for pin in lock.pins:
        if pin.name == name:
            return f"its pin applies only where {pin.marker}"
    return f"{name} is not pinned"


def _conflicts(lock: Lock, closure: Closure, evidence_by_pin: EvidenceByPin) -> Iterator[Finding]:
    places = {pin.name: pin.place for pin in evidence_by_pin}
    stale: set[str] = set()
    for conflict in closure.conflicts:
        parent = conflict.edge.parent
        requirement = conflict.edge.requirement
        name = requirement.name
        message = _describe_conflict(conflict, is_pinned=name in places)
        if parent:
            yield Rule.DEPENDENCY_CONFLICT.at(parent.place, message, package=name)
        elif requirement in lock.constraints:
            yield Rule.DEPENDENCY_CONFLICT.at(places.get(name), message, package=name)
        elif name not in stale:
            stale.add(name)
            place = places.get(name) or requirement.place
            yield Rule.STALE.at(place, message, package=name)


def _describe_conflict(conflict: Conflict, *, is_pinned: bool) -> str:
    request = _describe_edge(conflict.edge)
    found = conflict.edge.requirement.name
    if conflict.version:
        found += f" {conflict.version}"
    if is_pinned:
        return f"{request}, but the lock pins {found}"
    return f"{request}, but the wheel at hand is {found}"


def _describe_edge(edge: Edge) -> str:
    """Who asks for what, such as `click 8.1.7 needs colorama`."""
    requirement = edge.requirement
    asker = _describe_asker(edge)
    if edge.is_constraint:
        return f"{asker} allows only {requirement}"
    marker = requirement.marker
    if edge.parent and marker and not marker.startswith("extra =="):
        return f"{asker} needs {requirement} where {marker}"
    return f"{asker} needs {requirement}"


def _describe_asker(edge: Edge) -> str:
    parent = edge.parent
    if parent and edge.extra:
        return f"{parent.name}[{edge.extra}] {parent.version}"
    if parent:
        return str(parent)
    place = edge.requirement.place
    via = edge.requirement.via
    if place and (not via or via.is_file):
        return str(place)
    return str(via or "")


def check_unused(
    lock: Lock,
    inputs: InputsByTarget,
    evidence_by_pin: Mapping[Target, EvidenceByPin],
) -> Iterator[Finding]:
    """The pins that are unused on every target that they apply to.

    One that another platform or Python would need is not: locks are often shared between them.
    """
    has_comments = any(pin.via for pin in lock.pins)
    idle_on: dict[Pin, list[Target]] = {}
    used: set[Pin] = set()
    for target, known in evidence_by_pin.items():
        given = inputs[target]
        if not given or given.is_partial:
            continue
        wanted = _wanted_names(given, known, target, has_comments=has_comments)
        for pin in known:
            if pin.name in wanted or pin.optional or not pin.is_exact:
                used.add(pin)
            else:
                idle_on.setdefault(pin, []).append(target)
    for pin, targets in idle_on.items():
        if pin not in used:
            finding = Rule.UNUSED_PIN.at(pin, f"{pin} is pinned, but nothing asks for it")
            yield finding.on(*targets)


def _wanted_names(
    inputs: TargetInputs,
    evidence_by_pin: EvidenceByPin,
    target: Target,
    *,
    has_comments: bool,
) -> set[str]:
    """The names that cannot be shown to be unused on this target."""
    closure = walk(inputs, evidence_by_pin, target)
    pinned = {pin.name for pin in evidence_by_pin}
    if closure.missing or (closure.unread and not has_comments):
        return pinned  # an unseen package may need any of them
    reached = set(closure.reached)
    if pinned <= reached:
        return reached
    return wanted_anywhere(inputs, evidence_by_pin, closure)


def as_stale(finding: Finding) -> Finding:
    """The same finding, as a reason to regenerate the lock."""
    return replace(finding, code=Rule.STALE.code, severity="error").with_fix(Rule.STALE.fix)
