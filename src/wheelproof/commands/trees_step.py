"""The part of the `verify` step that is about folders and git requirements."""

from collections.abc import Mapping
from dataclasses import replace

from wheelproof.commands.session import Session
from wheelproof.formats.locks.vcs import companion_pins, hashed_part
from wheelproof.locks.selection import VerifyJob
from wheelproof.locks.trees import Expander, Expansion, as_requirement, companion_drift, expand_inputs
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Target
from wheelproof.report.collector import OpenStep

_UNKNOWN = TargetInputs(is_partial=True)


def verify_trees(
    session: Session, step: OpenStep, job: VerifyJob, lock: Lock, inputs: Mapping[Target, TargetInputs | None]
) -> tuple[Lock, dict[Target, TargetInputs | None]]:
    """Check the companion's commits. Returns the rest of the lock, and inputs that have the trees' dependencies."""
    if not lock.header.companion and not (lock.header.is_ours and _names_trees(session, job)):
        return lock, dict(inputs)
    expanded = dict(inputs)
    for target, given in inputs.items():
        expanded[target] = _UNKNOWN
        if not lock.header.is_ours:
            continue  # a companion on its own, which has no dependencies in it
        try:
            expansion = _expand(session, job, lock, target, given)
        except Defect as defect:
            if not lock.problems:  # otherwise a damaged companion is the cause
                step.add([finding.on(target) for finding in defect.findings])
        except Unavailable as outage:
            step.mark_target_incomplete(target, str(outage))
        else:
            _record(step, lock, target, expansion)
            expanded[target] = expansion.inputs
    _check_commits(session, step, lock, list(inputs))
    return hashed_part(lock), expanded


def _names_trees(session: Session, job: VerifyJob) -> bool:
    """Whether the lock's inputs may bring in a source tree."""
    if not job.inputs:
        return False
    if session.project.workspace or any(
        not isinstance(each.origin, Option) for each in session.project.sources().stated
    ):
        return True
    requires = [text for wheel in job.inputs.wheels for text in wheel.requires]
    return bool(job.inputs.trees) or any(parse_requirement(text).archive for text in requires)


def _expand(session: Session, job: VerifyJob, lock: Lock, target: Target, given: TargetInputs | None) -> Expansion:
    pins = companion_pins(lock)
    expander = Expander(session.project, lock.options, kept=pins, frozen=lock, may_build=False)
    if job.inputs and given:
        return expand_inputs(expander, job.inputs, {target: given})[target]
    expander = replace(expander, inherited=pins)
    return expander.expand(replace(_UNKNOWN, overrides=lock.overrides), target, map(as_requirement, pins))


def _record(step: OpenStep, lock: Lock, target: Target, expansion: Expansion) -> None:
    if not lock.problems:
        step.add(list(companion_drift(lock, {target: expansion})))
    for tree in expansion.trees.values():
        if tree.pin and not tree.is_read:
            message = f"only a build can tell what {tree.package.name} needs, so the lock's comments were trusted"
            hint = "run `wheelproof lock --check`, which asks its backend"
            step.add([Rule.UNVERIFIED.at(tree.requirement, message, hint).on(target)])


def _check_commits(session: Session, step: OpenStep, lock: Lock, targets: list[Target]) -> None:
    """Ask each repository itself: the cache knows what a commit held, and not whether it is still there."""
    for pin in companion_pins(lock):
        users = [target for target in targets if target.ever_matches(pin.marker)]
        if not users:
            continue
        try:
            session.trees.require_commit(as_requirement(pin))
        except Defect as defect:
            step.add([finding.on(*users) for finding in defect.findings])
        except Unavailable as outage:
            for target in users:
                step.mark_target_incomplete(target, str(outage))
