"""Verifying one lock for its targets: gather the evidence, then run every check on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wheelproof.index.audit import is_audited
from wheelproof.index.pool import Index, Indexes
from wheelproof.index.sources import on_configured_index
from wheelproof.locks.closure import Closure, Depth, Evidence, EvidenceByPin, walk
from wheelproof.locks.closure_checks import check_closure, check_unused
from wheelproof.locks.gather import gather
from wheelproof.locks.listed_files import check_listed
from wheelproof.locks.other_tools import in_tool_terms
from wheelproof.locks.pin_checks import (
    check_file,
    check_pin,
    check_release,
    check_spare_files,
    check_text,
    filenames_by_digest,
    unknown_digests,
)
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import VIA_EARLIER_LOCK, InputsByTarget, Lock, Option, TargetInputs
from wheelproof.model.origins import is_hashable
from wheelproof.model.pins import Pin
from wheelproof.model.releases import FilePolicy, Release
from wheelproof.model.targets import Target
from wheelproof.model.text import some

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
        of_file = check_file(evidence, target, policy, depth.uploaded_before, is_pruned=bool(lock.tool))
        yield from _with_causes([*release_findings.get(evidence.pin, ()), *of_file], lock)
        if lock.header.is_ours:
            yield from check_spare_files(evidence, policy)


def _with_causes(findings: Sequence[Finding], lock: Lock) -> Iterator[Finding]:
    """A warning about a release is one, however many locks pin it. Ours record what building an sdist told."""
    built = [finding for finding in findings if finding.code == Rule.SDIST_ONLY.code and lock.header.is_ours]
    for finding in (*built, *(finding for finding in findings if finding not in built)):
        if built and finding.code in (Rule.SDIST_ONLY.code, Rule.UNVERIFIED.code):
            yield replace(finding, cause=(Rule.SDIST_ONLY.code, finding.package))
        else:
            yield replace(finding, cause=(finding.code, finding.message)) if finding.severity == "warning" else finding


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
        findings += _with_causes(list(check_pin(evidence, target, index.policy)), lock)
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


_NOTHING_AUDITED = "vulnerabilities were not checked: the index does not serve /pypi/NAME/VERSION/json"


def verify_on_own_indexes(
    indexes: Indexes, lock: Lock, inputs: InputsByTarget, input_options: Sequence[Option], depth: Depth
) -> Verification:
    """Verify a lock, with a finding too for each index that neither the settings nor its inputs name."""
    lock = on_configured_index(lock)
    verifications = []
    for choice in lock.choices:
        active = {target: choice.active(target) for target in inputs}
        index = indexes.pool(choice.options, input_options, lock=choice, trust_cache=depth.trusts_cache).for_pins(
            active
        )
        verification = verify_lock(index, choice, inputs, depth)
        if depth.audit:
            verification = _with_unaudited(index, verification)
        verifications.append(verification)
    verification = _combined(verifications)
    findings = [*verification.findings, *_index_findings(indexes, lock, input_options)]
    return replace(verification, findings=in_tool_terms(findings, lock))


def _combined(verifications: Sequence[Verification]) -> Verification:
    """The first verification, with the findings and outages of the others too."""
    default, *others = verifications
    findings = list(default.findings)
    outages = default.outages
    for other in others:
        findings += other.findings
        outages = other.outages | outages
    return replace(default, findings=list(dict.fromkeys(findings)), outages=outages)


def _index_findings(indexes: Indexes, lock: Lock, input_options: Sequence[Option]) -> Iterator[Finding]:
    yield from indexes.insecure(lock.options)  # only ignored ones get this far, and the report counts those
    if lock.tool:  # its indexes are the project's own choice
        return
    stated = indexes.sources()
    vouched_for = [option for option in (*input_options, *stated.own_indexes, *stated.indexes) if option.via]
    vouched_for = [option for option in vouched_for if option.value and VIA_EARLIER_LOCK not in option.via]
    for option in indexes.choice.overriding(lock.options, vouched_for):
        message = f"{lock.path} names the index {option.written}, which is not a configured one"
        yield Rule.INDEX_OVERRIDE.at(option.place, message)


def _with_unaudited(index: Index, verification: Verification) -> Verification:
    """List the pins that no index audits, such as private ones. If that is all of them, nothing was checked."""
    findings = list(verification.findings)
    outages = dict(verification.outages)
    for target in verification.evidence_by_pin:
        audited = _audited_by_pin(index, verification, target)
        if audited and not any(audited.values()):
            outages.setdefault(target, _NOTHING_AUDITED)
            continue
        for pin, is_answered in audited.items():
            if not is_answered:
                message = f"{pin} was not audited: no index that has it lists vulnerabilities"
                hint = "audit it by other means, and ignore this finding for that package"
                findings.append(Rule.UNVERIFIED.at(pin, message, hint).on(target))
    return replace(verification, findings=findings, outages=outages)


def _audited_by_pin(index: Index, verification: Verification, target: Target) -> dict[Pin, bool]:
    """Whether each pin that the target installs was audited. One that failed earlier has been reported."""
    reached = verification.closures[target].reached
    audited = {}
    for pin, evidence in verification.evidence_by_pin[target].items():
        has_failed = evidence.outage or evidence.mismatch
        if evidence.file and pin.name in reached and not has_failed:
            audited[pin] = is_audited(index, evidence.file)
    return audited


def is_ruled_out(early: Target, closure: Closure, inputs: TargetInputs | None, shared: Iterable[Evidence]) -> bool:
    """Whether a Requires-Python leaves these early patch releases out, so that the lock need not serve them.

    `shared` are the latest releases' pins. They do not count if a requirement asks for other versions here.
    """
    ranges: dict[str, str | None] = {}
    if not closure.conflicts:
        ranges.update((evidence.pin.name, evidence.requires_python) for evidence in shared)
    if inputs:
        ranges.update((name, package.requires_python) for name, package in inputs.local_packages.items())
    return not all(early.python.satisfies(ranges.get(name)) for name in closure.reached)


def on_every_patch(
    verify: Callable[[InputsByTarget], Verification], lock: Lock, inputs: InputsByTarget
) -> Verification:
    """Verify the targets, and the earlier patch releases on which a marker differs.

    The target 3.11 stands for the latest ones. For `python_full_version < "3.11.8"`, 3.11.7 stands for the others.
    """
    targets = dict(inputs)
    series_of: dict[Target, Target] = {}
    verification = verify(targets)
    while unseen := _unseen(lock, inputs, series_of, verification):
        series_of.update(unseen)
        targets.update((early, inputs[series]) for early, series in unseen.items())
        verification = verify(targets)
    excluded = [early for early in series_of if _is_excluded(early, series_of[early], targets[early], verification)]
    if excluded:
        verification = verify({target: given for target, given in targets.items() if target not in excluded})
    return _folded(verification, series_of)


def _unseen(
    lock: Lock, inputs: InputsByTarget, series_of: Mapping[Target, Target], verification: Verification
) -> dict[Target, Target]:
    """The early patch releases and later systems that are yet to be verified, each with the target that was named."""
    unseen = {}
    for target, closure in verification.closures.items():
        series = series_of.get(target, target)
        boundaries = closure.patch_boundaries.union(*(series.patch_boundaries(pin.marker) for pin in lock.pins))
        platforms = closure.later_platforms.union(*(series.later_platforms(pin.marker) for pin in lock.pins))
        others = [Target(series.python, platform) for platform in sorted(platforms)]
        if series.python.is_series:
            others += [series.at_patch(boundary - 1) for boundary in sorted(boundaries)]
        unseen.update({other: series for other in others if other not in series_of and other not in inputs})
    return unseen


def _is_excluded(early: Target, series: Target, inputs: TargetInputs | None, verification: Verification) -> bool:
    if early not in verification.closures:
        return True  # the lock itself says that it is not for them
    active = verification.evidence_by_pin[early]
    shared = [evidence for pin, evidence in verification.evidence_by_pin[series].items() if pin in active]
    return is_ruled_out(early, verification.closures[early], inputs, shared)


def _folded(verification: Verification, series_of: Mapping[Target, Target]) -> Verification:
    """Report what was found on early patch releases under their series."""
    if not series_of:
        return verification
    labels = {str(early): str(series) for early, series in series_of.items()}
    findings = dict.fromkeys(_relabelled(finding, labels) for finding in verification.findings)
    outages = {series_of.get(target, target): reason for target, reason in verification.outages.items()}
    return replace(verification, findings=list(findings), outages=outages)


def _relabelled(finding: Finding, labels: Mapping[str, str]) -> Finding:
    targets = dict.fromkeys(labels.get(label, label) for label in finding.targets)
    return finding.on(*targets)
