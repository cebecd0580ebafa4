"""Building with the pins of the build lock alone, and saying what a build needed that the lock lacks."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.formats.lock_header import normalised_requirements
from wheelproof.locks.build_lock import BuildSolver, BuildSource, build_scope, stale_requirements, subject_of
from wheelproof.locks.regenerate import Batch
from wheelproof.locks.solve import LockOptions
from wheelproof.locks.stale import is_blocking
from wheelproof.locks.verify import examine
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Place, relock
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import some
from wheelproof.project.build_requirements import project_requirements, requirements_in
from wheelproof.project.building import copy_project, unpacked
from wheelproof.project.context import Context
from wheelproof.project.identity import project_field
from wheelproof.project.lock_inputs import build_spec, own_build_inputs, readable_inputs
from wheelproof.project.planning import LockJob, build_jobs, lock_path, read_existing
from wheelproof.project.workspace import folders_to_build
from wheelproof.resolver.backend import Distribution
from wheelproof.resolver.protocol import ResolverFailed
from wheelproof.resolver.view import IndexView
from wheelproof.system.files import shown
from wheelproof.system.interpreters import Interpreter

_HOOK_HINT = relock("run {}; if the build asks for it only on some machines, name it in requirements/build.in")


@dataclass
class LockedBuilds:
    """The resolvers' BuildLock. With `relocking`, the run will write the locks, so they may be missing or outdated."""

    context: Context
    relocking: LockOptions | None = None
    # The locks that built the project, before the other locks were known.
    provisional: dict[Python, Lock] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.context.settings.root

    def interpreter(self, folder: Path | None = None) -> Interpreter:
        running = self.context.host.python
        pythons = [job.python for job in self._jobs()]
        pythons.sort(key=lambda python: (not python.covers(running), abs(python.minor - running.minor)))
        requires_python = project_field(folder or self.root, "requires-python")
        if interpreter := next(self.context.interpreters(pythons, requires_python), None):
            return interpreter
        locked = some(map(str, sorted(pythons)))
        raise Unavailable(f"the build tools are locked for Python {locked}, and none was found that the project allows")

    @contextlib.contextmanager
    def for_project(
        self, python: Python | None = None, folder: Path | None = None, options: Sequence[Option] = ()
    ) -> Iterator[IndexView]:
        folder = folder or self.root
        python = python or self.interpreter(folder).python
        lock = self._project_lock(python, folder, options)
        view = self._view(lock, self.context.host.target(python))
        self._require_sound(view, lock, map(parse_requirement, project_requirements(folder)))
        try:
            yield view
        except ResolverFailed:
            copy = copy_project(folder, self.context.runner)
            self._require_locked(view, lock, subject_of(self.root, folder), copy, ["sdist", "wheel"])
            self._require_nothing_else(view, lock)
            raise

    @contextlib.contextmanager
    def for_sdists(self, target: Target, sdists: Iterable[Path]) -> Iterator[IndexView]:
        lock = self._lock_on_disk(target.python)
        view = self._view(lock, target)
        # A resolver fetches a tool that is named by URL without asking the index proxy.
        self._require_sound(view, lock, [Requirement(pin.name) for pin in lock.active(target) if pin.archive])
        try:
            yield view
        except ResolverFailed:
            for sdist in sdists:
                self._require_locked(view, lock, sdist.name, unpacked(self.context.runner, sdist), ["wheel"])
            self._require_nothing_else(view, lock)
            raise

    def bounds(self, target: Target) -> tuple[str, ...]:
        project = self.context.project
        inputs = own_build_inputs(project, build_spec(project.layout))
        bounds = []
        for requirement in (*inputs.requirements, *inputs.constraints):
            if requirement.specifier and target.matches(requirement.marker):
                bounds.append(f"{requirement.name}{requirement.specifier}")
        return tuple(bounds)

    def kept_pins(self, target: Target) -> tuple[str, ...]:
        lock_options = self.relocking or LockOptions()
        if lock_options.upgrade:
            return ()
        kept = []
        for pin in self._lock_on_disk(target.python).active(target):
            if pin.version and not lock_options.names(pin.name):
                kept.append(f"{pin.name}=={pin.version}")
        return tuple(kept)

    def built_with_other_pins(self) -> bool:
        """Whether the lock that is now on disk differs in a tool that built the project."""
        for python, lock in self.provisional.items():
            target = self.context.host.target(python)
            used = {str(pin) for pin in lock.active(target)}
            locked = {str(pin) for pin in self._lock_on_disk(python).active(target)}
            if used - locked:
                return True
        return False

    def _jobs(self) -> list[LockJob]:
        return build_jobs(self.context.project, writing=bool(self.relocking))

    def _project_lock(self, python: Python, folder: Path, options: Sequence[Option]) -> Lock:
        job = next(job for job in reversed(self._jobs()) if job.python.covers(python))
        is_own = folder in folders_to_build(self.root)
        if not self.relocking:
            if is_own and (finding := stale_requirements(folder, job.path, subject_of(self.root, folder))):
                raise Defect(finding)
            return self._lock_on_disk(python)
        if is_own and python in self.provisional:
            return self.provisional[python]
        scope = build_scope(self.context.project, self.context.indexes, job, others=(), staged={})
        if not is_own:
            source = BuildSource(subject_of(self.root, folder), folder.name, frozenset(scope.platforms), folder=folder)
            scope = replace(
                scope, sources=[source], inputs=replace(scope.inputs, options=[*options, *scope.inputs.options])
            )
        lock = BuildSolver(self.context, scope, Batch(), self.relocking).solve().lock
        return self.provisional.setdefault(python, lock) if is_own else lock

    def _lock_on_disk(self, python: Python) -> Lock:
        """An absent lock offers nothing, which is enough for a build that needs no tool."""
        project = self.context.project
        spec = build_spec(project.layout)
        lock = read_existing(project, lock_path(project.layout, spec, python))
        return lock or Lock(shown(project.layout.path(spec, python.series)))

    def _view(self, lock: Lock, target: Target) -> IndexView:
        logins = [option for inputs in readable_inputs(self.context.project) for option in inputs.options]
        index = self.context.indexes.pool(lock.options, logins, lock=lock)
        return IndexView(index, target, locked={pin.name: pin for pin in lock.active(target)})

    def _require_sound(self, view: IndexView, lock: Lock, requirements: Iterable[Requirement]) -> None:
        """Raise Defect if the pins for these requirements do not verify. The `verify` step reports a yank."""
        verification = examine(view.index, lock, TargetInputs(tuple(requirements)), view.target)
        errors = []
        for finding in (*lock.problems, *verification.findings):
            if is_blocking(finding) and not self.context.settings.is_ignored(finding):
                errors.append(finding)
        if errors:
            raise Defect(*errors)
        if outage := verification.outages.get(view.target):
            raise Unavailable(outage)

    def _require_locked(
        self, view: IndexView, lock: Lock, subject: str, folder: Path, distributions: Sequence[Distribution]
    ) -> None:
        """After a failed build, raise Defect if the lock does not meet what this source asks for."""
        interpreter = self.context.resolvers.interpreter(view.target.python) or self.context.interpreter(None)
        with contextlib.suppress(ResolverFailed, ValueError):  # the build's own failure says more
            self._require_met(view, lock, subject, requirements_in(folder))
            backend = self.context.resolvers.backend(replace(view, asked=set()), folder, interpreter.executable)
            self._require_met(view, lock, subject, normalised_requirements(backend.added_requirements(distributions)))

    def _require_met(self, view: IndexView, lock: Lock, subject: str, texts: Iterable[str]) -> None:
        requirements = [asked for asked in map(parse_requirement, texts) if view.target.matches(asked.marker)]
        if findings := list(_unmet(lock, view.target, subject, requirements)):
            raise Defect(*findings)
        self._require_sound(view, lock, requirements)

    def _require_nothing_else(self, view: IndexView, lock: Lock) -> None:
        """Raise Defect if a resolver looked for a tool that is not locked, as it does for a tool's own build."""
        self._require_met(view, lock, "a build tool", sorted(view.asked))


def _unmet(lock: Lock, target: Target, subject: str, requirements: Iterable[Requirement]) -> Iterator[Finding]:
    """A `stale` finding for each build requirement that the lock has no fitting pin for."""
    pins = {pin.name: pin for pin in lock.active(target)}
    for requirement in requirements:
        pin = pins.get(requirement.name)
        asking = f"the build of {subject} asks for {requirement}"
        if not pin:
            message = f"{asking}, which {lock.path} does not pin"
            yield Rule.STALE.at(Place(lock.path), message, _HOOK_HINT, package=requirement.name)
        elif not requirement.allows(pin.version):
            yield Rule.STALE.at(pin, f"{asking}, but {lock.path} pins {pin}", _HOOK_HINT)
