"""One project's release, as the checks of its claims see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.sdist import Sdist
from wheelproof.index.store import Mismatch
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Host
from wheelproof.project.settings import Settings
from wheelproof.proving.environments import Environments
from wheelproof.proving.promises import Promises, promises_of
from wheelproof.system.interpreters import Interpreter
from wheelproof.trials.context import TrialContext


@dataclass(frozen=True)
class ReleaseFiles:
    """The files of one version of one project."""

    name: str
    version: Version | None
    wheels: Sequence[Modules]  # those that are sound enough to install
    sdist: Sdist | None = None
    is_built: bool = False  # the wheels were built from the sdist in this run
    is_from_project: bool = False  # and so was the sdist, from the project's folder
    inspection: Sequence[Finding] = ()  # what inspecting the wheels found


@dataclass(frozen=True)
class WheelClaims:
    """One wheel, with where it promises to work and the interpreters here that can show it."""

    modules: Modules
    promises: Promises
    oldest: Interpreter | None
    newest: Interpreter | None
    not_run: Mapping[Interpreter, Sequence[Pin]]  # newer ones, with what they would have had to compile

    @property
    def interpreters(self) -> list[Interpreter]:
        """Those that the wheel is run on, newest first."""
        return list(dict.fromkeys(filter(None, [self.newest, self.oldest])))


@dataclass(frozen=True)
class ReleaseUnderProof:
    files: ReleaseFiles
    context: TrialContext
    environments: Environments

    @property
    def settings(self) -> Settings:
        return self.context.settings

    @property
    def host(self) -> Host:
        return self.context.project.host

    @property
    def wheels(self) -> list[WheelClaims]:
        return [self._claims_once(modules) for modules in self.files.wheels]

    def _claims_once(self, modules: Modules) -> WheelClaims:
        return self.environments.once((WheelClaims, modules.archive.path), lambda: self._claims_of(modules))

    def _claims_of(self, modules: Modules) -> WheelClaims:
        promises = promises_of(modules, self.settings, self.host, self.context.indexes.cutoff)
        released = [python for python in promises.pythons if python not in promises.unreleased]
        oldest = self.environments.first_interpreter(modules, promises, promises.pythons)
        newest = self.environments.first_interpreter(modules, promises, released[::-1]) or oldest
        return self._with_installable_newest(WheelClaims(modules, promises, oldest, newest, not_run={}))

    def _with_installable_newest(self, wheel: WheelClaims) -> WheelClaims:
        """Step back to the newest Python that the dependencies have wheels for, but not past one that is named."""
        promises = wheel.promises
        not_run: dict[Interpreter, Sequence[Pin]] = {}
        interpreter = wheel.newest
        while interpreter:
            series = interpreter.python.series
            obstacles = None
            if not_run or (interpreter != wheel.oldest and series not in promises.named_pythons):
                obstacles = self._obstacles(wheel.modules, interpreter)
            if obstacles is None or (obstacles and series in promises.named_pythons):
                return replace(wheel, newest=interpreter, not_run=not_run)
            not_run[interpreter] = obstacles
            older = [python for python in promises.pythons if python.minor < series.minor]
            here = filter(self.context.resolvers.interpreter, reversed(older))
            interpreter = self.environments.first_interpreter(wheel.modules, promises, here)
        return wheel

    def _obstacles(self, modules: Modules, interpreter: Interpreter) -> list[Pin] | None:
        """What would have to be compiled. It is empty if nothing resolves, and None if nothing is in the way."""
        try:
            return self.environments.to_compile(modules, self.host.target(interpreter.python)) or None
        except Defect:
            return []
        except (Unavailable, Mismatch):
            return None  # the trial meets it again
