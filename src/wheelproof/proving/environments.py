"""The trials of a release. Each is made once, however many claims rest on it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from wheelproof.artifacts.modules import Modules
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.targets import Python, Target
from wheelproof.project.inputs import LockInputs
from wheelproof.proving.compiling import to_compile
from wheelproof.proving.fetching import FetchedPythons
from wheelproof.proving.promises import Promises
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import Once
from wheelproof.trials.context import TrialContext
from wheelproof.trials.duties import Duties, duties_of
from wheelproof.trials.imports import Imports
from wheelproof.trials.installing import Installation
from wheelproof.trials.pairing import best_of_each
from wheelproof.trials.pins import NewestPins, Selection
from wheelproof.trials.stages import Stage
from wheelproof.trials.trial import Trial, import_modules, install_wheel

Pins = TypeVar("Pins", bound=NewestPins)


@dataclass(frozen=True)
class TrialResult:
    stages: list[Stage]
    installation: Installation | None = None  # None if the install failed
    imports: Imports = field(default_factory=Imports)

    @property
    def outage(self) -> str | None:
        return next((stage.outage for stage in self.stages if stage.outage), None)


@dataclass(frozen=True)
class _SharedPins(NewestPins):
    """Installs the answer that other claims have. Resolving again would build each sdist's metadata again."""

    select: Callable[[str], Selection] | None = None

    def for_wheel(self, extra: str) -> Selection:
        assert self.select
        return self.select(extra)


class Environments:
    """`wheels` has every wheel of the run, since the wheels of several projects satisfy each other."""

    def __init__(self, context: TrialContext, wheels: Sequence[Modules]) -> None:
        self._context = context
        self._wheels = wheels
        self.once = Once()
        self.fetched = FetchedPythons(context)
        self._slots = threading.Semaphore(context.jobs + 1)  # one more, since a trial spends time waiting

    def first_interpreter(self, modules: Modules, promises: Promises, pythons: Iterable[Python]) -> Interpreter | None:
        """The first of these Pythons that this machine has and the wheel installs on."""
        host = self._context.project.host
        if not any(map(host.can_run, promises.platforms)):
            return None
        wheel = modules.archive.wheel
        fitting = [python for python in pythons if wheel.fits(host.target(python))]
        for python in fitting:
            interpreter = self._context.resolvers.interpreter(python)
            if not interpreter and python == fitting[0]:
                interpreter = self.fetched.interpreter(python)
            if interpreter and wheel.fits(host.target(interpreter.python)):
                return interpreter
        return None

    def pins(self, modules: Modules, target: Target, kind: type[Pins], bounds: Iterable[Requirement] = ()) -> Pins:
        """Choose dependencies as a user's installer would: with no lock, and none of the project's constraints."""
        wheels = [other.archive.wheel for other in self._wheels]
        inputs = LockInputs(constraints=list(bounds))
        return kind(self._context, target, modules.archive.wheel, best_of_each(wheels, target), inputs, guesses=True)

    def selection(self, modules: Modules, target: Target, extra: str = "") -> Selection:
        """Today's dependencies of the wheel. Raises Defect if there is no solution."""
        key = "selection", modules.archive.path, target, extra
        return self.once(key, lambda: self.pins(modules, target, NewestPins).for_wheel(extra))

    def to_compile(self, modules: Modules, target: Target, extra: str = "") -> list[Pin]:
        """Today's dependencies that have no wheel for the target. Raises Defect if there is no solution."""
        pins = self.pins(modules, target, NewestPins)
        chosen = pins.first_choices(extra)
        if chosen is None:
            chosen = self.selection(modules, target, extra).evidence_by_pin
        return to_compile(pins.view, chosen)

    def newest(self, modules: Modules, interpreter: Interpreter, extra: str = "") -> TrialResult:
        """Install the wheel with today's dependencies, and import it. An extra reports only what it adds."""

        def attempt() -> TrialResult:
            without_extra = None
            if extra:
                without_extra = self.newest(modules, interpreter).imports
            target = self._context.project.host.target(interpreter.python)
            pins = self.pins(modules, target, _SharedPins)
            pins = replace(pins, select=partial(self.selection, modules, target))
            return self.run(modules, interpreter, pins, extra, without_extra)

        return self.once(("trial", modules.archive.path, interpreter, extra), attempt)

    def run(
        self,
        modules: Modules,
        interpreter: Interpreter,
        pins: NewestPins,
        extra: str = "",
        without_extra: Imports | None = None,
        *,
        together: bool = False,
    ) -> TrialResult:
        trial = replace(self._trial(modules, interpreter, pins), together=together)
        with self._slots:
            installing, installation = install_wheel(trial, extra)
            if not installation:
                return TrialResult([installing])
            importing, imports = import_modules(trial, installation, extra, without_extra)
        return TrialResult([installing, importing], installation, imports)

    def api_modules(self, modules: Modules) -> list[str]:
        """The modules of this wheel that the settings say must import."""
        projects = {other.archive.wheel.name for other in self._wheels}
        return duties_of(modules, self._wheels, self._context.project, projects).api_modules

    def _trial(self, modules: Modules, interpreter: Interpreter, pins: NewestPins) -> Trial:
        fitting = [other for other in self._wheels if other.archive.wheel.fits(pins.target)]
        siblings = [other for other in fitting if other.archive.wheel.name != pins.wheel.name]
        return Trial(modules, interpreter, pins, duties=Duties(self.api_modules(modules)), siblings=siblings)
