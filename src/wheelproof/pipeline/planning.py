"""The plan of `run` and `test`: an environment for each of the project's targets, with its own pins."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan, ReleaseFiles
from wheelproof.dist.targets import serves
from wheelproof.formats.locks import read_lock
from wheelproof.formats.locks.graph import MAIN, extras_of, requires_of
from wheelproof.formats.locks.poetry import read_poetry_project
from wheelproof.formats.toml import Table
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.pins import Requirement
from wheelproof.model.report import FOREIGN, SkipCause, StepKind
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import some
from wheelproof.pipeline.assigning import api_modules, assigned_to, has_tests, root_modules
from wheelproof.pipeline.gathering import open_wheels, wheel_packages
from wheelproof.pipeline.targets import run_targets, supported_in_run, within_range
from wheelproof.project.context import Context
from wheelproof.project.identity import declared_name, project_field
from wheelproof.project.inputs import LockInputs, require_extras
from wheelproof.project.layout import WHEEL
from wheelproof.project.lock_inputs import lock_inputs_for
from wheelproof.project.main_lock import MainLock
from wheelproof.project.planning import lock_path
from wheelproof.project.project import Project, root_application
from wheelproof.project.settings import Settings
from wheelproof.project.suite import member_requirements, require_suite, stated_tools
from wheelproof.system.files import read_toml, shown
from wheelproof.system.interpreters import Interpreter
from wheelproof.testenv.selection import inputs_of, lock_to_install, tool_inputs
from wheelproof.testenv.spec import LOWEST, NEWEST, EnvSpec, Locked, Resolved, Subject, Suite, asked_extras


@dataclass(frozen=True)
class PlanOptions:
    """The flags of `test` and `run` that are not settings."""

    lock: Path | None = None
    lowest: bool = False
    keep: bool = False

    def __post_init__(self) -> None:
        if self.lock and self.lowest:
            raise UsageError("--lowest chooses its own versions, so it cannot go with --lock")


def plan_wheels(context: Context, releases: Sequence[ReleaseFiles], options: PlanOptions) -> Plan:
    """An environment for each wheel on each of the run's Pythons that it fits. Steps say why there are no others."""
    plan = Plan(releases)
    if not wheel_packages(releases):
        return plan
    inputs = _wheel_inputs(context, wheel_packages(releases), options)
    open_wheels(context, releases)
    wheels = usable_wheels(releases)
    if not wheels:
        return plan

    targets = run_targets(context, options.lock)
    named = read_lock(options.lock, context.project.reader) if options.lock else None
    if named and named.tool and not context.settings.chosen_pythons:
        targets = within_range(context, targets, named.requires_python, may_move=True) or targets
    for wheel in wheels:
        plan.targets[wheel] = supported_in_run(context, wheel, targets)
        plan.subjects[wheel] = subject_for(context, wheel, wheels, releases, inputs)

    for covered in _runnable(context, targets):
        if interpreter := _interpreter_for_wheels(context, plan, covered):
            plan.environments += _environments(context, plan, covered, interpreter, options)
    _record_untried(context, plan, targets)
    return plan


def usable_wheels(releases: Sequence[ReleaseFiles]) -> list[Wheel]:
    """Leave out wheels that need a broken sibling, which must not be replaced by its namesake on the index."""
    broken = _broken(releases)
    return [
        wheel for release in releases for wheel in release.wheels if broken.isdisjoint(wheel.package.dependency_names)
    ]


def _broken(releases: Sequence[ReleaseFiles]) -> set[str]:
    return {release.name for release in releases} - {wheel.name for release in releases for wheel in release.wheels}


def subject_for(
    context: Context, wheel: Wheel, wheels: Sequence[Wheel], releases: Sequence[ReleaseFiles], inputs: LockInputs
) -> Subject:
    """One of the wheels that go together, with its share of the user's checks."""
    assigned = assigned_to(wheel, wheels, context.project, {release.name for release in releases})
    if assigned.note and assigned.note not in context.collector.notes:
        context.note(assigned.note)
    return Subject(
        wheel.package,
        wheel,
        wheels,
        inputs,
        api_modules=assigned.api_modules,
        commands=assigned.commands,
        suite=Suite(context.project, inputs) if assigned.has_tests else None,
    )


def _wheel_inputs(context: Context, packages: Sequence[LocalPackage], options: PlanOptions) -> LockInputs:
    require_extras(context.settings.asked_extras, packages)
    require_suite(context.settings)
    inputs = lock_inputs_for(context.project, context.layout.spec(WHEEL), context.layout.specs(), packages)
    assert inputs
    inputs.require_hashable()
    context.indexes.remember_logins(inputs.requirements)
    if not options.lock:
        return inputs
    tools = [*stated_tools(context.settings, inputs.wheels), *member_requirements(context.project, inputs.wheels)]
    return replace(inputs, requirements=tools)


def _runnable(context: Context, targets: Sequence[Target]) -> Iterator[list[Target]]:
    """For each Python, the targets that this machine can run. The others are recorded as another machine's."""
    for _, group in itertools.groupby(sorted(targets), key=lambda target: target.python):
        of_python = list(group)
        own = [target for target in of_python if context.host.can_run(target.platform)]
        if foreign := [target for target in of_python if target not in own]:
            context.step(StepKind.INSTALL, targets=foreign).skip(FOREIGN, SkipCause.FOREIGN_PLATFORM)
        if own:
            yield own


def _interpreter(context: Context, targets: Sequence[Target], step: StepKind = StepKind.INSTALL) -> Interpreter | None:
    python = targets[0].python
    interpreter = context.resolvers.interpreter(python)
    if not interpreter:
        consequence = ", so no wheel was built for it" if step is StepKind.BUILD else ""
        context.step(step, targets=targets).mark_incomplete(
            f"Python {python} was not found on PATH, or through pyenv or uv{consequence}"
        )
    return interpreter


def _interpreter_for_wheels(context: Context, plan: Plan, targets: Sequence[Target]) -> Interpreter | None:
    python = targets[0].python
    packages = [wheel.package for wheel in plan.targets]
    is_fitted = any(package.fits(context.host.target(python)) for package in packages)
    lacking = _without_wheel(context, plan, targets) if is_fitted else targets
    if lacking:
        context.step(StepKind.INSTALL, targets=lacking).skip(f"no wheel fits Python {python} here", SkipCause.NO_WHEEL)
    if remaining := [target for target in targets if target not in lacking]:
        interpreter = _interpreter(context, remaining)
        if not interpreter or any(package.fits(context.host.target(interpreter.python)) for package in packages):
            return interpreter
        context.step(StepKind.INSTALL, targets=remaining).mark_incomplete(
            f"the Python {interpreter.python} here is too old for the wheel"
        )
    elif any(release.is_built for release in plan.releases) and any(
        python.satisfies(each.requires_python) for each in packages
    ):
        _interpreter(context, targets, StepKind.BUILD)
    return None


def _without_wheel(context: Context, plan: Plan, targets: Iterable[Target]) -> list[Target]:
    return [
        target for target in targets if not any(serves(wheel.package, target, context.host) for wheel in plan.targets)
    ]


def _environments(
    context: Context, plan: Plan, targets: Sequence[Target], interpreter: Interpreter, options: PlanOptions
) -> Iterator[EnvSpec]:
    """On one interpreter: each wheel alone and with each extra that is asked for, then a workspace's root."""
    real = context.host.target(interpreter.python)
    wheels = [wheel for wheel in plan.targets if wheel.package.fits(real)]
    path = options.lock or lock_path(context.layout, context.layout.spec(WHEEL), targets[0].python)
    dependencies = _dependencies(context, path, lowest=options.lowest)
    inputs = plan.subjects[wheels[0]].inputs
    inputs = replace(inputs, requirements=[*inputs.requirements, *(Requirement(wheel.name) for wheel in wheels)])

    def spec_for(subject: Subject, covers: Sequence[Target]) -> EnvSpec:
        return EnvSpec(subject, real, dependencies, interpreter=interpreter, covers=covers, keep=options.keep)

    for wheel in wheels:
        if covers := [target for target in targets if serves(wheel.package, target, context.host)]:
            spec = spec_for(subject_for(context, wheel, wheels, plan.releases, inputs), covers)
            yield from map(spec.with_extra, ["", *asked_extras(context.settings, wheel.package)])
    if root := root_subject(context, plan, wheels, inputs, interpreter.python, targets):
        yield spec_for(root, targets)


def root_subject(
    context: Context, plan: Plan, wheels: Sequence[Wheel], inputs: LockInputs, python: Python, targets: Sequence[Target]
) -> Subject | None:
    """The application at a workspace's root, if it has commands to run. It gets only the members that it requires."""
    root = root_application(context.project, {release.name for release in plan.releases})
    commands = [*_imports_of(root_modules(wheels, context.project)), *context.settings.commands] if root else []
    if not root or not commands:
        return None
    package = context.project.package(root.folder / "pyproject.toml") or LocalPackage(root.name, None, requires=())
    if not python.satisfies(package.requires_python):
        reason = f"the application requires Python {package.requires_python}, which rules out {python.series}"
    elif _broken(plan.releases):
        reason = "a member's wheel did not pass"
    else:
        return Subject(package, siblings=wheels, inputs=inputs, commands=commands)
    context.step(StepKind.COMMANDS, root.name, targets).skip(reason)
    return None


def _imports_of(modules: Iterable[str]) -> list[Sequence[str]]:
    return [("python", "-c", f"import {module}") for module in modules]


def _dependencies(context: Context, lock: Path, *, lowest: bool) -> Locked | Resolved:
    if lowest:
        return LOWEST
    return Locked(lock_to_install(context.project, lock)) if lock.exists() else NEWEST


def _record_untried(context: Context, plan: Plan, targets: Sequence[Target]) -> None:
    """Name the wheels that no environment has. A run that installs nothing is never a pass."""
    # Another machine may have a wheel of its own, so such a target stays foreign too.
    if lacking := _without_wheel(context, plan, [each for each in targets if not context.host.can_run(each.platform)]):
        context.step(StepKind.READ, targets=lacking).skip("no wheel fits", SkipCause.NO_WHEEL)
    names = some(wheel.filename for wheel in plan.targets if not plan.environments_of(wheel))
    is_incomplete = any(result.outages for result in context.collector.results if result.step == StepKind.INSTALL)
    if not plan.environments and not is_incomplete:
        context.step(StepKind.INSTALL).mark_incomplete(
            f"nothing was installed: no target that this machine can run fits {names}"
        )
    elif names:
        context.step(StepKind.INSTALL).skip(f"only inspected, since no target that ran fits: {names}")


def plan_application(context: Context, main: MainLock, options: PlanOptions) -> Plan:
    """An environment with the main lock, for each of the run's Pythons that the application allows."""
    settings = context.settings
    required = project_field(settings.root, "requires-python")
    if main.file:
        required = read_lock(main.file, context.project.reader).requires_python or required
    asked = run_targets(context, options.lock)
    targets = within_range(
        context, asked, required, may_move=bool(main.file) and not settings.chosen_pythons and not settings.python
    )
    if not targets or targets[0] in asked:
        for python in sorted({target.python for target in asked if target not in targets}):
            context.step(StepKind.INSTALL).skip(f"the application requires Python {required}, which rules out {python}")

    plan = Plan()
    runnable = list(_runnable(context, targets))
    if not runnable:
        context.step(StepKind.INSTALL).mark_incomplete("nothing was installed: no target can run on this machine")
    for covers in runnable:
        if interpreter := _interpreter(context, covers):
            plan.environments.append(_application(context, main, covers, interpreter, options))
    if runnable and not _application_commands(settings) and not has_tests(context.project):
        context.note("none of the application's code ran: name what should in the `commands` or `tests` setting")
    return plan


def _application_commands(settings: Settings) -> list[Sequence[str]]:
    return [*_imports_of(api_modules(settings, archive=None)), *settings.commands]


def _application(
    context: Context, main: MainLock, covers: Sequence[Target], interpreter: Interpreter, options: PlanOptions
) -> EnvSpec:
    project = context.project
    target = context.host.target(interpreter.python)
    path = main.file or lock_path(context.layout, main.spec or context.layout.spec(WHEEL), covers[0].python)
    lock = lock_to_install(project, path) if path.exists() and not (options.lowest and main.spec) else None
    inputs = inputs_of(project, main.spec)
    if lock and lock.tool:
        inputs = tool_inputs(project)
        inputs = replace(inputs, options=[*inputs.options, *(lock.options if options.lowest else ())])
    inputs.require_hashable()
    context.indexes.remember_logins(inputs.requirements)

    # Where the lock holds tools too, the project's own dependencies say which part is the application's.
    is_shared = (lock and lock.tool) or (main.spec and main.spec.name == WHEEL)
    subject = Subject(
        _stand_in(project, lock, target, lowest=options.lowest),
        inputs=inputs,
        needs_all_inputs=not is_shared,
        commands=_application_commands(context.settings),
        suite=Suite(project, inputs) if has_tests(project) else None,
    )
    dependencies = Locked(lock) if lock and not options.lowest else Resolved(lowest=options.lowest)
    return EnvSpec(subject, target, dependencies, interpreter=interpreter, covers=covers, keep=options.keep)


def _stand_in(project: Project, lock: Lock | None, target: Target, *, lowest: bool) -> LocalPackage:
    """The application as a package that is never installed, which requires the extras that were asked for."""
    settings = project.settings
    pyproject = settings.root / "pyproject.toml"
    package = project.package(pyproject)
    if not package:
        name = declared_name(settings.root) or "application"
        package = LocalPackage(
            name, version=None, requires=(), place=Place(shown(pyproject)) if pyproject.is_file() else None
        )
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
