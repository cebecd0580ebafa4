"""The build lock: what gets built, solving for its tools, and whether it is current."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path

from wheelproof.formats.lock_header import BuildRequirements, normalised_requirements, with_record
from wheelproof.formats.locks import read_lock
from wheelproof.formats.locks.vcs import vcs_pins
from wheelproof.index.pool import Index, Indexes
from wheelproof.locks.baseline import Baseline, platforms_for, read_baseline
from wheelproof.locks.merge import marker_for
from wheelproof.locks.regenerate import Batch, NewLock, regenerate
from wheelproof.locks.solve import LockOptions, Solver
from wheelproof.locks.stale import require_current
from wheelproof.locks.trees import Expander, as_requirement, expand_inputs
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.locks import CARRIED, Lock, Option, TargetInputs
from wheelproof.model.origins import FolderOrigin, GitOrigin
from wheelproof.model.pins import Pin, Requirement, Via, parse_requirement
from wheelproof.model.releases import IndexFile, best_file, locked_files
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.project.build_requirements import (
    PROJECT,
    project_name,
    project_requirements,
    record_in,
    requirements_in,
)
from wheelproof.project.building import copy_project, unpacked
from wheelproof.project.context import Context
from wheelproof.project.identity import project_field
from wheelproof.project.inputs import LockInputs
from wheelproof.project.kinds import is_package
from wheelproof.project.layout import LockSpec
from wheelproof.project.lock_inputs import own_build_inputs
from wheelproof.project.main_lock import main_file
from wheelproof.project.planning import LockJob, input_options, read_existing, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.project.workspace import folders_to_build
from wheelproof.resolver.backend import Distribution
from wheelproof.resolver.protocol import ResolverFailed
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.resolver.view import IndexView
from wheelproof.system.files import absolute, relative, shown
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel

_CAPPING_OPERATORS = ("<", "<=", "==", "===", "~=")
_CONFLICT_HINT = "one build lock serves both, so choose another release of either, or one that has a wheel"


@dataclass(frozen=True)
class BuildSource:
    """Something that gets built."""

    subject: str  # as the record names it
    name: str
    platforms: frozenset[Platform]
    sdist: IndexFile | None = field(default=None, compare=False)
    subdirectory: str = ""
    folder: Path | None = None  # of the project, or of one that it requires
    commit: Requirement | None = field(default=None, compare=False)


@dataclass(frozen=True)
class BuildScope:
    """All that one build lock is for, other than the build tools that are sdists themselves."""

    job: LockJob
    inputs: LockInputs  # the user's own, with the option lines of the locks that have sdists
    platforms: list[Platform]
    sources: list[BuildSource]

    @property
    def targets(self) -> list[Target]:
        return self.job.targets(self.platforms)

    def job_for(self, sources: Iterable[BuildSource], record: Mapping[str, BuildRequirements]) -> LockJob:
        """The job whose inputs have the build requirements of these sources too."""
        requirements = list(self.inputs.requirements)
        for source in sources:
            marker = marker_for(sorted(source.platforms), self.platforms)
            for requirement in asked_by(source.name, record[source.subject]):
                requirements.append(_only_where(marker, requirement))
        # A finding quotes only the first few that ask for a package, and those with bounds are the ones at fault.
        requirements.sort(key=_tightest_first)
        return replace(self.job, inputs=replace(self.inputs, requirements=requirements))


def build_scope(
    project: Project,
    indexes: Indexes,
    job: LockJob,
    others: Iterable[LockJob],
    staged: Mapping[Path, Lock],
    *,
    trust_cache: bool = False,
) -> BuildScope:
    """Look for sdists and source trees in the other jobs' locks. Each is taken from `staged`, else from disk."""
    inputs = own_build_inputs(project, job.spec)
    own_platforms = platforms_for(project, job.python, read_existing(project, job.path))
    platforms = set(own_platforms)
    sources: list[BuildSource] = []
    inherited: list[Option] = []
    for other in (*others, *_main_lock_of_another_tool(project, job.python)):
        if other.python != job.python:
            continue
        lock = staged.get(other.path) or read_existing(project, other.path)
        if not lock:
            continue
        stated = input_options(project, other.inputs or LockInputs(), other.python, staged)
        covered = lock.header.platforms or platforms_for(project, other.python, lock)
        if lock.tool:  # its markers name every platform, which adds no target
            covered = own_platforms
        platforms.update(covered)
        index = indexes.pool(lock.options, stated, lock=lock, trust_cache=trust_cache)
        targets = other.targets(covered)
        if found := [*sdists_in(index, lock, targets), *_trees_in(project, other, lock, targets, staged)]:
            sources.extend(found)
            # pip looks for an sdist's build tools where it found the sdist.
            inherited.extend(option for option in stated if option.name in CARRIED)
    inputs = replace(inputs, options=[*inherited, *inputs.options])
    sources.extend(_project_source(project.settings.root, job.python, platforms))
    return BuildScope(job, inputs, sorted(platforms), distinct_sources(sources))


def _main_lock_of_another_tool(project: Project, python: Python) -> Iterator[LockJob]:
    """A job that stands for an application's main lock, if another tool keeps it. Its sdists get built too."""
    if path := main_file(project):
        yield LockJob(LockSpec(path.name), python, path, inputs=None)


def _trees_in(
    project: Project, job: LockJob, lock: Lock, targets: Sequence[Target], staged: Mapping[Path, Lock]
) -> Iterator[BuildSource]:
    """The folders and commits that are built to go with the lock."""
    root = project.settings.root
    trees = {
        target: [as_requirement(pin) for pin in lock.active(target) if isinstance(pin.origin, GitOrigin)]
        for target in targets
    }
    if job.inputs:
        options = input_options(project, job.inputs, job.python, staged)
        expander = Expander(project, options, kept=vcs_pins(lock), frozen=lock)
        expansions = expand_inputs(
            expander, job.inputs, target_inputs_for(project, job.inputs, targets, lock, staged), staged
        )
        trees = {target: [tree.requirement for tree in expansions[target].trees.values()] for target in targets}
    for target, requirements in trees.items():
        for requirement in requirements:
            name, origin, platforms = requirement.name, requirement.origin, frozenset([target.platform])
            if isinstance(origin, GitOrigin):
                yield BuildSource(f"{name} {origin.revision}", name, platforms, commit=requirement)
            elif isinstance(origin, FolderOrigin) and not project.is_virtual(requirement):
                folder = absolute(origin.path, root)
                yield BuildSource(subject_of(root, folder), name, platforms, folder=folder)
    for member in lock.members:  # the folders of another tool's lock
        if member.path and member.path != root and is_package(member.path):
            platforms = frozenset(target.platform for target in targets)
            yield BuildSource(subject_of(root, member.path), member.name, platforms, folder=member.path)


def subject_of(root: Path, folder: Path) -> str:
    """How the record names the project in a folder."""
    if folder == root:
        return PROJECT
    return f"{PROJECT} {project_name(folder) if project_field(folder, 'name') else f'in {relative(folder, root)}'}"


def _project_source(root: Path, python: Python, platforms: Iterable[Platform]) -> Iterator[BuildSource]:
    for folder in folders_to_build(root):
        if is_package(folder) and python.satisfies(project_field(folder, "requires-python")):
            yield BuildSource(subject_of(root, folder), project_name(folder), frozenset(platforms), folder=folder)


def sdists_in(index: Index, lock: Lock, targets: Sequence[Target]) -> list[BuildSource]:
    """The lock's pins that pip would build on any of the targets."""
    pins = [pin for pin in lock.pins if pin.is_exact]
    index = index.for_pins(dict.fromkeys(targets, pins))
    found = parallel(partial(_sdists_of, index, targets), pins, index.client.connections)
    return distinct_sources(source for sources in found for source in sources)


def _sdists_of(index: Index, targets: Sequence[Target], pin: Pin) -> list[BuildSource]:
    files = locked_files(index.release(pin).files, pin)
    sources = []
    for target in targets:
        file = best_file(files, target, index.policy.binary)
        if not file or file.is_wheel or not target.ever_matches(pin.marker):
            continue
        source = BuildSource(str(pin), pin.name, frozenset([target.platform]), file)
        if pin.archive:  # its content can change under one version
            subject = f"{pin.name} sha256:{file.sha256}"
            source = replace(source, subject=subject, subdirectory=pin.archive.subdirectory or "")
        sources.append(source)
    return sources


def distinct_sources(sources: Iterable[BuildSource]) -> list[BuildSource]:
    """Each subject once, with all of its platforms."""
    by_subject: dict[str, BuildSource] = {}
    for source in sources:
        known = by_subject.get(source.subject, source)
        by_subject[source.subject] = replace(known, platforms=known.platforms | source.platforms)
    return [by_subject[subject] for subject in sorted(by_subject)]


def asked_by(name: str, requirements: BuildRequirements) -> Iterator[Requirement]:
    """A package's build requirements, each with the `# via` that says who needs it."""
    for text in requirements.stated:
        yield replace(parse_requirement(text), via=Via(f"{name} (build-system.requires)"))
    for text in requirements.added:
        yield replace(parse_requirement(text), via=Via(f"{name} (build backend)"))


def _only_where(marker: str | None, requirement: Requirement) -> Requirement:
    if not marker:
        return requirement
    if requirement.marker:
        marker = f"({requirement.marker}) and ({marker})"
    return replace(requirement, marker=marker)


def _tightest_first(requirement: Requirement) -> tuple[bool, bool]:
    """Sort key: an upper bound comes first, then any other bound, then none."""
    is_capped = any(clause.operator in _CAPPING_OPERATORS for clause in requirement.specifier)
    return not is_capped, not requirement.specifier


def conflicts(requirements: Iterable[Requirement], targets: Sequence[Target]) -> list[Finding]:
    """One finding for each tool of which two builds need versions that exclude each other."""
    findings: dict[str, Finding] = {}
    for one, other in combinations(filter(_is_bounded_by_a_build, requirements), 2):
        if one.name not in findings and _exclude_each_other(one, other, targets):
            message = f"the build requirements conflict: {one.via} asks for {one}, and {other.via} asks for {other}"
            findings[one.name] = Rule.UNRESOLVABLE.at(None, message, _CONFLICT_HINT, package=one.name)
    return list(findings.values())


def _is_bounded_by_a_build(requirement: Requirement) -> bool:
    if not requirement.via or requirement.via.is_file:
        return False
    return bool(requirement.specifier)


def _exclude_each_other(one: Requirement, other: Requirement, targets: Sequence[Target]) -> bool:
    if one.name != other.name:
        return False
    if not (one.specifier & other.specifier).is_unsatisfiable():
        return False
    return any(target.matches(one.marker) and target.matches(other.marker) for target in targets)


_MAX_ROUNDS = 30
_NO_ANSWER_HINT = "if a tool's version is the cause, bound it in requirements/build.in; name there what else it needs"


@dataclass
class BuildSolver:
    """Solves one build lock, in memory."""

    context: Context
    scope: BuildScope
    batch: Batch
    lock_options: LockOptions
    _record: dict[str, BuildRequirements] = field(default_factory=dict)
    _folders: dict[str, Path] = field(default_factory=dict)
    _answered: set[str] = field(default_factory=set)  # the subjects whose backends have answered in this run

    @property
    def _project(self) -> Project:
        return self.context.project

    @property
    def _indexes(self) -> Indexes:
        return self.context.indexes

    @property
    def _resolvers(self) -> Resolvers:
        return self.context.resolvers

    def solve(self) -> NewLock:
        """Solve until neither a pin nor a backend brings in anything new. Raises Defect if there is no solution."""
        job = self.scope.job
        baseline = replace(read_baseline(self._project, job), platforms=self.scope.platforms)
        self._record = record_in(job.path)
        sources = self.scope.sources
        for _ in range(_MAX_ROUNDS):
            candidate = self._regenerate(sources, baseline)
            tools = sdists_in(self._indexes.pool(candidate.options), candidate.lock, self.scope.targets)
            needed = distinct_sources([*self.scope.sources, *tools])
            if needed != sources:
                sources = needed
                continue
            before = self._added_by_backends(sources)
            warnings = self._ask_backends(sources, candidate)
            if self._added_by_backends(sources) == before:
                return self._finished(candidate, sources, warnings)
        raise Unavailable(f"the build requirements did not settle in {_MAX_ROUNDS} rounds")

    def _added_by_backends(self, sources: Sequence[BuildSource]) -> list[Sequence[str]]:
        return [self._record[source.subject].added for source in sources]

    def _regenerate(self, sources: Sequence[BuildSource], baseline: Baseline) -> NewLock:
        for source in sources:
            self._read_stated(source)
        job = self.scope.job_for(sources, self._record)
        assert job.inputs
        if findings := conflicts(job.inputs.requirements, self.scope.targets):
            raise Defect(*findings)
        return regenerate(job, baseline, self.batch, self.context, self.lock_options)

    def _read_stated(self, source: BuildSource) -> None:
        """Put the source's `build-system.requires` in the record. Only a folder's can change."""
        known = self._record.get(source.subject)
        if source.folder:
            stated = project_requirements(source.folder)
            if not known or known.stated != stated:
                self._record[source.subject] = BuildRequirements(stated)
        elif not known:
            try:
                self._record[source.subject] = BuildRequirements(requirements_in(self._folder(source)))
            except ValueError as error:
                message = f"the pyproject.toml of {source.subject} is invalid: {error}"
                raise Defect(Rule.BUILD_FAILED.at(None, message, package=source.name)) from None

    def _folder(self, source: BuildSource) -> Path:
        """A copy of the source, since a backend writes in the folder that it is asked about."""
        if source.subject not in self._folders:
            if source.sdist:
                folder = unpacked(self.context.runner, self._indexes.store.path(source.sdist)) / source.subdirectory
            elif source.commit and self._project.reader.trees:
                folder = self._project.reader.trees.folder(source.commit)
            else:
                folder = copy_project(source.folder or self._project.settings.root, self.context.runner)
            self._folders[source.subject] = folder
        return self._folders[source.subject]

    def _ask_backends(self, sources: Sequence[BuildSource], candidate: NewLock) -> list[Finding]:
        """Record what each backend adds. Returns a warning for each that gives no answer."""
        warnings = []
        for source in sources:
            known = self._record[source.subject]
            is_settled = not source.folder and known.is_complete and not candidate.staged.changes
            if is_settled or source.subject in self._answered:
                continue
            try:
                added = normalised_requirements(self._ask(source, candidate))
            except (ResolverFailed, ValueError) as failure:
                self._record[source.subject] = replace(known, is_complete=False)
                warnings.append(self._no_answer(source, failure))
                continue
            self._record[source.subject] = replace(known, added=added, is_complete=True)
            self._answered.add(source.subject)
        return warnings

    def _ask(self, source: BuildSource, candidate: NewLock) -> set[str]:
        host = self._project.host
        python = self.scope.job.python
        interpreter = self._resolvers.interpreter(python) or self.context.interpreter(None)
        target = host.target(interpreter.python)
        pins = candidate.lock.active(target)
        if not self._is_locked_for(source, interpreter):
            pins = self._pins_for_host(source, candidate, target)
        view = IndexView(self._indexes.pool(candidate.options), target, locked={pin.name: pin for pin in pins})
        distributions: list[Distribution] = ["wheel"]
        if source.folder:
            distributions.append("sdist")
        backend = self._resolvers.backend(view, self._folder(source), interpreter.executable)
        return backend.added_requirements(distributions)

    def _is_locked_for(self, source: BuildSource, interpreter: Interpreter) -> bool:
        runs_here = any(map(self._project.host.can_run, source.platforms))
        return runs_here and self.scope.job.python.covers(interpreter.python)

    def _pins_for_host(self, source: BuildSource, candidate: NewLock, target: Target) -> list[Pin]:
        """Tools with which to ask a backend here, where the lock is for another platform or Python."""
        solver = Solver(self._indexes.pool(candidate.options), self._resolvers, LockOptions(), candidate.options)
        requirements = asked_by(source.name, self._record[source.subject])
        inputs = TargetInputs(requirements=tuple(requirements))
        try:
            solution = solver.solve(target, inputs, candidate.lock.pins)
        except Defect as defect:
            raise ResolverFailed(defect.findings[0].message) from None
        return list(solution.evidence_by_pin)

    def _no_answer(self, source: BuildSource, failure: Exception) -> Finding:
        message = f"the build backend of {source.subject} could not tell what else it needs:\n{failure}"
        place = Place(shown(self.scope.job.path))
        return Rule.UNVERIFIED.at(place, message, _NO_ANSWER_HINT, package=source.name, severity="warning")

    def _finished(self, candidate: NewLock, sources: Sequence[BuildSource], warnings: list[Finding]) -> NewLock:
        """Add the record to the lock's text."""
        record = {source.subject: self._record[source.subject] for source in sources}
        is_changed = candidate.is_changed or record != record_in(candidate.path)
        text = with_record(candidate.staged.text, record)
        staged = replace(candidate.staged, text=text, warnings=[*candidate.staged.warnings, *warnings])
        if not is_changed:
            return replace(candidate, staged=staged)
        lock = read_lock(candidate.path, self._project.reader, text.encode())
        return replace(candidate, lock=lock, staged=staged, is_changed=True)


def require_current_build_lock(context: Context, scope: BuildScope, lock: Lock | None, *, quick: bool) -> None:
    """As `require_current`. The record stands for what the backends would answer."""
    job = scope.job
    if lock:
        record = record_in(job.path)
        index = context.indexes.pool(lock.options, scope.inputs.options, lock=lock, trust_cache=quick)
        sources = distinct_sources([*scope.sources, *sdists_in(index, lock, scope.targets)])
        findings = list(_stale_subjects(lock, sources, record))
        for source in sources:
            if source.folder and source.subject in record:
                findings += filter(None, [stale_requirements(source.folder, job.path, source.subject)])
        if findings:
            raise Defect(*findings)
        job = scope.job_for(sources, record)
    require_current(context, job, lock, scope.platforms, quick=quick)


def _stale_subjects(
    lock: Lock, sources: Iterable[BuildSource], record: Mapping[str, BuildRequirements]
) -> Iterator[Finding]:
    subjects = {source.subject for source in sources}
    new = sorted(subjects - record.keys())
    gone = sorted(record.keys() - subjects)
    if new:
        yield _stale(lock.path, f"{lock.path} lacks the build requirements of {some(new)}")
    elif gone:
        yield _stale(lock.path, f"{lock.path} has the build requirements of {some(gone)}, which nothing builds now")


def stale_requirements(root: Path, lock: Path, subject: str) -> Finding | None:
    """Why the lock at this path cannot build the project, as far as pyproject.toml tells."""
    path = shown(lock)
    stated = set(project_requirements(root))
    recorded = record_in(lock).get(subject)
    if not lock.exists():
        return _stale(path, f"{path} does not exist")
    if not recorded:
        return _stale(path, f"{path} lacks the build requirements of {subject}")
    gained = sorted(stated.difference(recorded.stated))
    if gained:
        return _stale(path, f"build-system.requires has gained {some(gained)} since {path} was made")
    lost = sorted(set(recorded.stated) - stated)
    if lost:
        return _stale(path, f"build-system.requires has lost {some(lost)} since {path} was made")
    return None


def _stale(path: str, message: str) -> Finding:
    return Rule.STALE.at(Place(path), message)
