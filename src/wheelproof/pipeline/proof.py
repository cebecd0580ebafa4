"""The plan of `prove`: the oldest and the newest Python, with the newest and the lowest dependencies."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan, ReleaseFiles, claim_result
from wheelproof.formats.requirements import Reader
from wheelproof.model.errors import Mismatch, Unavailable, UsageError
from wheelproof.model.findings import Defect
from wheelproof.model.pins import Pin, Requirement, parse_requirement
from wheelproof.model.report import ClaimKind
from wheelproof.model.targets import Python
from wheelproof.pipeline.gathering import open_wheels, wheel_packages
from wheelproof.pipeline.planning import subject_for, usable_wheels
from wheelproof.pipeline.targets import supported_in_proof
from wheelproof.project.building import unpacked
from wheelproof.project.context import Context, shared
from wheelproof.project.inputs import LockInputs
from wheelproof.project.layout import WHEEL
from wheelproof.project.lock_inputs import lock_inputs_for
from wheelproof.project.project import Project
from wheelproof.project.suite import imported_by, require_suite, stated_tools
from wheelproof.scaffold.suite_tools import find_tools, plain_requirements
from wheelproof.system.files import relative
from wheelproof.system.interpreters import Interpreter, fetch_python
from wheelproof.system.threads import parallel
from wheelproof.testenv.selection import PYTEST, select
from wheelproof.testenv.spec import LOWEST, EnvSpec, Suite


def plan_proof(context: Context, releases: Sequence[ReleaseFiles]) -> Plan:
    """Dependencies are chosen as a user's installer would: with no lock, and none of the project's constraints."""
    open_wheels(context, releases)
    plan = Plan(releases, is_proof=True)
    wheels = usable_wheels(releases)
    for wheel in wheels:
        plan.targets[wheel] = supported_in_proof(context, wheel)
        subject = subject_for(context, wheel, wheels, releases, LockInputs())
        is_asked_for = subject.suite and context.settings.tests
        plan.subjects[wheel] = replace(
            subject, suite=_suite(context, wheel, wheels, releases) if is_asked_for else None
        )
    for environments in parallel(lambda wheel: _environments(context, plan, wheel), wheels, context.jobs):
        plan.environments += environments

    for release in releases:
        specs = [spec for wheel in release.wheels for spec in plan.environments_of(wheel)]
        if oldest := min(specs, key=lambda spec: spec.target.python, default=None):
            plan.lowest.append(replace(oldest, dependencies=LOWEST))
        _record_untargeted(context, plan, release)
    _note_sources(context, releases)
    return plan


def _suite(context: Context, wheel: Wheel, wheels: Sequence[Wheel], releases: Sequence[ReleaseFiles]) -> Suite:
    """The tests in the project's folder, or else in the sdist. Unstated tools are looked for as `init` does."""
    project = context.project
    sdist = next(release.sdist for release in releases if wheel in release.wheels)
    if sdist and not any(path.exists() for path in project.settings.tests):
        project = _project_in(context, sdist.path)
    settings = project.settings
    require_suite(settings)
    packages = [each.package for each in wheels]
    inputs = lock_inputs_for(project, project.layout.spec(WHEEL), project.layout.specs(), packages)
    assert inputs
    requirements = inputs.requirements
    if {each.name for each in requirements} <= {PYTEST.name} and settings.test_groups is settings.test_extras is None:
        found = find_tools(settings.root, imported_by(settings.tests))
        extras = tuple(extra for extra in found.extras if canonicalize_name(extra) in wheel.package.extras)
        requirements += stated_tools(replace(settings, test_groups=found.groups, test_extras=extras), packages)
        # A pin in such a list is for its author's Python.
        listed = map(parse_requirement, plain_requirements(found.copied))
        requirements += [
            replace(each, specifier=SpecifierSet()) if "==" in str(each.specifier) else each for each in listed
        ]
    context.indexes.remember_logins(requirements)
    members = [Requirement(each.name) for each in wheels if project.own_workspace]
    return Suite(project, LockInputs(requirements=[*requirements, *members], options=inputs.options))


@shared
def _project_in(context: Context, sdist: Path) -> Project:
    settings = context.settings
    root = unpacked(context.runner, sdist)
    start = Path.cwd() if all(path.is_relative_to(Path.cwd()) for path in settings.tests) else settings.root
    names = [relative(path, start) for path in settings.tests]
    if absent := [name for name in names if not (root / name).exists()]:
        raise UsageError(
            f"the tests at {absent[0]} are neither in the project nor in {sdist.name}: correct `tests` or --tests"
        )
    settings = replace(settings, root=root, tests=tuple(root / name for name in names))
    return Project(settings, Reader(root), context.host)


def _environments(context: Context, plan: Plan, wheel: Wheel) -> list[EnvSpec]:
    """Step back to the newest Python that the dependencies have wheels for, but not past one that is named."""
    supported = plan.targets[wheel]
    oldest = next(_on_each(context, plan, wheel, supported.pythons), None)
    if not oldest:
        return []
    released = [python for python in reversed(supported.pythons) if python not in supported.unreleased]
    passed_over: dict[EnvSpec, Sequence[Pin]] = {}
    for newest in _on_each(context, plan, wheel, released):
        is_named = any(python.covers(newest.target.python) for python in supported.named_pythons)
        obstacles = _obstacles(context, newest) if passed_over or (newest != oldest and not is_named) else None
        if obstacles is None or (obstacles and is_named):
            plan.passed_over |= passed_over
            return list(dict.fromkeys([newest, oldest]))
        passed_over[newest] = obstacles
    return list(dict.fromkeys([*itertools.islice(passed_over, 1), oldest]))


def _on_each(context: Context, plan: Plan, wheel: Wheel, pythons: Iterable[Python]) -> Iterator[EnvSpec]:
    """An environment for each of these Pythons that is here. `fetch-python` fetches the first if it is not."""
    host = context.host
    own = [target for target in plan.targets[wheel].targets if host.can_run(target.platform)]
    fitting = [python for python in pythons if own and wheel.package.fits(host.target(python))]
    for python in fitting:
        interpreter = context.resolvers.interpreter(python)
        if not interpreter and python == fitting[0] and context.settings.fetch_python:
            interpreter = _fetched(context, python, wheel.name)
        if interpreter and wheel.package.fits(host.target(interpreter.python)):
            covers = [target for target in own if target.python.covers(interpreter.python)]
            yield EnvSpec(plan.subjects[wheel], host.target(interpreter.python), interpreter=interpreter, covers=covers)


@shared
def _fetched(context: Context, python: Python, package: str) -> Interpreter | None:
    """A failure leaves this Python's claim incomplete, and the other claims go on with the Pythons at hand."""
    folder = context.indexes.client.cache.root / "pythons"
    with claim_result(ClaimKind.PYTHON, str(python), package) as result:
        fetch = functools.partial(
            fetch_python, python, folder, context.runner, context.host, offline=context.settings.offline
        )
        return context.once((fetch_python, python), fetch)
    context.collector.results.append(result)
    return None


def _obstacles(context: Context, spec: EnvSpec) -> list[Pin] | None:
    """What would have to be compiled. It is empty if nothing resolves, and None if nothing is in the way."""
    try:
        return select(context, spec).to_compile or None
    except Defect:
        return []
    except (Unavailable, Mismatch):
        return None  # the install meets it again


def _record_untargeted(context: Context, plan: Plan, release: ReleaseFiles) -> None:
    planned = [wheel for wheel in release.wheels if wheel in plan.targets]
    untargeted = [wheel for wheel in planned if not plan.targets[wheel].targets]
    for wheel in untargeted:
        reason = f"{wheel.filename} is for none of the Pythons and platforms that were checked"
        result = claim_result(ClaimKind.PLATFORM, "other", release.name).skip(reason)
        # A release of which nothing was checked is no pass.
        context.collector.results.append(result.mark_incomplete(reason) if untargeted == planned else result)


def _note_sources(context: Context, releases: Sequence[ReleaseFiles]) -> None:
    """Name each dependency that comes from the workspace or its own source, which a user's installer does not see."""
    workspace = context.project.workspace
    needed = {name for package in wheel_packages(releases) for name in package.dependency_names}
    for name in sorted(needed - {release.name for release in releases}):
        if workspace and workspace.member(name):
            if not workspace.is_virtual(name):
                context.note(f"{name} came from the workspace, not from the index: publish it too")
        elif stated := context.project.sources().of(name):
            context.note(f"{name} has its own source in {stated[0].place}, which your users' installers do not read")
