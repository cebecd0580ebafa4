"""Verifying one lock for its targets: gather the evidence, then run every check on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from wheelproof.index.pool import Index
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import BinaryPolicy, Lock, TargetInputs
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.verifying.checks import check_closure, check_pin, check_text, check_unused
from wheelproof.verifying.closure import Closure, walk
from wheelproof.verifying.evidence import Depth, Evidence, EvidenceByPin
from wheelproof.verifying.gather import gather

_BASIC = Depth()


@dataclass(frozen=True)
class Verification:
    findings: list[Finding]
    outages: dict[Target, str]  # why a target was not checked in full
    evidence_by_pin: Mapping[Target, EvidenceByPin]
    closures: Mapping[Target, Closure]


def verify_lock(
    index: Index, lock: Lock, inputs: Mapping[Target, TargetInputs | None], depth: Depth = _BASIC
) -> Verification:
    """`inputs` has a key for each target, with None where the lock's inputs are not known."""
    policy = BinaryPolicy.of(lock.options)
    findings = list(lock.problems)
    active = {}
    for target in inputs:
        refusals = list(_refusals(lock, target))
        findings += refusals
        if not refusals:
            active[target] = lock.active(target)
    evidence_by_pin = _with_owners(gather(index, active, policy, depth))
    closures, outages = {}, {}
    for target, known in evidence_by_pin.items():
        given = inputs[target] or TargetInputs()
        everything = replace(given, constraints=(*given.constraints, *lock.constraints))
        closures[target] = closure = walk(everything, known, target, from_pins=True)
        installed = [evidence for pin, evidence in known.items() if pin.name in closure.reached]
        found = list(check_text(pin for pin in active[target] if pin.name in closure.reached))
        for evidence in installed:
            found += check_pin(evidence, target, policy, depth.uploaded_before)
        if lock.pins:
            found += check_closure(lock, closure, known)
        elif not lock.problems and (closure.missing or not (inputs[target] or lock.header.is_ours)):
            found += _empty(lock, closure)
        findings += (finding.on(target) for finding in found)
        if reason := outage_of(installed):
            outages[target] = reason
    return Verification(
        [*findings, *check_unused(lock, inputs, evidence_by_pin, exact=depth.exact)], outages, evidence_by_pin, closures
    )


def examine(index: Index, lock: Lock, inputs: TargetInputs, target: Target) -> Verification:
    """Verify only the part of a lock that `inputs` bring in. The facts hold just those pins."""
    policy, active = BinaryPolicy.of(lock.options), lock.active(target)
    inputs = replace(inputs, constraints=(*inputs.constraints, *lock.constraints))
    known = gather(index, {target: active}, policy, _BASIC)[target]
    closure = walk(inputs, known, target)
    needed = {
        pin: evidence for pin, evidence in known.items() if pin.name in closure.reached.keys() - inputs.local_packages
    }
    findings = [*_refusals(lock, target), *check_text(needed), *check_closure(lock, closure, needed)]
    for evidence in needed.values():
        findings += check_pin(evidence, target, policy)
    reason = outage_of(list(needed.values()))
    return Verification(findings, {target: reason} if reason else {}, {target: needed}, {target: closure})


def outage_of(evidence: list[Evidence]) -> str | None:
    names: dict[str, list[str]] = {}
    for item in evidence:
        if item.outage:
            names.setdefault(item.outage, []).append(item.pin.name)
    return some((f"{cause} (for {some(affected)})" for cause, affected in names.items()), 2) or None


def _refusals(lock: Lock, target: Target) -> Iterator[Finding]:
    """A pylock.toml says where it may be installed."""
    if not target.python.satisfies(lock.requires_python):
        yield Rule.PYTHON_EXCLUDED.at(Place(lock.path), f"{lock.path} requires Python {lock.requires_python}").on(
            target
        )
    elif lock.environments and not any(map(target.matches, lock.environments)):
        message = f"{lock.path} may be installed only where {' or '.join(lock.environments)}"
        yield Rule.NO_INSTALLABLE_FILE.at(Place(lock.path), message).on(target)


def _empty(lock: Lock, closure: Closure) -> Iterator[Finding]:
    """An empty file is what a failed `> lock.txt` leaves, and pip installs it without a word."""
    needed = some(sorted({edge.requirement.name for edge in closure.missing}))
    if needed and lock.header.is_ours:
        yield from check_closure(lock, closure, {})
    elif needed:
        yield Rule.LOCK_INVALID.at(Place(lock.path), f"{lock.path} has no pins, but its inputs need {needed}")
    else:
        message, hint = f"{lock.path} has no pins, so there was nothing to check", "pass --input to confirm that"
        yield Rule.UNVERIFIED.at(Place(lock.path), message, hint)


def _with_owners(evidence_by_pin: dict[Target, EvidenceByPin]) -> dict[Target, EvidenceByPin]:
    """A hash that its own project does not know may have been pasted from another entry of the lock."""
    releases = {
        pin: evidence.release
        for known in evidence_by_pin.values()
        for pin, evidence in known.items()
        if evidence.release
    }
    strays = {pin: pin.hashes.difference(*(file.hashes for file in release.files)) for pin, release in releases.items()}
    if not any(strays.values()):
        return evidence_by_pin
    owners = {
        digest: file.filename for release in releases.values() for file in release.files for digest in file.hashes
    }
    for pin, release in releases.items():
        found = {digest: owners[digest] for digest in strays[pin] if digest in owners}
        releases[pin] = replace(release, owners={**found, **release.owners})
    return {
        target: {pin: replace(evidence, release=releases.get(pin)) for pin, evidence in known.items()}
        for target, known in evidence_by_pin.items()
    }
