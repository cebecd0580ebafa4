"""Pairing wheels with the interpreters that this machine has, for `test` and `run`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.wheelhouse import Wheelhouse
from wheelproof.formats.locks import read_lock
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.inspection.targets import serves
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.pins import Requirement
from wheelproof.model.report import SkipCause, StepStatus
from wheelproof.model.targets import Host, Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.project.inputs import LockInputs
from wheelproof.project.layout import WHEEL, header_of
from wheelproof.project.main_lock import pythons_in_range
from wheelproof.project.planning import lock_path
from wheelproof.project.settings import Settings
from wheelproof.project.suite import member_requirements, stated_tools
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.context import TrialContext
from wheelproof.trials.duties import duties_of
from wheelproof.trials.pins import LockedPins, LowestPins, NewestPins, PinChoice
from wheelproof.trials.tool_pins import ToolLockPins
from wheelproof.trials.trial import Trial


@dataclass(frozen=True)
class TrialOptions:
    """The flags of `test` and `run` that are not settings."""

    lock: Path | None = None
    lowest: bool = False
    keep: bool = False

    def __post_init__(self) -> None:
        if self.lock and self.lowest:
            raise UsageError("--lowest chooses its own versions, so it cannot go with --lock")


@dataclass(frozen=True)
class Pair:
    trial: Trial
    targets: Sequence[Target]  # those that the trial's interpreter stands for


@dataclass(frozen=True)
class Untried:
    status: StepStatus
    reason: str
    targets: Sequence[Target] = ()
    cause: SkipCause | None = None


@dataclass
class Pairing:
    targets: list[Target] = field(default_factory=list)  # all of the run's
    pairs: list[Pair] = field(default_factory=list)
    untried: list[Untried] = field(default_factory=list)
    foreign: list[list[Target]] = field(default_factory=list)  # for each Python, what only another machine can run


def without_dependents(sound: Sequence[Modules], given: Iterable[str | None]) -> list[Modules]:
    """Leave out wheels that need a broken sibling, which must not be replaced by its namesake on the index."""
    broken = set(given) - {modules.archive.wheel.name for modules in sound}
    return [modules for modules in sound if broken.isdisjoint(modules.archive.wheel.dependency_names)]


def pair_up(
    context: TrialContext,
    wheels: Sequence[Modules],
    inputs: LockInputs,
    options: TrialOptions,
    projects: Collection[str] = (),
) -> Pairing:
    """A trial for each wheel on each of the run's Pythons that it fits, and why there are no others.

    `projects` names those that were given, if some of their wheels are too broken to be among `wheels`.
    """
    given = {*projects, *(modules.archive.wheel.name for modules in wheels)}
    project = context.project
    pythons, platforms = _pythons_and_platforms(context, options.lock)
    own = [platform for platform in platforms if project.host.can_run(platform)]
    others = [platform for platform in platforms if platform not in own]

    pairing = Pairing([Target(python, platform) for python in pythons for platform in platforms])
    served = []
    for python in pythons:
        targets = [Target(python, platform) for platform in own]
        lacking = without_wheel(targets, wheels, project.host)
        if lacking:
            pairing.untried.append(_no_wheel(python, lacking))
        if remaining := [target for target in targets if target not in lacking]:
            served.append(remaining)

    def pair_for(targets: list[Target]) -> list[Pair] | Untried:
        return _pairs_on(context, targets, wheels, inputs, options, given)

    if others:
        pairing.foreign = [[Target(python, platform) for platform in others] for python in pythons]
    for found in parallel(pair_for, served):
        if isinstance(found, Untried):
            pairing.untried.append(found)
        else:
            pairing.pairs += found
    if leftover := _unpaired(pairing, wheels):
        pairing.untried.append(leftover)
    return pairing


def _pythons_and_platforms(context: TrialContext, lock: Path | None) -> tuple[list[Python], Sequence[Platform]]:
    """Those of the run. A lock that is given by its path takes the place of the project's."""
    project = context.project
    if not lock:
        headers = project.headers()
        return project.pythons(headers), project.platforms(headers)
    headers = [header_of(lock)]
    pythons = project.pythons(headers)
    return _within_range(context, read_lock(lock, project.reader), pythons), project.platforms(headers)


def _within_range(context: TrialContext, lock: Lock, pythons: list[Python]) -> list[Python]:
    """The Pythons to test another tool's lock on. Only a flag can ask for one outside its range."""
    if not lock.tool or context.settings.chosen_pythons:
        return pythons
    allowed = [python for python in pythons if python.satisfies(lock.requires_python)]
    if allowed:
        return allowed
    for python in pythons_in_range(lock, NEWEST_MINOR):
        if context.resolvers.interpreter(python):
            return [python]
    return pythons


def without_wheel(targets: Iterable[Target], wheels: Sequence[Modules], host: Host) -> list[Target]:
    """The targets that none of the wheels is for."""
    return [target for target in targets if not any(serves(each.archive.wheel, target, host) for each in wheels)]


def _no_wheel(python: Python, targets: Sequence[Target]) -> Untried:
    return Untried("skipped", f"no wheel fits Python {python} here", targets, SkipCause.NO_WHEEL)


def _pairs_on(
    context: TrialContext,
    targets: list[Target],
    wheels: Sequence[Modules],
    inputs: LockInputs,
    options: TrialOptions,
    given: Collection[str],
) -> list[Pair] | Untried:
    host = context.project.host
    python = targets[0].python
    if not _fitting(wheels, host.target(python)):
        return _no_wheel(python, targets)
    interpreter = context.resolvers.interpreter(python)
    if not interpreter:
        return Untried("incomplete", f"Python {python} was not found on PATH, or through pyenv or uv", targets)
    fitting = _fitting(wheels, host.target(interpreter.python))
    if not fitting:
        return Untried("incomplete", f"the Python {interpreter.python} here is too old for the wheel", targets)
    lock = _lock_for(context, python, options)
    pairs = []
    for trial in _trials(context, interpreter, fitting, inputs, lock, options):
        duties = duties_of(trial.modules, fitting, context.project, given)
        if served := [target for target in targets if serves(trial.modules.archive.wheel, target, host)]:
            pairs.append(Pair(replace(trial, duties=duties), served))
    return pairs


def _trials(
    context: TrialContext,
    interpreter: Interpreter,
    fitting: Sequence[Modules],
    inputs: LockInputs,
    lock: Lock | None,
    options: TrialOptions,
) -> list[Trial]:
    target = context.project.host.target(interpreter.python)
    wheels = [modules.archive.wheel for modules in fitting]
    siblings = best_of_each(wheels, target)
    # Where the wheels are of several projects, the tests see them all.
    requirements = [Requirement(wheel.name) for wheel in wheels]
    if options.lock:
        tools = stated_tools(context.settings, inputs.wheels)
        requirements = [*tools, *member_requirements(context.project, inputs.wheels), *requirements]
    else:
        requirements = [*inputs.requirements, *requirements]
    inputs = replace(inputs, requirements=requirements)

    def pins_for(wheel: LocalPackage) -> PinChoice:
        if lock and lock.tool:
            return ToolLockPins(context, target, wheel, siblings, inputs, lock)
        if lock:
            return LockedPins(context, target, wheel, siblings, inputs, lock)
        if options.lowest:
            return LowestPins(context, target, wheel, siblings, inputs)
        return NewestPins(context, target, wheel, siblings, inputs)

    return [
        Trial(
            modules,
            interpreter,
            pins_for(wheel),
            extras=_extras(context.settings, wheel),
            siblings=[other for other in fitting if other.archive.wheel.name != wheel.name],
            keep=options.keep,
        )
        for modules, wheel in zip(fitting, wheels, strict=True)
    ]


def best_of_each(wheels: Sequence[LocalPackage], target: Target) -> list[LocalPackage]:
    """For each project among the wheels, the one that an installer would take on the target."""
    wheelhouse = Wheelhouse(tuple(wheels))
    chosen = (wheelhouse.wheel_for(name, target) for name in sorted({wheel.name for wheel in wheels}))
    return [wheel for wheel in chosen if wheel]


def _fitting(wheels: Sequence[Modules], target: Target) -> list[Modules]:
    return [modules for modules in wheels if modules.archive.wheel.fits(target)]


def _lock_for(context: TrialContext, python: Python, options: TrialOptions) -> Lock | None:
    layout = context.project.layout
    path = options.lock or lock_path(layout, layout.spec(WHEEL), python)
    if options.lowest or not path.exists():
        return None
    return context.read_lock(path)


def _extras(settings: Settings, wheel: LocalPackage) -> list[str]:
    if settings.all_extras:
        return sorted(wheel.extras)
    return sorted(wheel.extras.intersection(map(canonicalize_name, settings.asked_extras)))


def _unpaired(pairing: Pairing, wheels: Sequence[Modules]) -> Untried | None:
    """Name the wheels that no trial has. A run that installs nothing is never a pass."""
    tried = {pair.trial.modules.archive.path for pair in pairing.pairs}
    names = [modules.archive.path.name for modules in wheels if modules.archive.path not in tried]
    is_incomplete = any(untried.status == "incomplete" for untried in pairing.untried)
    if not tried and not is_incomplete:
        return Untried("incomplete", f"nothing was installed: no target that this machine can run fits {some(names)}")
    if names:
        return Untried("skipped", f"only inspected, since no target that ran fits: {some(names)}")
    return None
