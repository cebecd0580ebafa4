"""One project's release, as the checks of its claims see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.version import Version

from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.sdist import Sdist
from wheelproof.model.findings import Finding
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


@dataclass(frozen=True)
class ReleaseUnderProof:
    files: ReleaseFiles
    context: TrialContext
    environments: Environments

    @property
    def settings(self) -> Settings:
        return self.context.settings

    @cached_property
    def wheels(self) -> list[WheelClaims]:
        return [self._claims_of(modules) for modules in self.files.wheels]

    def _claims_of(self, modules: Modules) -> WheelClaims:
        promises = promises_of(modules, self.settings, self.context.project.host)
        oldest = self.environments.first_interpreter(modules, promises, promises.pythons)
        newest = self.environments.first_interpreter(modules, promises, promises.pythons[::-1])
        return WheelClaims(modules, promises, oldest, newest)
