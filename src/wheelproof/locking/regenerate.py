"""Regenerating a project's locks: their order, what each starts from, and what each gets."""

import graphlib
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.formats.companion import companion_path, companion_pins, hashed_part
from wheelproof.formats.lockfile import read_lock, write_lock
from wheelproof.locking.baseline import Baseline, options_for, unvouched_lines
from wheelproof.locking.companions import StagedCompanion, stage_companion
from wheelproof.locking.solve import LockOptions, Solver
from wheelproof.locking.staging import Staged, stage
from wheelproof.locking.trees import Expander, expand_inputs
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.locks import Lock, Option
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.pins import Pin, Requirement, parse_requirement
from wheelproof.model.report import Change
from wheelproof.model.targets import Target
from wheelproof.project.building import Builder
from wheelproof.project.layers import input_options
from wheelproof.project.planning import LockJob, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.system.files import shown


@dataclass(frozen=True)
class Candidate:
    """A regenerated lock that is yet to be verified."""

    path: Path
    lock: Lock  # without the companion's pins
    staged: Staged
    inputs: Mapping[Target, TargetInputs]
    options: tuple[Option, ...]
    is_changed: bool
    companion: StagedCompanion


@dataclass
class Batch:
    """The locks of one run, which are moved into place together."""

    locks: dict[Path, Lock] = field(default_factory=dict)  # changed or not
    texts: dict[Path, bytes | None] = field(default_factory=dict)  # of those that changed
    changes: list[Change] = field(default_factory=list)

    def add(self, candidate: Candidate) -> None:
        lock = candidate.lock
        self.locks[candidate.path] = replace(lock, pins=(*lock.pins, *candidate.companion.pins))
        self.texts.update(candidate.companion.texts)
        self.changes.extend(candidate.companion.changes)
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
    for problem in old.unreadable_lines:
        problems.append(replace(problem, hint=f"{problem.hint}; or start afresh with --upgrade"))
    if problems:
        raise Defect(*problems)


def regenerate(
    job: LockJob, baseline: Baseline, batch: Batch, builder: Builder, lock_options: LockOptions
) -> Candidate:
    """Solve one lock in memory. Those that it builds on are taken from the batch."""
    assert job.inputs
    project = builder.project
    old = baseline.old
    own = None if baseline.predecessor else old
    if own:
        _require_no_trees(own, job.path, [pin for pin in own.source_trees if pin.place and pin.place.file == own.path])
    if old and not lock_options.upgrade:
        require_readable(old)
    options = options_for(project, builder.indexes, old, input_options(project, job.inputs, job.python, batch.locks))
    given = target_inputs_for(project, job.inputs, job.targets(baseline.platforms), old, batch.locks)
    frozen = old if lock_options.is_frozen else None
    expander = Expander(project, options, kept=_kept_commits(old, lock_options), frozen=frozen)
    expansions = expand_inputs(expander, job.inputs, given, batch.locks)
    if own and not own.header.is_ours:
        trees = {name for expansion in expansions.values() for name in expansion.trees}
        _require_no_trees(own, job.path, [pin for pin in own.pins if pin.name in trees])
    index = builder.indexes.pool(options, lock=old, trust_cache=lock_options.trusts_cache)
    solver = Solver(index, builder.engines, lock_options, options, old and hashed_part(old))
    header = replace(job.inputs.header, python=job.python, platforms=tuple(baseline.platforms))
    try:
        staged = stage(solver, expansions, header, job.path, project.settings.root)
    except Defect as defect:
        lines = unvouched_lines(own, options) if own else []
        raise Defect(*map(_unvouched, lines), *defect.findings) from None
    notes = [] if lock_options.upgrade else list(baseline.notes())
    if staged.git_pins and not (old and old.header.companion):
        notes.append(f"git requirements have a file of their own, so install with {_install_commands(job.path)}")
    unchanged = _unchanged_lock(baseline, staged.text)
    return Candidate(
        path=job.path,
        lock=unchanged or _read_staged(project, job.path, staged.text),
        staged=replace(staged, notes=[*notes, *staged.notes]),
        inputs={target: expansion.inputs for target, expansion in expansions.items()},
        options=options,
        is_changed=unchanged is None,
        companion=stage_companion(job.path, old, staged.git_pins),
    )


def _require_no_trees(old: Lock, path: Path, pins: Iterable[Pin]) -> None:
    """Raise Defect for pins that would leave the lock. Whatever installs it would then succeed without them."""
    findings = []
    for pin in pins:
        folder = pin.origin.written if isinstance(pin.origin, FolderOrigin) else None
        message = (
            f"{pin.name or folder or 'this line'} comes from a folder or a repository, which pip refuses in a file "
            f"with hashes, so installing {old.path} would no longer install it"
        )
        hint = (
            f"move this line to the input, or delete it if the input has it, and lock again; "
            f"then install with {_install_commands(path, folder)}"
        )
        findings.append(Rule.LOCK_INVALID.at(pin.place, message, hint, package=pin.name or None))
    if findings:
        raise Defect(*findings)


def _install_commands(path: Path, folder: str | None = None) -> str:
    rest = [folder] if folder else ["-r", shown(companion_path(path))]
    return (
        f"`pip install --require-hashes -r {shlex.quote(shown(path))}` and `pip install --no-deps {shlex.join(rest)}`"
    )


def _unvouched(line: Option) -> Finding:
    message = f"no input has this {line.name} line, so the lock was made without it"
    return Rule.STALE.at(line.place, message, "move the line to the input if the pins need it, and lock again")


def _kept_commits(old: Lock | None, lock_options: LockOptions) -> list[Pin]:
    if lock_options.upgrade:
        return []
    return [pin for pin in companion_pins(old) if not lock_options.names(pin.name)]


def _read_staged(project: Project, path: Path, text: str) -> Lock:
    """Read a lock that is not on disk yet, without the companion that is."""
    reader = replace(project.reader, load=lambda _: b"")
    return read_lock(path, reader, text.encode())


def _unchanged_lock(baseline: Baseline, text: str) -> Lock | None:
    """The lock on disk, if it already says what this text does."""
    old = baseline.old
    if not old or baseline.predecessor or old.problems:
        return None
    old = hashed_part(old)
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
