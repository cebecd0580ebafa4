"""Recording the `verify` step, one for each lock."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from wheelproof.commands.session import Session
from wheelproof.formats.lockfile import read_lock
from wheelproof.locking.drift import without_unused_pins
from wheelproof.model.pins import Option
from wheelproof.model.report import StepKind
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.project.layers import input_options
from wheelproof.project.planning import LockJob
from wheelproof.report.collector import OpenStep
from wheelproof.system.threads import parallel
from wheelproof.verifying.evidence import Depth
from wheelproof.verifying.overrides import verify_with_overrides
from wheelproof.verifying.selection import VerifyJob, inputs_by_target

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
    inputs = inputs_by_target(session.project, job, lock)
    depth = Depth(deep=settings.deep, audit=settings.audit, uploaded_before=settings.min_age)
    with session.step(StepKind.VERIFY, lock.path, inputs) as step:
        verification = verify_with_overrides(session.indexes, lock, inputs, options, depth)
        findings = verification.findings
        if after_lock_step:
            findings = without_unused_pins(findings)
        step.add(findings)
        if job.orphaned:
            step.add([job.orphaned])
        record_outages(step, verification.outages)
        step.reason = counted(len(lock.pins), "pin")
