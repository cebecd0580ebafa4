"""The `lock` and `move` steps: stage and verify every lock, then move them in together."""

import graphlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.commands.verifying import LEFT_ALONE, lock_folders, planned_jobs, require_jobs, verify_into
from wheelproof.formats.lockfile import read_lock, write_lock
from wheelproof.locking.move import move, recover
from wheelproof.locking.solve import LockOptions, Solver
from wheelproof.locking.staging import stage
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.pins import CARRIED, LocalPackage, Lock, Option
from wheelproof.model.report import Change
from wheelproof.model.targets import ALIASES, Platform, Target
from wheelproof.model.text import counted
from wheelproof.project.inputs import LockInputs
from wheelproof.project.layout import LockSpec, is_compiled
from wheelproof.project.planning import LockJob, target_inputs_for
from wheelproof.report.collector import OpenStep
from wheelproof.system.exclusive import exclusive
from wheelproof.system.files import shown
from wheelproof.system.threads import parallel


@dataclass
class _Staging:
    locks: dict[Path, Lock] = field(default_factory=dict)  # every lock that verified, changed or not
    texts: dict[Path, bytes] = field(default_factory=dict)  # of those that changed
    changes: list[Change] = field(default_factory=list)


def regenerate(
    session: Session, wheels: Sequence[LocalPackage], only: LockSpec | None, lock_options: LockOptions
) -> list[LockJob]:
    collector, staging = session.collector, _Staging()
    with exclusive(session.settings.root):
        if recover(lock_folders(session, only)):
            collector.notes.append("an earlier run was killed while it moved locks into place, so its move was undone")
        jobs = require_jobs(session, planned_jobs(session, wheels, only, writing=True))
        for job in jobs:
            if job.sources:
                job.sources.require_hashable()
            else:
                collector.record("lock", "skipped", LEFT_ALONE, shown(job.path))
        for wave in _waves([job for job in jobs if job.sources]):
            if not collector.has_stopped:
                parallel(lambda job: _stage(session, job, lock_options, staging), wave, 4 * session.jobs)
        if collector.has_stopped:
            collector.record("move", "skipped", "no lock was changed")
            return jobs
        with session.step("move") as step:
            move(staging.texts)
            collector.changes += staging.changes
            step.reason = f"wrote {counted(len(staging.texts), 'lock')}" if staging.texts else "nothing to write"
    pinned = {pin.name for lock in staging.locks.values() for pin in lock.pins} | {c.package for c in staging.changes}
    collector.notes += (
        f"-P {requirement.name} names no pin of any lock"
        for requirement in lock_options.packages
        if requirement.name not in pinned
    )
    return jobs


def _waves(jobs: list[LockJob]) -> Iterator[list[LockJob]]:
    """Groups that can run side by side. A lock waits for those that it builds on."""
    order = graphlib.TopologicalSorter({job.spec.name: job.sources.layers for job in jobs if job.sources})
    try:
        order.prepare()
    except graphlib.CycleError as error:
        raise UsageError(f"the locks constrain each other in a cycle: {' -> '.join(error.args[1])}") from None
    while names := order.get_ready():
        yield [job for job in jobs if job.spec.name in names]
        order.done(*names)


def _stage(session: Session, job: LockJob, lock_options: LockOptions, staging: _Staging) -> None:
    assert job.sources
    on_disk = read_lock(job.path, session.project.reader) if job.path.exists() else None
    old = on_disk or _predecessor(session, job)
    platforms = _platforms(session, job, old)
    targets = job.targets(platforms)
    with session.step("lock", shown(job.path), targets) as step:
        step.add(job.sources.warnings)
        _require_readable(old, lock_options)
        options = _options(session, job.sources, old)
        inputs = target_inputs_for(session.project, job.sources, targets, old, staging.locks)
        solver = Solver(session.indexes.pool(options), session.engines, lock_options, options, old)
        header = replace(job.sources.header, python=job.python, platforms=tuple(platforms))
        staged = stage(solver, inputs, header, job.path, session.settings.root)
        is_same = on_disk and not on_disk.problems and write_lock(on_disk) == staged.text
        lock = on_disk if on_disk and is_same else read_lock(job.path, session.project.reader, staged.text.encode())
        step.add(staged.warnings)
        verify_into(session, step, lock, inputs, options)
        _point_at_old(step, old)
        step.reason = staged.how
        session.collector.notes += staged.notes
        staging.locks[job.path] = lock
        if not is_same:
            staging.texts[job.path] = staged.text.encode()
            staging.changes += staged.changes


def _predecessor(session: Session, job: LockJob) -> Lock | None:
    """pip-compile's lock beside the input lends its pins to our first one."""
    path = session.layout.predecessor(job.spec)
    if not path or not is_compiled(path) or session.layout.existing(job.spec):
        return None
    session.collector.notes.append(f"the pins of {shown(path)} were taken over; that file itself was left alone")
    return read_lock(path, session.project.reader)


def _platforms(session: Session, job: LockJob, old: Lock | None) -> list[Platform]:
    """Flags add to what a lock covers. Only the settings take a platform out."""
    settings = session.settings
    covered = settings.platforms or (old.header.platforms if old else ())
    platforms = {*covered, *settings.chosen_platforms} or set(session.project.platforms(session.project.headers()))
    if old and not covered:  # another tool's lock records no platforms, but its markers show that it serves others
        for platform in map(Platform.parse, ALIASES):
            served = {pin for target in job.targets(list(platforms)) for pin in old.active(target)}
            platforms |= {platform} if set(old.active(Target(job.python, platform))) - served else set()
    return sorted(platforms)


def _require_readable(old: Lock | None, lock_options: LockOptions) -> None:
    """Rewriting a lock that was only half understood would move pins unasked."""
    problems = [problem for problem in (old.problems if old else ()) if problem.code == Rule.LOCK_INVALID.code]
    if problems and not lock_options.upgrade:
        raise Defect(*(replace(p, hint=f"{p.hint}; or start afresh with --upgrade") for p in problems))


def _options(session: Session, sources: LockInputs, old: Lock | None) -> tuple[Option, ...]:
    """The inputs' lines, the old lock's own, and the flags'. A line that only repeats this machine's settings goes."""
    given = {option.identity for option in sources.options}
    own = [option for option in (old.options if old else ()) if option.name in CARRIED and not option.via]
    own = [option for option in own if option.identity not in given and not session.indexes.choice.has(option)]
    return (*own, *sources.options, *session.project.binary_options())


def _point_at_old(step: OpenStep, old: Lock | None) -> None:
    """A lock with an error is never written, so its lines would lead nowhere."""
    places = {pin.name: pin.place for pin in (old.pins if old else ())}

    def moved(finding: Finding) -> Finding:
        place = places.get(finding.package or "")
        return replace(finding, file=place.file, line=place.line) if place else replace(finding, line=None)

    step.findings[:] = [moved(finding) if finding.severity == "error" else finding for finding in step.findings]
