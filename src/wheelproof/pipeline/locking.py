"""The `lock` and `move` steps: every lock is staged and verified, then all move in together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.formats.locks import read_lock
from wheelproof.locks.baseline import platforms_for, read_baseline
from wheelproof.locks.build_lock import BuildSolver, build_scope, require_current_build_lock
from wheelproof.locks.closure import Depth
from wheelproof.locks.locked_builds import LockedBuilds
from wheelproof.locks.move import is_interrupted, move, recover
from wheelproof.locks.other_tools import check_against_project
from wheelproof.locks.regenerate import Batch, NewLock, parse_upgrade_packages, pointing_at_old, regenerate, waves
from wheelproof.locks.solve import LockOptions
from wheelproof.locks.stale import require_current
from wheelproof.locks.verify import verify_on_own_indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.model.text import counted
from wheelproof.pipeline.verifying import note_divergence, record_outages, verify_planned_locks
from wheelproof.project.building import ask_backend
from wheelproof.project.context import Context
from wheelproof.project.layout import BUILD, LockSpec, orphaned_locks
from wheelproof.project.lock_inputs import is_build_lock, needs_backend, unused_overrides
from wheelproof.project.main_lock import has_own_locks, is_unreadable, main_file, targets_of, tool_lock_paths
from wheelproof.project.planning import (
    LockJob,
    beside_build_lock,
    lock_folders,
    plan,
    read_existing,
    require_safe_outputs,
)
from wheelproof.system.files import exclusive, shown
from wheelproof.system.threads import parallel

_LOCKS_PER_WORKER = 4
_LEFT_ALONE = "no wheel was named, and this lock is not for the project's static dependencies alone"


def use_build_lock(context: Context, relocking: LockOptions | None = None) -> LockedBuilds | None:
    """Make the builds that follow use locked tools alone. A run that is about to write the locks gives `relocking`."""
    if not context.settings.lock_build:
        return None

    builds = LockedBuilds(context, relocking)
    context.resolvers.build_lock = builds
    return builds


def lock_options_from(context: Context, *, upgrade: bool, packages: Sequence[str], refresh_hashes: bool) -> LockOptions:
    """Combine a command's arguments with the settings that bear on choosing pins."""
    return LockOptions(
        upgrade=upgrade,
        packages=parse_upgrade_packages(packages),
        refresh_hashes=refresh_hashes,
        pre=context.settings.pre,
        is_ignored=context.collector.is_ignored,
    )


def lock_and_verify(context: Context, wheels: Sequence[LocalPackage], relocking: LockOptions | None) -> None:
    """The lock steps of `run`: write the locks, or with no `relocking` check them. Then verify them."""
    if relocking:
        jobs = write_locks(context, wheels, relocking)
    else:
        jobs = planned_jobs(context, wheels)
        check_locks(context, jobs, quick=False)
    if not relocking or not context.collector.has_stopped:
        verify_planned_locks(context, jobs)


def write_locks(
    context: Context, wheels: Sequence[LocalPackage], lock_options: LockOptions, only: LockSpec | None = None
) -> list[LockJob]:
    """Regenerate the run's locks, and write all of them or none. Returns their jobs."""
    collector = context.collector
    with exclusive(context.settings.root):
        if recover(lock_folders(context.layout, only)):
            collector.notes.append("an earlier run was killed while it moved locks into place, so its move was undone")
        jobs = planned_jobs(context, wheels, only, writing=True)
        require_jobs(context, jobs)
        batch = _stage_all(context, jobs, lock_options, only)
        is_idle = not wheels and not any(job.inputs for job in jobs)
        was_asked_to_change = lock_options.upgrade or lock_options.packages or lock_options.refresh_hashes
        if is_idle and (any(result.findings for result in collector.results) or (jobs and was_asked_to_change)):
            context.step(StepKind.LOCK).mark_incomplete("no lock has its inputs at hand: add one, or pass --wheel")
        if collector.has_stopped:
            context.step(StepKind.MOVE).skip("no lock was changed")
            return jobs
        if not only:
            collector.add(unused_overrides(context.settings, batch.locks.values()))
        _move(context, batch)
    for name in batch.unmatched(lock_options.packages):
        collector.notes.append(f"-P {name} names no pin of any lock")
    return jobs


def _stage_all(context: Context, jobs: Sequence[LockJob], lock_options: LockOptions, only: LockSpec | None) -> Batch:
    for job in jobs:
        if job.inputs:
            job.inputs.require_hashable()
        else:
            record_left_alone(context, job)
    batch = Batch()
    builds = [job for job in jobs if is_build_lock(context.project, job.spec)]
    if not builds:
        _stage_waves(context, jobs, lock_options, batch)
        return batch
    others = beside_build_lock(context.project, jobs, only)
    later = _layered_on_build_lock(jobs)
    _stage_waves(context, [job for job in jobs if job not in builds and job not in later], lock_options, batch)
    if later:
        # These locks and the build lock depend on each other, so a first round finds out which sdists they pin.
        draft = Batch(dict(batch.locks))
        _stage_builds(context, builds, [job for job in others if job not in later], lock_options, draft)
        _stage_waves(context, later, lock_options, draft)
        batch.locks.update(draft.locks)
    _stage_builds(context, builds, others, lock_options, batch)
    _stage_waves(context, later, lock_options, batch)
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
    context: Context, jobs: Sequence[LockJob], others: Sequence[LockJob], lock_options: LockOptions, batch: Batch
) -> None:

    def stage(job: LockJob) -> None:
        baseline = read_baseline(context.project, job)
        with context.step(StepKind.LOCK, shown(job.path), job.targets(baseline.platforms)) as step:
            scope = build_scope(context.project, context.indexes, job, others, batch.locks)
            step.add(scope.inputs.warnings)
            candidate = BuildSolver(context, scope, batch, lock_options).solve()
            _verify_candidate(context, step, candidate, baseline.old)
            batch.add(candidate)

    if not context.collector.has_stopped:
        parallel(stage, jobs, context.jobs)


def _stage_waves(context: Context, jobs: Sequence[LockJob], lock_options: LockOptions, batch: Batch) -> None:
    stage = partial(_stage, context, lock_options, batch)
    for wave in waves(jobs):
        if not context.collector.has_stopped:
            parallel(stage, wave, _LOCKS_PER_WORKER * context.jobs)


def _stage(context: Context, lock_options: LockOptions, batch: Batch, job: LockJob) -> None:
    assert job.inputs
    baseline = read_baseline(context.project, job)
    with context.step(StepKind.LOCK, shown(job.path), job.targets(baseline.platforms)) as step:
        step.add(job.inputs.warnings)
        candidate = regenerate(job, baseline, batch, context, lock_options)
        _verify_candidate(context, step, candidate, baseline.old)
        note_divergence(context, candidate.lock)
        batch.add(candidate)


def _verify_candidate(context: Context, step: Result, candidate: NewLock, old: Lock | None) -> None:
    step.add(candidate.staged.warnings)
    verification = verify_on_own_indexes(context.indexes, candidate.lock, candidate.inputs, candidate.options, Depth())
    step.add(verification.findings)
    record_outages(step, verification.outages)
    step.findings = [pointing_at_old(finding, old) for finding in step.findings]
    step.reason = candidate.staged.how
    context.collector.notes.extend(candidate.staged.notes)


def _move(context: Context, batch: Batch) -> None:
    with context.step(StepKind.MOVE) as step:
        move(batch.texts)
        context.collector.changes += batch.changes
        context.collector.new_locks += batch.first
        step.reason = f"wrote {counted(len(batch.texts), 'lock')}" if batch.texts else None


def ask_backends(context: Context, specs: Sequence[LockSpec], wheels: Sequence[LocalPackage]) -> None:
    """A `build` step for each project that these locks need, and whose dependencies only its backend can tell."""
    built = {}
    for pyproject in needs_backend(context.project, specs, has_wheels=bool(wheels)):
        with context.step(StepKind.BUILD, shown(pyproject)) as step:
            built[pyproject] = ask_backend(context, pyproject)
            step.reason = "its backend told the dependencies"
    context.project = replace(context.project, built=built)


def planned_jobs(
    context: Context, wheels: Sequence[LocalPackage], only: LockSpec | None = None, *, writing: bool = False
) -> list[LockJob]:
    """Plan the run's locks, and record those that the wheel's Requires-Python rules out."""
    planned = plan(context.project, wheels, only, writing=writing)
    require_safe_outputs(context.project, planned.jobs)
    if not only:
        _record_orphans(context)
    for path, reason in planned.excluded.items():
        context.step(StepKind.LOCK, shown(path)).skip(reason)
    for job in planned.jobs:
        if job.inputs:
            context.indexes.remember_logins(job.inputs.requirements)
    return planned.jobs


def _record_orphans(context: Context) -> None:
    for path, finding in orphaned_locks(context.layout).items():
        with context.step(StepKind.LOCK, shown(path)) as step:
            step.add([finding])
            step.skip("its input is gone")


def require_jobs(context: Context, jobs: Sequence[LockJob]) -> None:
    """Raise UsageError for a run that would have nothing to report."""
    if jobs or any(result.step == StepKind.LOCK for result in context.collector.results):
        return
    folder = shown(context.layout.inputs_folder)
    raise UsageError(
        f"there is nothing to lock: add {folder}/NAME.in, name an input, pass --wheel, or run `wheelproof init`"
    )


def record_left_alone(context: Context, job: LockJob) -> None:
    """Record that a lock was skipped, because its inputs are not at hand."""
    context.step(StepKind.LOCK, shown(job.path)).skip(_LEFT_ALONE)


def check_for_staleness(context: Context, wheels: Sequence[LocalPackage], only: LockSpec | None) -> None:
    """Compare with their inputs the locks that `run` would write, and the one that an application runs with."""
    path = None
    if not wheels and not only:
        path = main_file(context.project)
    has_ours = not path or has_own_locks(context.project)
    if has_ours:
        jobs = planned_jobs(context, wheels, only)
        require_jobs(context, jobs)
        check_locks(context, jobs, only, quick=True)
    if path and (not has_ours or path in tool_lock_paths(context.layout.root)):
        check_main_file(context, path)


def check_locks(context: Context, jobs: Sequence[LockJob], only: LockSpec | None = None, *, quick: bool) -> None:
    """Compare each lock with its inputs. A `quick` check is one that no `verify` step follows."""
    if is_interrupted(lock_folders(context.layout, only)):
        with context.step(StepKind.LOCK):
            raise Defect(Rule.STALE.at(None, "a run was killed while it moved locks into place, so they may be mixed"))
    for job in jobs:
        if job.inputs:
            _check_lock(context, job, jobs, only, quick=quick)
        else:
            record_left_alone(context, job)
    if context.settings.overrides and not only:
        locks = filter(None, (read_existing(context.project, job.path) for job in jobs))
        context.collector.add(unused_overrides(context.settings, locks))
    if quick and not any(job.inputs for job in jobs):
        reason = "no lock could be compared with its inputs: pass --wheel"
        context.step(StepKind.LOCK).mark_incomplete(reason)


def _check_lock(context: Context, job: LockJob, jobs: Sequence[LockJob], only: LockSpec | None, *, quick: bool) -> None:
    assert job.inputs
    project = context.project
    lock = read_existing(project, job.path)
    with context.step(StepKind.LOCK, shown(job.path), job.targets(platforms_for(project, job.python, lock))) as step:
        if is_build_lock(project, job.spec):
            others = beside_build_lock(project, jobs, only)
            scope = build_scope(project, context.indexes, job, others, staged={}, trust_cache=quick)
            scope.inputs.require_hashable()
            require_current_build_lock(context, scope, lock, quick=quick)
        else:
            job.inputs.require_hashable()
            require_current(context, job, lock, context.settings.platforms, quick=quick)
        step.reason = "current"


def check_main_file(context: Context, path: Path) -> None:
    """Compare a uv.lock, poetry.lock or pdm.lock with its pyproject.toml. Raises UsageError for any other file."""

    project = context.project
    if path not in tool_lock_paths(project.layout.root):
        name = shown(path)
        raise UsageError(f"{name} has no input to be compared with: check it with `wheelproof verify {name}`")
    lock = read_lock(path, project.reader)
    targets = targets_of(project, lock, max(NEWEST_MINOR, context.host.python.minor))
    with context.step(StepKind.LOCK, shown(path), targets) as step:
        if is_unreadable(lock):
            raise Defect(*lock.problems)
        step.add(check_against_project(context, lock, path, targets))
        step.reason = "current"
