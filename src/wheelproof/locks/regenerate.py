"""Making a project's locks in memory: their order, what each gets, and the reason for each change."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.formats.locks.requirements import write_lock
from wheelproof.formats.locks.vcs import hashed_part, vcs_lock_path, vcs_pins
from wheelproof.index.sources import is_default_index
from wheelproof.locks.baseline import Baseline, options_for, unvouched_lines
from wheelproof.locks.diff import pin_differences
from wheelproof.locks.merge import Solutions, merged_pins, solve_platforms
from wheelproof.locks.solve import LockOptions, Solution, Solver
from wheelproof.locks.trees import Expander, Expansion, StagedVcsLock, expand_inputs, merged_git_pins, stage_vcs_lock
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect, Finding, Fix
from wheelproof.model.locks import CARRIED, Header, Lock, Option, TargetInputs
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin
from wheelproof.model.pins import Pin, Requirement, Via, parse_requirement
from wheelproof.model.releases import best_file
from wheelproof.model.report import Change
from wheelproof.model.sources import VIA_SOURCES
from wheelproof.model.targets import Target
from wheelproof.model.text import command_line, some, without_login
from wheelproof.project.context import Context
from wheelproof.project.planning import LockJob, input_options, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.system.files import relative, shown, url_path
from wheelproof.system.secrets import secrets_in


@dataclass(frozen=True)
class Staged:
    text: str
    changes: list[Change]
    warnings: list[Finding]
    notes: list[str]
    how: str  # which resolver did what
    git_pins: list[Pin]  # for the VCS lock


def stage(solver: Solver, expansions: Mapping[Target, Expansion], header: Header, path: Path, root: Path) -> Staged:
    """Make the text of the lock at `path`, and write nothing. Raises Defect if a target has no solution."""
    inputs = {target: expansion.inputs for target, expansion in expansions.items()}
    solutions = solve_platforms(solver, inputs)
    closures = {target: solution.closure for target, solution in solutions.items()}
    git_pins = merged_git_pins(expansions, closures)
    if git_pins:
        header = replace(header, companion=vcs_lock_path(path).name)
    pins = list(merged_pins(solutions))
    if header.keeps_extras:
        pins = [_with_extras(pin, solutions) for pin in pins]
    lock = Lock(
        path=shown(path),
        pins=tuple(_portable_pin(pin, root) for pin in pins),
        options=_carried_options([*solver.options, *_source_lines(solver.options, solutions)], path, root),
        header=header,
    )
    text = write_lock(lock)
    changes = [explained(change, lock, solver.lock_options, solutions) for change in _changes(solver.old, lock)]
    changes += _dropped_lines(solver.old, lock)
    warnings: list[Finding] = []
    notes: list[str] = []
    for solution in solutions.values():
        warnings.extend(solution.warnings)
        notes.extend(held_back(solution, solver))
    return Staged(text, changes, warnings, notes, how=_who_resolved(solutions), git_pins=git_pins)


def _changes(old: Lock | None, new: Lock) -> list[Change]:
    """Of another tool's lock, only the pins that had to move count. The rest are new to ours, or not meant for it."""
    pins = old.pins if old else ()
    if old and old.is_borrowed:
        releases = {(pin.name, pin.version) for pin in new.pins}
        moved = {pin.name for pin in new.pins} - {pin.name for pin in pins if (pin.name, pin.version) in releases}
        pins = tuple(pin for pin in pins if pin.name in moved)
    return [replace(change, files=(new.path,)) for change in pin_differences(Lock(new.path, pins), new)]


def _dropped_lines(old: Lock | None, new: Lock) -> list[Change]:
    """The index lines that someone had put in the lock itself."""
    lines = unvouched_lines(old, new.options) if old else []
    return [
        Change(line.name, line.written or "on", None, "no input has this line", files=(new.path,)) for line in lines
    ]


def _with_extras(pin: Pin, solutions: Solutions) -> Pin:
    """Name the extras that are asked of the package on every target that uses it, for a pip older than 23.3.

    pip would look for the dependencies of an extra on a target that does not need it, and find no pins.
    """
    if pin.archive and pin.archive.url.startswith("file:"):
        return pin
    asked = []
    for target, solution in solutions.items():
        if target.matches(pin.marker) and pin.name in solution.closure.reached:
            asked.append(solution.closure.reached[pin.name])
    if not asked:
        return pin
    everywhere = set.intersection(*asked)
    everywhere.discard("")  # it stands for the package itself
    return replace(pin, extras=frozenset(everywhere))


def _who_resolved(solutions: Solutions) -> str:
    resolvers = sorted({resolver for solution in solutions.values() for resolver in solution.resolvers})
    return f"resolved with {' and '.join(resolvers)}" if resolvers else "the pins still hold"


def _source_lines(options: Iterable[Option], solutions: Solutions) -> list[Option]:
    """A line for each pin's own index that the lock would not name otherwise, so that pip finds the pin."""
    named = {option.identity[1] for option in options}
    lines = {}
    for solution in solutions.values():
        for name in solution.pins:
            for option in (source.origin for source in solution.view.index.stated_sources(name)):
                if isinstance(option, Option) and not is_default_index(option) and option.identity[1] not in named:
                    lines[option.identity[1]] = replace(option, name=option.name.replace("--index", "--extra-index"))
    return [lines[address] for address in sorted(lines)]


def _carried_options(options: Iterable[Option], lock: Path, root: Path) -> tuple[Option, ...]:
    """The option lines that the lock repeats, each once."""
    carried = {}
    for option in options:
        if option.name in CARRIED:
            carried[option.identity] = _portable_option(option, lock, root)
    return tuple(carried.values())


def _portable_option(option: Option, lock: Path, root: Path) -> Option:
    is_folder = not option.value.startswith(("http", "file:")) and (
        option.name == "--find-links" or VIA_SOURCES in option.via
    )
    if is_folder and not _has_variable(option.written):
        # pip looks for links beside the lock first, and for an index only from where it runs.
        written = relative(Path(option.value), lock.parent if option.name == "--find-links" else root)
    else:
        written = _without_secrets(option.written)
    return replace(option, written=written)


def _portable_pin(pin: Pin, root: Path) -> Pin:
    """Spell an archive's location with no secret, and no path of this machine."""
    if not pin.archive:
        return pin
    url = pin.archive.url
    written = _without_secrets(pin.archive.written)
    if url.startswith("file:") and not _has_variable(written):
        written = relative(url_path(url), root)
        if not written.startswith("../"):
            written = f"./{written}"
        if subdirectory := pin.archive.subdirectory:
            written = f"file:{written}#subdirectory={subdirectory}"
    return replace(pin, origin=ArchiveOrigin(url, written))


def _has_variable(written: str) -> bool:
    return "${" in written


def _without_secrets(written: str) -> str:
    """Drop a login or token that is spelled out, for the installer's own settings to supply. Variables stay."""
    if not secrets_in(written):
        return written
    address, mark, fragment = without_login(written).partition("#")
    address, _, query = address.partition("?")
    kept = [parameter for parameter in query.split("&") if parameter and not secrets_in(f"?{parameter}")]
    if kept:
        address += "?" + "&".join(kept)
    return address + mark + fragment


@dataclass(frozen=True)
class NewLock:
    """A regenerated lock that is yet to be verified."""

    path: Path
    lock: Lock  # without the VCS lock's pins
    staged: Staged
    inputs: Mapping[Target, TargetInputs]
    options: tuple[Option, ...]
    is_changed: bool
    is_first: bool  # it takes the place of no other
    vcs_lock: StagedVcsLock


@dataclass
class Batch:
    """The locks of one run, which are moved into place together."""

    locks: dict[Path, Lock] = field(default_factory=dict)  # changed or not
    texts: dict[Path, bytes | None] = field(default_factory=dict)  # of those that changed
    changes: list[Change] = field(default_factory=list)
    first: list[str] = field(default_factory=list)  # the locks that are new

    def add(self, candidate: NewLock) -> None:
        lock = candidate.lock
        self.locks[candidate.path] = replace(lock, pins=(*lock.pins, *candidate.vcs_lock.pins))
        self.texts.update(candidate.vcs_lock.texts)
        self.changes.extend(candidate.vcs_lock.changes)
        if candidate.is_changed:
            self.texts[candidate.path] = candidate.staged.text.encode()
            self.changes.extend(candidate.staged.changes)
            self.first += [candidate.lock.path] * candidate.is_first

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
        problems.append(problem.with_fix(Fix(f"{problem.hint}; or start afresh with --upgrade")))
    if problems:
        raise Defect(*problems)


def regenerate(job: LockJob, baseline: Baseline, batch: Batch, context: Context, lock_options: LockOptions) -> NewLock:
    """Solve one lock in memory. Those that it builds on are taken from the batch."""
    assert job.inputs
    project = context.project
    old = baseline.old
    own = None if baseline.predecessor else old
    if own:
        _require_no_trees(own, job.path, [pin for pin in own.source_trees if pin.place and pin.place.file == own.path])
    if old and not lock_options.upgrade:
        require_readable(old)
    options = options_for(project, context.indexes, old, input_options(project, job.inputs, job.python, batch.locks))
    given = target_inputs_for(project, job.inputs, job.targets(baseline.platforms), old, batch.locks)
    frozen = old if lock_options.is_frozen else None
    expander = Expander(project, options, kept=_kept_commits(old, lock_options), frozen=frozen)
    expansions = expand_inputs(expander, job.inputs, given, batch.locks)
    if own and not own.header.is_ours:
        trees = {name for expansion in expansions.values() for name in expansion.trees}
        _require_no_trees(own, job.path, [pin for pin in own.pins if pin.name in trees])
    index = context.indexes.pool(options, lock=old, trust_cache=lock_options.trusts_cache)
    solver = Solver(index, context.resolvers, lock_options, options, old and hashed_part(old))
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
    return NewLock(
        path=job.path,
        lock=unchanged or _read_staged(project, job.path, staged.text),
        staged=replace(staged, notes=[*notes, *staged.notes]),
        inputs={target: expansion.inputs for target, expansion in expansions.items()},
        options=options,
        is_changed=unchanged is None,
        is_first=not old or old.is_borrowed,
        vcs_lock=stage_vcs_lock(job.path, old, staged.git_pins),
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
    rest = command_line([folder] if folder else ["-r", shown(vcs_lock_path(path))])
    return f"`pip install --require-hashes -r {command_line([shown(path)])}` and `pip install --no-deps {rest}`"


def _unvouched(line: Option) -> Finding:
    message = f"no input has this {line.name} line, so the lock was made without it"
    return Rule.STALE.at(line.place, message, "move the line to the input if the pins need it, and lock again")


def _kept_commits(old: Lock | None, lock_options: LockOptions) -> list[Pin]:
    if lock_options.upgrade:
        return []
    return [pin for pin in vcs_pins(old) if not lock_options.names(pin.name)]


def _read_staged(project: Project, path: Path, text: str) -> Lock:
    """Read a lock that is not on disk yet, without the VCS lock that is."""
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


def explained(change: Change, lock: Lock, lock_options: LockOptions, solutions: Solutions) -> Change:
    """Give the change its reason. `lock` is the new lock."""
    if change.new is None:
        reason = _why_removed(change.package, lock)
    elif change.old is None:
        reason = _why_added(change.package, lock)
    elif change.old != change.new or change.hashes_added or change.hashes_removed:
        reason = _why_changed(change, lock_options, solutions)
    else:
        return change  # only its marker differs, which it says already
    return replace(change, reason=reason)


def _why_removed(name: str, lock: Lock) -> str:
    if any(pin.name == name for pin in lock.pins):
        return "another version serves its platforms"
    return "nothing asks for it any more"


def _why_added(name: str, lock: Lock) -> str:
    askers: set[Via] = set()
    for pin in lock.pins:
        if pin.name == name:
            askers.update(via for via in pin.via if not via.is_constraint)
    names = [asker.name for asker in sorted(askers)]
    return f"needed by {some(names)}"


def _why_changed(change: Change, lock_options: LockOptions, solutions: Solutions) -> str:
    if lock_options.names(change.package):
        return f"-P {change.package}"
    if lock_options.upgrade:
        return "--upgrade"
    if change.old != change.new:
        return _why_moved(change.package, solutions)
    if lock_options.refresh_hashes:
        return "--refresh-hashes"
    return "the lock had no hash for a file that installs"


def _why_moved(name: str, solutions: Solutions) -> str:
    parents: set[str] = set()
    for solution in solutions.values():
        if reason := solution.reasons.get(name):
            return reason
        edges = solution.closure.edges.get(name, ())
        parents.update(str(edge.parent) for edge in edges if edge.parent)
    askers = some(sorted(parents)) or "the inputs"
    return f"it no longer fits what {askers} need"


def held_back(solution: Solution, solver: Solver) -> Iterator[str]:
    """Note where plain pip-compile on this machine would have chosen a newer version than the target allows."""
    target = solution.view.target
    host = solver.resolvers.host
    if not solution.resolvers or not host.can_run(target.platform) or solver.lock_options.lowest:
        return
    here = host.target(target.python)
    if interpreter := solver.resolvers.interpreter(target.python):
        here = host.target(interpreter.python)
    kept = solver.kept(target)
    for pin in solution.evidence_by_pin:
        if pin.name in kept and kept[pin.name].version == pin.version:
            continue
        if note := _newer_version_note(pin, solution, here):
            yield note


def _newer_version_note(pin: Pin, solution: Solution, here: Target) -> str | None:
    if pin.archive or not pin.version:
        return None
    view = solution.view
    for version in view.index.project(pin.name).versions:
        if version <= pin.version:
            break
        if version.is_prerelease:
            continue
        if not all(edge.requirement.allows(version) for edge in solution.closure.edges[pin.name]):
            continue
        file = best_file(view.files(pin.name, version), here, view.policy.binary)
        if file is None or file.yanked is not None:
            continue
        if hidden := view.hidden(pin.name, version):
            return f"{pin.name} {version} was not chosen for {view.target}: {hidden.explanation}"
    return None
