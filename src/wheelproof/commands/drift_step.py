"""Recording whether each lock is stale, which is the `lock` step of `lock --check` and `run --locked`."""

from collections.abc import Sequence

from wheelproof.commands.lock_jobs import record_left_alone
from wheelproof.commands.session import Session
from wheelproof.locks.baseline import platforms_for
from wheelproof.locks.build_lock import build_scope, require_current_build_lock
from wheelproof.locks.move import is_interrupted
from wheelproof.locks.stale import require_current
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect
from wheelproof.model.report import StepKind
from wheelproof.project.layout import LockSpec
from wheelproof.project.lock_inputs import is_build_lock, unused_overrides
from wheelproof.project.planning import LockJob, beside_build_lock, lock_folders, read_existing
from wheelproof.system.files import shown


def check_locks(session: Session, jobs: Sequence[LockJob], only: LockSpec | None = None, *, quick: bool) -> None:
    """Compare each lock with its inputs. A `quick` check is one that no `verify` step follows."""
    if is_interrupted(lock_folders(session.project.layout, only)):
        with session.step(StepKind.LOCK):
            raise Defect(Rule.STALE.at(None, "a run was killed while it moved locks into place, so they may be mixed"))
    for job in jobs:
        if job.inputs:
            _check(session, job, jobs, only, quick=quick)
        else:
            record_left_alone(session, job)
    if session.settings.overrides and not only:
        locks = filter(None, (read_existing(session.project, job.path) for job in jobs))
        session.collector.findings += unused_overrides(session.settings, locks)
    if quick and not any(job.inputs for job in jobs):
        reason = "no lock could be compared with its inputs: pass --wheel"
        session.collector.record(StepKind.LOCK, "incomplete", reason)


def _check(session: Session, job: LockJob, jobs: Sequence[LockJob], only: LockSpec | None, *, quick: bool) -> None:
    assert job.inputs
    project = session.project
    lock = read_existing(project, job.path)
    with session.step(StepKind.LOCK, shown(job.path), job.targets(platforms_for(project, job.python, lock))) as step:
        if is_build_lock(project, job.spec):
            others = beside_build_lock(project, jobs, only)
            scope = build_scope(project, session.indexes, job, others, staged={}, trust_cache=quick)
            scope.inputs.require_hashable()
            require_current_build_lock(session.builder(), scope, lock, quick=quick)
        else:
            job.inputs.require_hashable()
            require_current(session.builder(), job, lock, session.settings.platforms, quick=quick)
        step.reason = "current"
