"""Recording the `lock` and `move` steps: every lock is staged and verified, then all are moved in together."""

from collections.abc import Sequence
from functools import partial

from wheelproof.commands.arguments import Words, as_words
from wheelproof.commands.drift_step import check_locks
from wheelproof.commands.lock_jobs import planned_jobs, record_left_alone, require_jobs
from wheelproof.commands.session import Session
from wheelproof.commands.verify_step import note_divergence, record_outages, verify_planned_locks
from wheelproof.locks.baseline import read_baseline
from wheelproof.locks.build_lock import BuildSolver, build_scope
from wheelproof.locks.closure import Depth
from wheelproof.locks.move import move, recover
from wheelproof.locks.regenerate import (
    Batch,
    NewLock,
    parse_upgrade_packages,
    pointing_at_old,
    regenerate,
    waves,
)
from wheelproof.locks.solve import LockOptions
from wheelproof.locks.verify import verify_on_own_indexes
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.project.layout import BUILD, LockSpec
from wheelproof.project.lock_inputs import is_build_lock, unused_overrides
from wheelproof.project.planning import LockJob, beside_build_lock, lock_folders
from wheelproof.report.collector import OpenStep
from wheelproof.system.files import exclusive, shown
from wheelproof.system.threads import parallel

_LOCKS_PER_WORKER = 4


def lock_options_from(session: Session, *, upgrade: bool, packages: Words, refresh_hashes: bool) -> LockOptions:
    """Combine a command's arguments with the settings that bear on choosing pins."""
    return LockOptions(
        upgrade=upgrade,
        packages=parse_upgrade_packages(as_words(packages)),
        refresh_hashes=refresh_hashes,
        pre=session.settings.pre,
        is_ignored=session.collector.is_ignored,
    )


def lock_and_verify(
    session: Session, wheels: Sequence[LocalPackage], lock_options: LockOptions, *, locked: bool
) -> None:
    """The lock steps of `run`: write the locks, or with `locked` check them for drift, and then verify them."""
    if locked:
        jobs = planned_jobs(session, wheels)
        check_locks(session, jobs, quick=False)
    else:
        jobs = write_locks(session, wheels, lock_options)
        if session.collector.has_stopped:
            return
    verify_planned_locks(session, jobs)


def write_locks(
    session: Session, wheels: Sequence[LocalPackage], lock_options: LockOptions, only: LockSpec | None = None
) -> list[LockJob]:
    """Regenerate the run's locks, and write all of them or none. Returns their jobs."""
    collector = session.collector
    with exclusive(session.settings.root):
        if recover(lock_folders(session.project.layout, only)):
            collector.notes.append("an earlier run was killed while it moved locks into place, so its move was undone")
        jobs = planned_jobs(session, wheels, only, writing=True)
        require_jobs(session, jobs)
        batch = _stage_all(session, jobs, lock_options, only)
        is_idle = not wheels and not any(job.inputs for job in jobs)
        was_asked_to_change = lock_options.upgrade or lock_options.packages or lock_options.refresh_hashes
        if is_idle and (collector.findings or (jobs and was_asked_to_change)):
            collector.record(StepKind.LOCK, "incomplete", "no lock has its inputs at hand: add one, or pass --wheel")
        if collector.has_stopped:
            collector.record(StepKind.MOVE, "skipped", "no lock was changed")
            return jobs
        if not only:
            collector.findings += unused_overrides(session.settings, batch.locks.values())
        _move(session, batch)
    for name in batch.unmatched(lock_options.packages):
        collector.notes.append(f"-P {name} names no pin of any lock")
    return jobs


def _stage_all(session: Session, jobs: Sequence[LockJob], lock_options: LockOptions, only: LockSpec | None) -> Batch:
    for job in jobs:
        if job.inputs:
            job.inputs.require_hashable()
        else:
            record_left_alone(session, job)
    batch = Batch()
    builds = [job for job in jobs if is_build_lock(session.project, job.spec)]
    if not builds:
        _stage_waves(session, jobs, lock_options, batch)
        return batch
    others = beside_build_lock(session.project, jobs, only)
    later = _layered_on_build_lock(jobs)
    _stage_waves(session, [job for job in jobs if job not in builds and job not in later], lock_options, batch)
    if later:
        # These locks and the build lock depend on each other, so a first round finds out which sdists they pin.
        draft = Batch(dict(batch.locks))
        _stage_builds(session, builds, [job for job in others if job not in later], lock_options, draft)
        _stage_waves(session, later, lock_options, draft)
        batch.locks.update(draft.locks)
    _stage_builds(session, builds, others, lock_options, batch)
    _stage_waves(session, later, lock_options, batch)
    return batch


def _layered_on_build_lock(jobs: Sequence[LockJob]) -> list[LockJob]:
    """The jobs that build on the build lock, directly or through another lock."""
    names = {BUILD}
    layered = []
    for wave in waves(jobs):
        for job in wave:
            if job.inputs and names & job.inputs.layers.keys():
                names.add(job.spec.name)
                layered.append(job)
    return layered


def _stage_builds(
    session: Session, jobs: Sequence[LockJob], others: Sequence[LockJob], lock_options: LockOptions, batch: Batch
) -> None:

    builder = session.builder()

    def stage(job: LockJob) -> None:
        baseline = read_baseline(session.project, job)
        with session.step(StepKind.LOCK, shown(job.path), job.targets(baseline.platforms)) as step:
            scope = build_scope(session.project, session.indexes, job, others, batch.locks)
            step.add(scope.inputs.warnings)
            candidate = BuildSolver(builder, scope, batch, lock_options).solve()
            _verify_candidate(session, step, candidate, baseline.old)
            batch.add(candidate)

    if not session.collector.has_stopped:
        parallel(stage, jobs, session.jobs)


def _stage_waves(session: Session, jobs: Sequence[LockJob], lock_options: LockOptions, batch: Batch) -> None:
    stage = partial(_stage, session, lock_options, batch)
    for wave in waves(jobs):
        if not session.collector.has_stopped:
            parallel(stage, wave, _LOCKS_PER_WORKER * session.jobs)


def _stage(session: Session, lock_options: LockOptions, batch: Batch, job: LockJob) -> None:
    assert job.inputs
    baseline = read_baseline(session.project, job)
    with session.step(StepKind.LOCK, shown(job.path), job.targets(baseline.platforms)) as step:
        step.add(job.inputs.warnings)
        candidate = regenerate(job, baseline, batch, session.builder(), lock_options)
        _verify_candidate(session, step, candidate, baseline.old)
        note_divergence(session, candidate.lock)
        batch.add(candidate)


def _verify_candidate(session: Session, step: OpenStep, candidate: NewLock, old: Lock | None) -> None:
    step.add(candidate.staged.warnings)
    verification = verify_on_own_indexes(session.indexes, candidate.lock, candidate.inputs, candidate.options, Depth())
    step.add(verification.findings)
    record_outages(step, verification.outages)
    step.findings = [pointing_at_old(finding, old) for finding in step.findings]
    step.reason = candidate.staged.how
    session.collector.notes.extend(candidate.staged.notes)


def _move(session: Session, batch: Batch) -> None:
    with session.step(StepKind.MOVE) as step:
        move(batch.texts)
        session.collector.changes += batch.changes
        if batch.texts:
            step.reason = f"wrote {counted(len(batch.texts), 'lock')}"
        else:
            step.reason = "nothing to write"
