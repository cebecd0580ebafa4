"""Choosing what an application runs with on one interpreter, and the tools for its tests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelproof.formats.locks.graph import MAIN, extras_of, requires_of
from wheelproof.formats.locks.poetry import read_poetry_project
from wheelproof.formats.toml import Table
from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.pins import Requirement, Via
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import some
from wheelproof.project.inputs import LockInputs, require_extras
from wheelproof.project.layout import WHEEL, LockSpec
from wheelproof.project.lock_inputs import lock_inputs_for
from wheelproof.project.main_lock import TEST_LOCK_NAMES, MainLock
from wheelproof.project.planning import lock_path
from wheelproof.project.project import Project
from wheelproof.project.suite import suite_requirements
from wheelproof.system.files import read_toml, shown
from wheelproof.trials.context import TrialContext
from wheelproof.trials.duties import declared_name
from wheelproof.trials.pins import PYTEST, LockedPins, LowestPins, NewestPins, PinChoice, Selection
from wheelproof.trials.tool_pins import ToolLockPins


@dataclass(frozen=True)
class Tools:
    selection: Selection
    pins: PinChoice  # which chose them
    note: str | None = None


@dataclass(frozen=True)
class ApplicationPins:
    """The main lock, for one real interpreter."""

    pins: PinChoice
    is_shared: bool  # the lock holds tools too, so the project's own dependencies say which part is the application's
    source: str

    def for_running(self) -> Selection:
        if self.is_shared:
            return self.pins.for_wheel("")
        return self.pins.for_inputs()

    def for_tests(self, installed: Selection) -> Tools:
        """The tools come from a lock if one has them. They never move a package that the application runs with."""
        if self.is_shared and isinstance(self.pins, LockedPins):
            return Tools(self.pins.for_tests(installed.evidence_by_pin.keys(), ()), self.pins)
        versions = {pin.name: pin.version for pin in installed.evidence_by_pin}
        tools = _tool_inputs(self.pins.context.project)
        application = self.pins.wheel.name
        wanted = {each.name for each in (PYTEST, *tools.requirements) if self.pins.target.matches(each.marker)}
        wanted.discard(application)
        asks_for_application = any(each.name == application for each in tools.requirements)  # and so for its extras
        if wanted <= versions.keys() and not asks_for_application:
            return Tools(installed, self.pins)
        for locked in _locks_with(wanted, self.pins):
            active = locked.lock.active(locked.target)
            if all(versions.get(pin.name, pin.version) == pin.version for pin in active):
                return Tools(locked.for_inputs(), locked)
            why = f"{locked.lock.path} pins other versions than {self.source}"
            return self._unlocked_tools(installed, locked.inputs, why)
        return self._unlocked_tools(installed, tools, f"no lock has {some(sorted(wanted))}")

    def _unlocked_tools(self, installed: Selection, tools: LockInputs, why: str) -> Tools:
        via = Via.file(self.source, constrains=True)
        held = [
            Requirement(pin.name, SpecifierSet(f"=={pin.version}"), via=via)
            for pin in installed.evidence_by_pin
            if pin.version
        ]
        inputs = replace(
            tools,
            requirements=[*tools.requirements, PYTEST],
            constraints=held,
            options=[*self.pins.options, *tools.options],
            layers={},
        )
        pins = NewestPins(self.pins.context, self.pins.target, self.pins.wheel, (), inputs)
        if isinstance(self.pins, LowestPins):  # no lock is meant to go with these versions
            return Tools(pins.for_inputs(), pins)
        note = f"{why}, so the tests' tools came from a temporary lock; pin them in a lock that the main one constrains"
        return Tools(pins.for_inputs(), pins, note)


def application_pins(
    context: TrialContext, main: MainLock, python: Python, target: Target, *, lowest: bool
) -> ApplicationPins:
    """Choose the application's pins. `python` is the run's, which names the lock; `target` is the interpreter's."""
    project = context.project
    inputs = _inputs_of(project, main.spec)
    path = main.file
    if not path:
        assert main.spec
        path = lock_path(project.layout, main.spec, python)
    lock = None
    if path.exists() and not (lowest and main.spec):
        lock = context.read_lock(path)
    package = _stand_in(project, lock, target, lowest=lowest)
    is_shared = bool(main.spec and main.spec.name == WHEEL)
    if lock and lock.tool:
        inputs = _tool_inputs(project)
        if not lowest:
            pins = ToolLockPins(context, target, package, (), inputs, lock)
            return ApplicationPins(pins, is_shared=True, source=shown(path))
        inputs = replace(inputs, options=[*inputs.options, *lock.options])
        is_shared = True
    if lowest:
        return ApplicationPins(LowestPins(context, target, package, (), inputs), is_shared, LowestPins.description)
    if lock:
        return ApplicationPins(LockedPins(context, target, package, (), inputs, lock), is_shared, shown(path))
    return ApplicationPins(NewestPins(context, target, package, (), inputs), is_shared, NewestPins.description)


def _stand_in(project: Project, lock: Lock | None, target: Target, *, lowest: bool) -> LocalPackage:
    """The application as a package that is never installed, which requires the extras that were asked for."""
    settings = project.settings
    pyproject = settings.root / "pyproject.toml"
    package = project.package(pyproject)
    if not package:
        name = declared_name(settings.root) or "application"
        package = LocalPackage(name, version=None, requires=(), place=_place(pyproject))
    if not package.requires:
        package = replace(package, requires=_main_group(lock, target))
        if lock and lock.tool and (lowest or settings.asked_extras or settings.all_extras):
            package = _as_poetry_declares(package, pyproject)
    require_extras(settings.asked_extras, [package])
    extras = settings.asked_extras
    if settings.all_extras:
        extras = sorted(package.extras)
    if not extras:
        return package
    return replace(package, requires=(*package.requires, f"{package.name}[{','.join(extras)}]"))


def _place(pyproject: Path) -> Place | None:
    if pyproject.is_file():
        return Place(shown(pyproject))
    return None


def _main_group(lock: Lock | None, target: Target) -> tuple[str, ...]:
    """What another tool's lock says that the application needs, for one whose dependencies are in that tool's table."""
    if not lock or not lock.tool:
        return ()
    return tuple(pin.name for pin in lock.active(target) if not pin.groups and not pin.optional)


def _as_poetry_declares(package: LocalPackage, pyproject: Path) -> LocalPackage:
    """The package with the ranges and extras in Poetry's table, which the lock's pins do not tell."""
    if not pyproject.is_file():
        return package
    declared = read_poetry_project(Table(read_toml(pyproject))).groups.get(MAIN)
    if not declared:
        return package
    return replace(package, requires=requires_of(declared), extras=extras_of(declared))


def _inputs_of(project: Project, spec: LockSpec | None) -> LockInputs:
    inputs = None
    if spec:
        inputs = lock_inputs_for(project, spec, project.layout.specs(), wheels=())
    return inputs or LockInputs(is_partial=True)


def _tool_inputs(project: Project) -> LockInputs:
    """What the project asks for to run its tests."""
    inputs = lock_inputs_for(project, project.layout.spec(WHEEL), project.layout.specs(), wheels=())
    return inputs or LockInputs(requirements=suite_requirements(project.settings))


def _locks_with(names: set[str], pins: PinChoice) -> Iterator[LockedPins]:
    """The project's locks that pin all of the names: first those that are named for tests, and the wheel's last."""
    project = pins.context.project
    for spec in sorted(project.layout.specs(), key=_rank_for_tests):
        path = lock_path(project.layout, spec, pins.target.python)
        if not path.exists():
            continue
        lock = pins.context.read_lock(path)
        if names <= {pin.name for pin in lock.active(pins.target)}:
            yield LockedPins(pins.context, pins.target, pins.wheel, (), _inputs_of(project, spec), lock)


def _rank_for_tests(spec: LockSpec) -> tuple[bool, int]:
    if spec.name in TEST_LOCK_NAMES:
        return False, TEST_LOCK_NAMES.index(spec.name)
    return spec.name == WHEEL, len(TEST_LOCK_NAMES)
