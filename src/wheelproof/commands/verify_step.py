"""Recording the `verify` step, one for each lock."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from wheelproof.commands.session import Session
from wheelproof.commands.trees_step import verify_trees
from wheelproof.formats.lockfile import read_lock
from wheelproof.locking.baseline import divergence
from wheelproof.locking.drift import without_unused_pins
from wheelproof.model.findings import Finding
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.locks import Lock, Option
from wheelproof.model.report import StepKind
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.project.layers import input_options
from wheelproof.project.planning import LockJob, target_inputs_for
from wheelproof.project.tool_locks import is_unreadable, read_tool_lock, targets_of, tool_lock_paths
from wheelproof.report.collector import OpenStep
from wheelproof.system.threads import parallel
from wheelproof.verifying.evidence import Depth
from wheelproof.verifying.lock_indexes import verify_on_own_indexes
from wheelproof.verifying.selection import VerifyJob, inputs_by_target
from wheelproof.verifying.tool_fixes import in_tool_terms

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
        if after_lock_step:
            findings = without_unused_pins(findings)
        step.add(findings)
        if lock.tool and not is_unreadable(lock):
            step.add(_check_project(job, lock, inputs.keys() & verification.closures.keys()))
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
    if not lock.tool or is_unreadable(lock):
        return inputs_by_target(session.project, job, lock)
    from wheelproof.inspection.stdlib.table import NEWEST_MINOR

    targets = targets_of(session.project, lock, max(NEWEST_MINOR, session.host.python.minor))
    if not job.inputs:
        return dict.fromkeys(targets)
    return dict(target_inputs_for(session.project, job.inputs, targets, lock))


def _check_project(job: VerifyJob, lock: Lock, verified: Iterable[Target]) -> list[Finding]:
    """Compare the lock with its pyproject.toml. A copy under another name may be of any project, or any time."""
    if job.path not in tool_lock_paths(job.path.parent):
        return []
    from wheelproof.verifying.tool_project import check_project  # only another tool's lock needs it

    findings = check_project(lock, job.path.with_name("pyproject.toml"), sorted(verified))
    return in_tool_terms(findings, lock)
