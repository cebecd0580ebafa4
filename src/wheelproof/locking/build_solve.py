"""Regenerating a build lock. Its inputs grow as it is solved: a backend must be installed before it can be asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.engines.engine import EngineFailed
from wheelproof.engines.hooks import Distribution
from wheelproof.engines.selection import Engines
from wheelproof.engines.view import IndexView
from wheelproof.formats.build_record import BuildRequirements, normalised, with_record
from wheelproof.formats.lockfile import read_lock
from wheelproof.index.indexes import Indexes
from wheelproof.locking.baseline import Baseline, read_baseline
from wheelproof.locking.build_sources import BuildScope, BuildSource, asked_by, conflicts, merged, sdists_in
from wheelproof.locking.regenerate import Batch, Candidate, regenerate
from wheelproof.locking.solve import LockOptions, Solver
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Target
from wheelproof.project.build_system import project_requirements, record_in, requirements_in
from wheelproof.project.building import Builder, unpacked
from wheelproof.project.checkout import copy_project
from wheelproof.project.project import Project
from wheelproof.system.files import shown
from wheelproof.system.interpreters import Interpreter

_MAX_ROUNDS = 30
_NO_ANSWER_HINT = "if a tool's version is the cause, bound it in requirements/build.in; name there what else it needs"


@dataclass
class BuildSolver:
    """Solves one build lock, in memory."""

    builder: Builder
    scope: BuildScope
    batch: Batch
    lock_options: LockOptions
    _record: dict[str, BuildRequirements] = field(default_factory=dict)
    _folders: dict[str, Path] = field(default_factory=dict)
    _answered: set[str] = field(default_factory=set)  # the subjects whose backends have answered in this run

    @property
    def _project(self) -> Project:
        return self.builder.project

    @property
    def _indexes(self) -> Indexes:
        return self.builder.indexes

    @property
    def _engines(self) -> Engines:
        return self.builder.engines

    def solve(self) -> Candidate:
        """Solve until neither a pin nor a backend brings in anything new. Raises Defect if there is no solution."""
        job = self.scope.job
        baseline = replace(read_baseline(self._project, job), platforms=self.scope.platforms)
        self._record = record_in(job.path)
        sources = self.scope.sources
        for _ in range(_MAX_ROUNDS):
            candidate = self._regenerate(sources, baseline)
            tools = sdists_in(self._indexes.pool(candidate.options), candidate.lock, self.scope.targets)
            needed = merged([*self.scope.sources, *tools])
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

    def _regenerate(self, sources: Sequence[BuildSource], baseline: Baseline) -> Candidate:
        for source in sources:
            self._read_stated(source)
        job = self.scope.job_for(sources, self._record)
        assert job.inputs
        if findings := conflicts(job.inputs.requirements, self.scope.targets):
            raise Defect(*findings)
        return regenerate(job, baseline, self.batch, self.builder, self.lock_options)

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
                folder = unpacked(self.builder.runner, self._indexes.store.path(source.sdist)) / source.subdirectory
            elif source.commit and self._project.reader.trees:
                folder = self._project.reader.trees.folder(source.commit)
            else:
                folder = copy_project(source.folder or self._project.settings.root, self.builder.runner)
            self._folders[source.subject] = folder
        return self._folders[source.subject]

    def _ask_backends(self, sources: Sequence[BuildSource], candidate: Candidate) -> list[Finding]:
        """Record what each backend adds. Returns a warning for each that gives no answer."""
        warnings = []
        for source in sources:
            known = self._record[source.subject]
            is_settled = not source.folder and known.is_complete and not candidate.staged.changes
            if is_settled or source.subject in self._answered:
                continue
            try:
                added = normalised(self._ask(source, candidate))
            except (EngineFailed, ValueError) as failure:
                self._record[source.subject] = replace(known, is_complete=False)
                warnings.append(self._no_answer(source, failure))
                continue
            self._record[source.subject] = replace(known, added=added, is_complete=True)
            self._answered.add(source.subject)
        return warnings

    def _ask(self, source: BuildSource, candidate: Candidate) -> set[str]:
        host = self._project.host
        python = self.scope.job.python
        interpreter = self._engines.interpreter(python) or self.builder.interpreter(None)
        target = host.target(interpreter.python)
        pins = candidate.lock.active(target)
        if not self._is_locked_for(source, interpreter):
            pins = self._pins_for_host(source, candidate, target)
        view = IndexView(self._indexes.pool(candidate.options), target, locked={pin.name: pin for pin in pins})
        distributions: list[Distribution] = ["wheel"]
        if source.folder:
            distributions.append("sdist")
        backend = self._engines.backend(view, self._folder(source), interpreter.executable)
        return backend.added_requirements(distributions)

    def _is_locked_for(self, source: BuildSource, interpreter: Interpreter) -> bool:
        runs_here = any(map(self._project.host.can_run, source.platforms))
        return runs_here and self.scope.job.python.covers(interpreter.python)

    def _pins_for_host(self, source: BuildSource, candidate: Candidate, target: Target) -> list[Pin]:
        """Tools with which to ask a backend here, where the lock is for another platform or Python."""
        solver = Solver(self._indexes.pool(candidate.options), self._engines, LockOptions(), candidate.options)
        requirements = asked_by(source.name, self._record[source.subject])
        inputs = TargetInputs(requirements=tuple(requirements))
        try:
            solution = solver.solve(target, inputs, candidate.lock.pins)
        except Defect as defect:
            raise EngineFailed(defect.findings[0].message) from None
        return list(solution.evidence_by_pin)

    def _no_answer(self, source: BuildSource, failure: Exception) -> Finding:
        message = f"the build backend of {source.subject} could not tell what else it needs:\n{failure}"
        place = Place(shown(self.scope.job.path))
        return Rule.UNVERIFIED.at(place, message, _NO_ANSWER_HINT, package=source.name, severity="warning")

    def _finished(self, candidate: Candidate, sources: Sequence[BuildSource], warnings: list[Finding]) -> Candidate:
        """Add the record to the lock's text."""
        record = {source.subject: self._record[source.subject] for source in sources}
        is_changed = candidate.is_changed or record != record_in(candidate.path)
        text = with_record(candidate.staged.text, record)
        staged = replace(candidate.staged, text=text, warnings=[*candidate.staged.warnings, *warnings])
        if not is_changed:
            return replace(candidate, staged=staged)
        lock = read_lock(candidate.path, self._project.reader, text.encode())
        return replace(candidate, lock=lock, staged=staged, is_changed=True)
