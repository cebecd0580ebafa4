"""Whether a lock on disk is still what its inputs ask for. No engine is imported here, so the check starts fast."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import CARRIED, Lock, Option
from wheelproof.model.targets import Platform, Target
from wheelproof.model.text import some
from wheelproof.model.via import ViaKind
from wheelproof.project.planning import LockJob, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.system.files import shown
from wheelproof.verifying.checks import as_stale
from wheelproof.verifying.evidence import Depth
from wheelproof.verifying.verification import verify_lock

_CLOSURE_CODES = {Rule.DEPENDENCY_MISSING.code, Rule.DEPENDENCY_CONFLICT.code}


@dataclass(frozen=True)
class Drift:
    findings: list[Finding]
    outages: dict[Target, str]  # why a target was not checked in full


def interrupted_move() -> Finding:
    """The finding for locks of which some may be old and some new."""
    return Rule.STALE.at(None, "a run was killed while it moved locks into place, so they may be mixed")


def checked_targets(project: Project, job: LockJob, lock: Lock | None) -> list[Target]:
    """The targets on which a lock, which may be missing, is compared with its inputs."""
    headers = []
    if lock:
        headers.append(lock.header)
    return job.targets(project.platforms(headers))


def find_drift(project: Project, indexes: Indexes, job: LockJob, lock: Lock | None, *, quick: bool) -> Drift:
    """Compare a lock with its inputs. Raises Defect if it is missing.

    A `quick` check trusts the cache, and is the whole run. Otherwise `verify` follows, and reports all but the drift.
    """
    assert job.inputs
    if not lock:
        path = shown(job.path)
        raise Defect(Rule.STALE.at(Place(path), f"{path} does not exist"))
    checked = checked_targets(project, job, lock)
    recorded = job.targets(lock.header.platforms)
    targets = list(dict.fromkeys(checked + recorded))
    inputs = target_inputs_for(project, job.inputs, targets, lock)
    index = indexes.pool(lock.options, job.inputs.options, trust_cache=quick)
    verification = verify_lock(index, lock, inputs, Depth(exact=True))
    findings = list(drift_among(verification.findings, checked, quick=quick))
    is_stale = any(finding.code == Rule.STALE.code for finding in findings)
    if lock.header.is_ours and not is_stale:
        # This drift leaves every requirement met, but `lock` would still put it right.
        findings.extend(platform_drift(lock, project.settings.platforms, targets))
        findings.extend(option_drift(lock, job.inputs.options))
    if quick:
        return Drift(findings, verification.outages)
    return Drift(findings, outages={})


def drift_among(findings: Iterable[Finding], checked: Sequence[Target], *, quick: bool) -> Iterator[Finding]:
    """The findings of a verification that the check reports, as `stale` where relocking is the fix."""
    names = {str(target) for target in checked}
    for finding in findings:
        if finding.code == Rule.UNUSED_PIN.code:
            yield as_stale(finding).on()
        elif finding.targets and names.isdisjoint(finding.targets):
            continue
        elif finding.code == Rule.STALE.code or (quick and finding.code in _CLOSURE_CODES):
            yield as_stale(finding)
        elif quick and finding.severity == "error" and finding.code != Rule.YANKED.code:
            yield finding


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
        if not any(target.matches(pin.marker) for target in targets):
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
