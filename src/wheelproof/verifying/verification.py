"""Verifying one lock for its targets: gather the evidence, then run every check on it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from wheelproof.index.pool import Index
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.inputs import InputsByTarget, TargetInputs
from wheelproof.model.locks import Lock
from wheelproof.model.origins import is_hashable
from wheelproof.model.pins import Pin
from wheelproof.model.policy import FilePolicy
from wheelproof.model.releases import Release
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.verifying.closure import Closure, walk
from wheelproof.verifying.closure_checks import check_closure, check_unused
from wheelproof.verifying.evidence import Depth, Evidence, EvidenceByPin
from wheelproof.verifying.gather import gather
from wheelproof.verifying.listed_files import check_listed
from wheelproof.verifying.patches import on_every_patch
from wheelproof.verifying.pin_checks import check_file, check_pin, check_spare_files, check_text
from wheelproof.verifying.release_checks import check_release, filenames_by_digest, unknown_digests

_BASIC = Depth()


@dataclass(frozen=True)
class Verification:
    findings: list[Finding]
    outages: dict[Target, str]  # why a target was not checked in full
    evidence_by_pin: Mapping[Target, EvidenceByPin]
    closures: Mapping[Target, Closure]


def verify_lock(index: Index, lock: Lock, inputs: InputsByTarget, depth: Depth = _BASIC) -> Verification:
    """Run every check on a lock. `inputs` has a key for each target."""
    return on_every_patch(lambda targets: _verify_targets(index, lock, targets, depth), lock, inputs)


def _verify_targets(index: Index, lock: Lock, inputs: InputsByTarget, depth: Depth) -> Verification:
    findings = list(lock.problems)
    active = {}
    for target in inputs:
        if refusal := _refusal(lock, target):
            findings.append(refusal)
        else:
            active[target] = lock.active(target)

    evidence_by_target = _with_owners(gather(index, lock, active, depth))
    releases = _releases(evidence_by_target.values())
    release_findings = {pin: list(check_release(pin, release)) for pin, release in releases.items()}
    closures = {}
    outages = {}
    for target, known in evidence_by_target.items():
        closure = _installed_closure(lock, inputs[target] or TargetInputs(), known, target)
        closures[target] = closure
        installed = [evidence for pin, evidence in known.items() if pin.name in closure.reached]
        listed = check_listed(index, installed, target, deep=depth.deep)
        found = [
            *check_text(_pins_with_files(lock, installed), needs_hashes=not lock.is_uv),
            *_check_installed(lock, installed, release_findings, target, index.policy, depth),
            *listed.findings,
            *_check_complete(lock, closure, known, inputs[target]),
        ]
        findings += (finding.on(target) for finding in found)
        if reason := outage_of([*installed, *listed.unreached]):
            outages[target] = reason

    if not lock.tool:  # such a lock serves more groups than any input names
        findings += check_unused(lock, inputs, evidence_by_target)
    return Verification(findings, outages, evidence_by_target, closures)


def _check_installed(
    lock: Lock,
    installed: Iterable[Evidence],
    release_findings: Mapping[Pin, list[Finding]],
    target: Target,
    policy: FilePolicy,
    depth: Depth,
) -> Iterator[Finding]:
    """What is wrong with each pin that the target installs. Its release was checked once for all targets."""
    for evidence in installed:
        yield from release_findings.get(evidence.pin, ())
        yield from check_file(evidence, target, policy, depth.uploaded_before, is_pruned=bool(lock.tool))
        if lock.header.is_ours:
            yield from check_spare_files(evidence, policy)


def _check_complete(
    lock: Lock, closure: Closure, known: EvidenceByPin, inputs: TargetInputs | None
) -> Iterator[Finding]:
    if lock.pins:
        yield from check_closure(lock, closure, known)
    elif not lock.tool:
        yield from _check_empty(lock, closure, inputs)


def _installed_closure(lock: Lock, inputs: TargetInputs, known: EvidenceByPin, target: Target) -> Closure:
    """All that installing the whole lock brings in on the target."""
    given = _with_constraints_of(lock, inputs)
    if not lock.tool:
        return walk(given, known, target, from_pins=True)
    pinned = {pin.name for pin in known}
    members = {member.name: member for member in lock.members if member.name not in pinned}
    # What a member needs is among the pins already, and is compared with pyproject.toml.
    stand_ins = {name: replace(member, requires=()) for name, member in members.items()}
    given = replace(given, local_packages={**stand_ins, **given.local_packages})
    closure = walk(given, known, target, from_pins=True)
    for name in members:
        closure.offered.pop(name, None)
    return closure


def _pins_with_files(lock: Lock, installed: Iterable[Evidence]) -> list[Pin]:
    """The pins that must have a version and hashes. Another tool's lock may hold repositories and folders too."""
    pins = [evidence.pin for evidence in installed]
    if not lock.tool:
        return pins
    return [pin for pin in pins if is_hashable(pin.origin)]


def examine(index: Index, lock: Lock, inputs: TargetInputs, target: Target) -> Verification:
    """Verify only the part of a lock that `inputs` bring in. The evidence holds just those pins."""
    active = {target: lock.active(target)}
    known = gather(index, lock, active, _BASIC)[target]
    closure = walk(_with_constraints_of(lock, inputs), known, target)
    names = closure.reached.keys() - inputs.local_packages
    needed = {pin: evidence for pin, evidence in known.items() if pin.name in names}

    findings = []
    if refusal := _refusal(lock, target):
        findings.append(refusal)
    findings += check_text(needed, needs_hashes=not lock.is_uv)
    findings += check_closure(lock, closure, needed)
    for evidence in needed.values():
        findings += check_pin(evidence, target, index.policy)
    outages = {}
    if reason := outage_of(needed.values()):
        outages[target] = reason
    return Verification(
        findings=findings,
        outages=outages,
        evidence_by_pin={target: needed},
        closures={target: closure},
    )


def outage_of(evidence: Iterable[Evidence]) -> str | None:
    """What kept these pins from being checked, with each cause named once."""
    names_by_cause: dict[str, list[str]] = {}
    for item in evidence:
        if item.outage:
            names_by_cause.setdefault(item.outage, []).append(item.pin.name)
    causes = [f"{cause} (for {some(names)})" for cause, names in names_by_cause.items()]
    return some(causes, limit=2) or None


def _with_constraints_of(lock: Lock, inputs: TargetInputs) -> TargetInputs:
    """Add what the lock itself says: its constraints, and the overrides that it was made under."""
    constraints = (*inputs.constraints, *lock.constraints)
    return replace(inputs, constraints=constraints, overrides=inputs.overrides or lock.overrides)


def _refusal(lock: Lock, target: Target) -> Finding | None:
    """Why the lock rules this target out. A pylock.toml says where it may be installed."""
    place = Place(lock.path)
    if not target.python.satisfies(lock.requires_python):
        message = f"{lock.path} requires Python {lock.requires_python}"
        return Rule.PYTHON_EXCLUDED.at(place, message).on(target)
    if lock.environments and not any(map(target.matches, lock.environments)):
        allowed = " or ".join(lock.environments)
        message = f"{lock.path} may be installed only where {allowed}"
        return Rule.NO_INSTALLABLE_FILE.at(place, message).on(target)
    return None


def _check_empty(lock: Lock, closure: Closure, inputs: TargetInputs | None) -> Iterator[Finding]:
    """Check a lock with no pins. That is what a failed `> lock.txt` leaves, and pip installs it without a word."""
    if lock.problems:
        return
    place = Place(lock.path)
    if lock.header.is_ours:
        if closure.missing:
            yield from check_closure(lock, closure, {})
    elif closure.missing:
        names = sorted({edge.requirement.name for edge in closure.missing})
        message = f"{lock.path} has no pins, but its inputs need {some(names)}"
        yield Rule.LOCK_INVALID.at(place, message)
    elif inputs is None:
        message = f"{lock.path} has no pins, so there was nothing to check"
        yield Rule.UNVERIFIED.at(place, message, "pass --input to confirm that")


def _with_owners(evidence_by_target: dict[Target, EvidenceByPin]) -> dict[Target, EvidenceByPin]:
    """Trace each hash that its own project does not know: it may have been pasted from another entry of the lock."""
    releases = _releases(evidence_by_target.values())
    strays = {pin: unknown_digests(pin, release) for pin, release in releases.items()}
    if not any(strays.values()):
        return evidence_by_target

    owners = filenames_by_digest(file for release in releases.values() for file in release.files)
    for pin, release in releases.items():
        found = {digest: owners[digest] for digest in strays[pin] if digest in owners}
        releases[pin] = replace(release, owners={**found, **release.owners})
    traced: dict[Target, EvidenceByPin] = {}
    for target, known in evidence_by_target.items():
        traced[target] = {pin: replace(evidence, release=releases.get(pin)) for pin, evidence in known.items()}
    return traced


def _releases(evidence_of_targets: Iterable[EvidenceByPin]) -> dict[Pin, Release]:
    releases = {}
    for known in evidence_of_targets:
        for pin, evidence in known.items():
            if evidence.release:
                releases[pin] = evidence.release
    return releases
