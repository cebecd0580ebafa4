"""Recording the `verify` step, one for each lock."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from wheelproof.commands.session import Session
from wheelproof.commands.trees_step import verify_trees
from wheelproof.formats.locks import read_lock
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.locks.baseline import divergence
from wheelproof.locks.closure import Depth
from wheelproof.locks.other_tools import check_against_project
from wheelproof.locks.selection import VerifyJob, inputs_by_target
from wheelproof.locks.verify import verify_on_own_indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.report import StepKind
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.project.main_lock import is_unreadable, read_tool_lock, targets_of
from wheelproof.project.planning import LockJob, input_options, target_inputs_for
from wheelproof.report.collector import OpenStep
from wheelproof.system.threads import parallel

_LOCKS_AT_ONCE = 4


def verify_locks(session: Session, jobs: Sequence[VerifyJob], *, after_lock_step: bool = False) -> None:
    """Verify the locks side by side."""
    if len(jobs) > 1:
        # One lock's pins can show a bucket to be open for another lock, whichever thread runs first.
        for job in jobs:
            lock = read_lock(job.path, session.project.reader)
            session.indexes.client.wanted_projects.update(pin.name for pin in lock.pins)
    verify = partial(_verify, session, after_lock_step=after_lock_step)
    parallel(verify, jobs, _LOCKS_AT_ONCE)


def verify_planned_locks(session: Session, jobs: Iterable[LockJob]) -> None:
    """Verify the locks that the `lock` step has just written or checked."""
    existing = []
    for job in jobs:
        if job.path.exists():
            existing.append(VerifyJob(job.path, [job.python], job.inputs))
    verify_locks(session, existing, after_lock_step=True)


def record_outages(step: OpenStep, outages: Mapping[Target, str]) -> None:
    """Record why each of these targets was not checked in full."""
    for target, reason in outages.items():
        step.mark_target_incomplete(target, reason)


def _verify(session: Session, job: VerifyJob, *, after_lock_step: bool) -> None:
    settings = session.settings
    lock = read_lock(job.path, session.project.reader)
    options: list[Option] = []
    if job.inputs:
        session.indexes.remember_logins(job.inputs.requirements)
        options = input_options(session.project, job.inputs, job.pythons[0])
    inputs = _inputs(session, job, lock)
    depth = Depth(deep=settings.deep, audit=settings.audit, uploaded_before=settings.min_age)
    with session.step(StepKind.VERIFY, lock.path, inputs) as step:
        lock, inputs = verify_trees(session, step, job, lock, inputs)
        verification = verify_on_own_indexes(session.indexes, lock, inputs, options, depth)
        findings = verification.findings
        if after_lock_step:  # which has dealt with unused pins, on all of the lock's platforms
            findings = [finding for finding in findings if finding.code != Rule.UNUSED_PIN.code]
        step.add(findings)
        if not is_unreadable(lock):
            targets = sorted(inputs.keys() & verification.closures.keys())
            step.add(check_against_project(session.builder, lock, job.path, targets))
        if lock.header.is_ours:
            note_divergence(session, lock)
        if job.orphaned:
            step.add([job.orphaned])
        record_outages(step, verification.outages)
        step.reason = counted(len(lock.pins), "pin")


def note_divergence(session: Session, lock: Lock) -> None:
    """Say so if one of our locks pins other versions than the project's uv.lock, poetry.lock or pdm.lock."""
    theirs = read_tool_lock(session.project)
    if not theirs:
        return
    note = divergence(lock, theirs)
    if note and note not in session.collector.notes:
        session.collector.notes.append(note)


def _inputs(session: Session, job: VerifyJob, lock: Lock) -> dict[Target, TargetInputs | None]:
    if not (lock.tool or lock.requires_python or lock.environments) or is_unreadable(lock):
        return inputs_by_target(session.project, job, lock)

    targets = targets_of(session.project, lock, max(NEWEST_MINOR, session.host.python.minor))
    if not job.inputs:
        return dict.fromkeys(targets)
    return dict(target_inputs_for(session.project, job.inputs, targets, lock))
