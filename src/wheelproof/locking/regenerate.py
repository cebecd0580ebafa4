"""Regenerating a project's locks: their order, what each starts from, and what each gets."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.engines.selection import Engines
from wheelproof.formats.lockfile import read_lock, write_lock
from wheelproof.index.indexes import Indexes
from wheelproof.locking.baseline import Baseline, options_for
from wheelproof.locking.solve import LockOptions, Solver
from wheelproof.locking.staging import Staged, stage
from wheelproof.locking.unreadable import unreadable_lines
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Lock, Option, Requirement, TargetInputs, parse_requirement
from wheelproof.model.report import Change
from wheelproof.model.targets import Target
from wheelproof.project.layers import input_options
from wheelproof.project.planning import LockJob, target_inputs_for
from wheelproof.project.project import Project


@dataclass(frozen=True)
class Candidate:
    """A regenerated lock that is yet to be verified."""

    path: Path
    lock: Lock
    staged: Staged
    inputs: Mapping[Target, TargetInputs]
    options: tuple[Option, ...]
    is_changed: bool


@dataclass
class Batch:
    """The locks of one run, which are moved into place together."""

    locks: dict[Path, Lock] = field(default_factory=dict)  # changed or not
    texts: dict[Path, bytes] = field(default_factory=dict)  # of those that changed
    changes: list[Change] = field(default_factory=list)

    def add(self, candidate: Candidate) -> None:
        self.locks[candidate.path] = candidate.lock
        if candidate.is_changed:
            self.texts[candidate.path] = candidate.staged.text.encode()
            self.changes.extend(candidate.staged.changes)

    def unmatched(self, packages: Iterable[Requirement]) -> list[str]:
        """The names among these packages that no lock pins, or pinned before this run."""
        pinned = {change.package for change in self.changes}
        for lock in self.locks.values():
            pinned.update(pin.name for pin in lock.pins)
        return [package.name for package in packages if package.name not in pinned]


def parse_upgrade_packages(words: Iterable[str]) -> tuple[Requirement, ...]:
    """The arguments of -P, as requirements."""
    try:
        return tuple(map(parse_requirement, words))
    except ValueError as error:
        raise UsageError(f"-P takes NAME or NAME==VERSION: {error}") from None


def waves(jobs: Sequence[LockJob]) -> Iterator[list[LockJob]]:
    """Groups of jobs that can run side by side. A lock waits for those that it builds on."""
    builds_on = {job.spec.name: job.inputs.layers for job in jobs if job.inputs}
    order = graphlib.TopologicalSorter(builds_on)
    try:
        order.prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UsageError(f"the locks constrain each other in a cycle: {cycle}") from None
    while names := order.get_ready():
        yield [job for job in jobs if job.inputs and job.spec.name in names]
        order.done(*names)


def require_readable(old: Lock) -> None:
    """Raise Defect for a lock that was only half understood, since rewriting it would move pins unasked."""
    problems = []
    for problem in unreadable_lines(old):
        problems.append(replace(problem, hint=f"{problem.hint}; or start afresh with --upgrade"))
    if problems:
        raise Defect(*problems)


def regenerate(
    job: LockJob,
    baseline: Baseline,
    batch: Batch,
    *,
    project: Project,
    indexes: Indexes,
    engines: Engines,
    lock_options: LockOptions,
) -> Candidate:
    """Solve one lock in memory. Those that it builds on are taken from the batch."""
    assert job.inputs
    old = baseline.old
    if old and not lock_options.upgrade:
        require_readable(old)
    options = options_for(project, indexes, old, input_options(project, job.inputs, job.python, batch.locks))
    targets = job.targets(baseline.platforms)
    inputs = target_inputs_for(project, job.inputs, targets, old, batch.locks)
    solver = Solver(indexes.pool(options), engines, lock_options, options, old)
    header = replace(job.inputs.header, python=job.python, platforms=tuple(baseline.platforms))
    staged = stage(solver, inputs, header, job.path, project.settings.root)
    unchanged = _unchanged_lock(baseline, staged.text)
    return Candidate(
        path=job.path,
        lock=unchanged or read_lock(job.path, project.reader, staged.text.encode()),
        staged=staged,
        inputs=inputs,
        options=options,
        is_changed=unchanged is None,
    )


def _unchanged_lock(baseline: Baseline, text: str) -> Lock | None:
    """The lock on disk, if it already says what this text does."""
    old = baseline.old
    if not old or baseline.predecessor or old.problems:
        return None
    if write_lock(old) != text:
        return None
    return old


def pointing_at_old(finding: Finding, old: Lock | None) -> Finding:
    """Move an error to its pin in the old lock. A lock with an error is never written, so its lines lead nowhere."""
    if finding.severity != "error":
        return finding
    place = None
    if old and finding.package:
        places = {pin.name: pin.place for pin in old.pins}
        place = places.get(finding.package)
    if not place:
        return replace(finding, line=None)
    return replace(finding, file=place.file, line=place.line)
