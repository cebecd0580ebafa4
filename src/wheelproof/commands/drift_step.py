"""Recording the check for drift, which is the `lock` step of `lock --check` and `run --locked`."""

from collections.abc import Callable, Sequence
from functools import partial

from wheelproof.commands.lock_jobs import record_left_alone
from wheelproof.commands.session import Session
from wheelproof.commands.verify_step import record_outages
from wheelproof.locking.baseline import platforms_for
from wheelproof.locking.build_drift import find_build_drift
from wheelproof.locking.build_sources import build_scope
from wheelproof.locking.drift import Drift, find_drift, interrupted_move
from wheelproof.locking.move import is_interrupted
from wheelproof.model.errors import Defect
from wheelproof.model.locks import Lock
from wheelproof.model.report import StepKind
from wheelproof.project.layout import LockSpec
from wheelproof.project.lock_inputs import is_build_lock
from wheelproof.project.overrides import unused_overrides
from wheelproof.project.planning import LockJob, beside_build_lock, lock_folders, read_existing
from wheelproof.system.files import shown


def check_locks(session: Session, jobs: Sequence[LockJob], only: LockSpec | None = None, *, quick: bool) -> None:
    """Compare each lock with its inputs. A `quick` check is one that no `verify` step follows."""
    if is_interrupted(lock_folders(session.project.layout, only)):
        with session.step(StepKind.LOCK):
            raise Defect(interrupted_move())
    for job in jobs:
        if is_build_lock(session.project, job.spec):
            others = beside_build_lock(session.project, jobs, only)
            _record_drift(session, job, partial(_build_drift, session, job, others, quick=quick))
        elif job.inputs:
            job.inputs.require_hashable()
            _record_drift(session, job, partial(find_drift, session.project, session.indexes, job, quick=quick))
        else:
            record_left_alone(session, job)
    if session.settings.overrides and not only:
        locks = filter(None, (read_existing(session.project, job.path) for job in jobs))
        session.collector.findings += unused_overrides(session.settings, locks)
    if quick and not any(job.inputs for job in jobs):
        reason = "no lock could be compared with its inputs: pass --wheel"
        session.collector.record(StepKind.LOCK, "incomplete", reason)


def _record_drift(session: Session, job: LockJob, find: Callable[[Lock | None], Drift]) -> None:
    lock = read_existing(session.project, job.path)
    targets = job.targets(platforms_for(session.project, job.python, lock))
    with session.step(StepKind.LOCK, shown(job.path), targets) as step:
        drift = find(lock)
        step.add(drift.findings)
        record_outages(step, drift.outages)
        step.reason = "current"


def _build_drift(session: Session, job: LockJob, others: Sequence[LockJob], lock: Lock | None, *, quick: bool) -> Drift:
    scope = build_scope(session.project, session.indexes, job, others, staged={}, trust_cache=quick)
    scope.inputs.require_hashable()
    return find_build_drift(session.project, session.indexes, scope, lock, quick=quick)
