"""Whether a lock on disk is still what its inputs ask for. No engine is imported here, so the check starts fast."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wheelproof.formats.companion import companion_pins, hashed_part
from wheelproof.index.indexes import Indexes
from wheelproof.locking.baseline import options_for, platforms_for
from wheelproof.locking.companions import companion_drift
from wheelproof.locking.markers import marker_for
from wheelproof.locking.trees import Expander, expand_inputs
from wheelproof.model.binary_policy import BinaryPolicy
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding, Place
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.locks import CARRIED, Lock, Option
from wheelproof.model.pins import Pin
from wheelproof.model.platforms import Platform
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.model.via import ViaKind
from wheelproof.project.layers import input_options
from wheelproof.project.overrides import override_drift
from wheelproof.project.planning import LockJob, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.system.files import shown
from wheelproof.verifying.closure import Closure, walk
from wheelproof.verifying.closure_checks import as_stale
from wheelproof.verifying.evidence import Depth, EvidenceByPin
from wheelproof.verifying.verification import Verification, verify_lock

_POLICY_OPTIONS = ("--only-binary", "--no-binary")
_FIXES_THAT_ASK_FOR_A_TARGET = {Rule.NO_INSTALLABLE_FILE.fix, Rule.PYTHON_EXCLUDED.fix}
_CURED_BY_LOCKING = {Rule.DEPENDENCY_MISSING.code, Rule.DEPENDENCY_CONFLICT.code, Rule.TOO_NEW.code}


@dataclass(frozen=True)
class Drift:
    findings: list[Finding]
    outages: dict[Target, str]  # why a target was not checked in full


def interrupted_move() -> Finding:
    """The finding for locks of which some may be old and some new."""
    return Rule.STALE.at(None, "a run was killed while it moved locks into place, so they may be mixed")


def find_drift(project: Project, indexes: Indexes, job: LockJob, lock: Lock | None, *, quick: bool) -> Drift:
    """Compare a lock with its inputs. Raises Defect if it is missing.

    This follows `lock` up to where that would call an engine: the same platforms, option lines, inputs and checks.
    A `quick` check trusts the cache, and is the whole run. Otherwise `verify` follows, and reports all but the drift.
    """
    assert job.inputs
    if not lock:
        path = shown(job.path)
        raise Defect(Rule.STALE.at(Place(path), f"{path} does not exist"))
    targets = job.targets(platforms_for(project, job.python, lock))
    stated = input_options(project, job.inputs, job.python)
    options = options_for(project, indexes, lock, stated)
    if lock.header.companion and lock.problems:
        raise Defect(*lock.problems)  # each git requirement would be reported too
    expander = Expander(project, options, kept=companion_pins(lock), frozen=lock)
    expansions = expand_inputs(expander, job.inputs, target_inputs_for(project, job.inputs, targets, lock))
    inputs = {target: expansion.inputs for target, expansion in expansions.items()}
    index = indexes.pool(_under_new_policy(lock, options), stated, trust_cache=quick)
    verification = verify_lock(index, hashed_part(lock), inputs, Depth(exact=True))
    findings = list(map(as_stale, companion_drift(lock, expansions, verification.closures)))
    has_new_policy = BinaryPolicy.of(options) != BinaryPolicy.of(lock.options)
    findings.extend(_drift_among(verification.findings, project, quick=quick, has_new_policy=has_new_policy))
    is_stale = any(finding.code == Rule.STALE.code for finding in findings)
    if lock.header.is_ours and not is_stale:
        # This drift leaves every requirement met, but `lock` would still put it right.
        findings.extend(platform_drift(lock, project.settings.platforms, targets))
        findings.extend(option_drift(lock, stated))
        findings.extend(override_drift(lock, job.inputs.header))
        if _is_complete(project, verification):
            findings.extend(pin_drift(lock, inputs, verification.evidence_by_pin))
    if quick:
        return Drift(findings, verification.outages)
    return Drift(findings, outages={})


def _under_new_policy(lock: Lock, options: Iterable[Option]) -> list[Option]:
    """The lock's own sources, with the binary policy that it would get now. A change of source is drift by itself."""
    sources = [option for option in lock.options if option.name not in _POLICY_OPTIONS]
    policy = [option for option in options if option.name in _POLICY_OPTIONS]
    return sources + policy


def _drift_among(
    findings: Iterable[Finding], project: Project, *, quick: bool, has_new_policy: bool
) -> Iterator[Finding]:
    for finding in findings:
        if _is_accepted(project, finding):
            yield finding
        elif drift := as_drift(finding, quick=quick, has_new_policy=has_new_policy):
            yield drift


def _is_accepted(project: Project, finding: Finding) -> bool:
    """Whether the settings ignore an error, so that `lock` moves no pin for it."""
    return finding.severity == "error" and project.settings.is_ignored(finding)


def _is_complete(project: Project, verification: Verification) -> bool:
    """Whether all is known of what the pins need, and none has to move."""
    for finding in verification.findings:
        if is_blocking(finding) and not _is_accepted(project, finding):
            return False
    return not verification.outages


def is_blocking(finding: Finding) -> bool:
    """Whether it is an error other than a yank, which only `verify` reports."""
    return finding.severity == "error" and finding.code != Rule.YANKED.code


def as_drift(finding: Finding, *, quick: bool, has_new_policy: bool = False) -> Finding | None:
    """A finding of the verification as the check reports it, if it does: `stale` where relocking is the fix."""
    if finding.code == Rule.UNUSED_PIN.code:
        return as_stale(finding).on()
    if finding.code == Rule.STALE.code:
        return finding
    if has_new_policy and finding.code == Rule.NO_INSTALLABLE_FILE.code:
        return as_stale(finding)
    if not quick or not is_blocking(finding):
        return None
    if finding.code in _CURED_BY_LOCKING:
        return as_stale(finding)
    if finding.hint in _FIXES_THAT_ASK_FOR_A_TARGET:
        return replace(finding, hint=Rule.STALE.fix)  # the check's targets are already those that `lock` would take
    return finding


def pin_drift(
    lock: Lock, inputs: Mapping[Target, TargetInputs], evidence: Mapping[Target, EvidenceByPin]
) -> Iterator[Finding]:
    """Pins that `lock` would mark for other platforms, or take from another place."""
    if evidence.keys() - inputs.keys():
        yield from _patch_drift(inputs, evidence)
        return
    platforms = [target.platform for target in inputs]
    users: dict[Pin, list[Platform]] = {}
    for target, known in evidence.items():
        if inputs[target].is_partial:
            return
        closure = walk(inputs[target], known, target)
        for pin in known:
            users.setdefault(pin, [])
            if _is_needed(pin, closure, inputs[target]):
                users[pin].append(target.platform)
                yield from _origin_drift(pin, closure, target)
    for pin, needed_on in users.items():
        if not needed_on:
            yield Rule.STALE.at(pin, f"{pin} is pinned, but nothing asks for it")
        elif any(target.patch_boundaries(pin.marker) for target in inputs):
            continue  # its marker names patch releases too, so the platforms alone do not give it
        elif pin.marker != marker_for(needed_on, platforms):
            where = some([str(platform) for platform in needed_on])
            yield Rule.STALE.at(pin, f"{pin} is now needed on {where}, so it gets another marker")


def _patch_drift(inputs: Mapping[Target, TargetInputs], evidence: Mapping[Target, EvidenceByPin]) -> Iterator[Finding]:
    """The same for a lock that tells patch releases apart. Each pin must be needed wherever it applies."""
    for target, known in evidence.items():
        series = Target(target.python.series, target.platform)
        given = inputs[series]
        if given.is_partial:
            return
        closure = walk(given, known, target)
        for pin in known:
            if _is_needed(pin, closure, given):
                yield from _origin_drift(pin, closure, series)
            else:
                yield Rule.STALE.at(pin, f"{pin} applies where nothing asks for it").on(series)


def _is_needed(pin: Pin, closure: Closure, inputs: TargetInputs) -> bool:
    return pin.name in closure.reached and pin.name not in inputs.local_packages


def _origin_drift(pin: Pin, closure: Closure, target: Target) -> Iterator[Finding]:
    if not pin.archive:
        return
    if not any(edge.requirement.archive or edge.is_from_comment for edge in closure.edges[pin.name]):
        message = f"{pin} is locked from a file that nothing names any more"
        yield Rule.STALE.at(pin, message).on(target)


def without_unused_pins(findings: Iterable[Finding]) -> list[Finding]:
    """Drop the unused pins, which locking or the check for drift has dealt with on all of the lock's platforms."""
    return [finding for finding in findings if finding.code != Rule.UNUSED_PIN.code]


def platform_drift(lock: Lock, configured: Sequence[Platform], targets: Sequence[Target]) -> Iterator[Finding]:
    """Configured platforms that the lock was not made for, and pins that apply on no target."""
    absent = [str(platform) for platform in configured if platform not in lock.header.platforms]
    if absent:
        message = f"{lock.path} was not made for {some(absent)}, which the settings name"
        yield Rule.STALE.at(Place(lock.path), message)
    for pin in lock.pins:
        if not any(target.ever_matches(pin.marker) for target in targets):
            yield Rule.STALE.at(pin, f"{pin} applies on none of the lock's platforms")


def option_drift(lock: Lock, input_options: Iterable[Option]) -> Iterator[Finding]:
    """Option lines that the inputs have gained or lost since the lock was made."""
    wanted = {option.identity: option for option in input_options if option.name in CARRIED}
    present = {option.identity: option for option in lock.options}
    for identity, option in wanted.items():
        if identity not in present:
            yield Rule.STALE.at(option.place, f"{lock.path} lacks this input's {option.name} line")
    for identity, option in present.items():
        came_from_input = any(via.kind is ViaKind.INPUT for via in option.via)
        if came_from_input and identity not in wanted:
            yield Rule.STALE.at(option.place, f"{lock.path} has a {option.name} line that its inputs no longer do")
