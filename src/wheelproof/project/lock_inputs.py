"""Gathering the inputs of each kind of lock: the wheel's, the build lock, and the others."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.pyproject import group_requirements, read_project
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Header, LocalPackage, Lock
from wheelproof.model.pins import Requirement, Via, parse_requirement
from wheelproof.model.text import nearest
from wheelproof.project.inputs import VIA_PYTEST_ARGUMENTS, LockInputs, read_inputs, require_extras
from wheelproof.project.kinds import is_application
from wheelproof.project.layout import BUILD, WHEEL, Layout, LockSpec
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.suite import member_requirements, suite_requirements
from wheelproof.project.workspace import Member, folders_to_build, members_to_build
from wheelproof.system.files import read_toml, relative, shown


def lock_inputs_for(
    project: Project, spec: LockSpec, specs: list[LockSpec], wheels: Sequence[LocalPackage]
) -> LockInputs | None:
    """Read what a lock is made from. None for the wheel's lock when neither a wheel nor a stand-in is at hand."""
    if is_build_lock(project, spec) or is_left_over(project, spec):
        return _build_lock_inputs(project, spec)
    _require_known_constraining_locks(spec, specs)
    spec = _with_shared_constraints(project, spec)
    if spec.name == WHEEL:
        inputs = _wheel_lock_inputs(project, spec, specs, wheels)
    else:
        inputs = _other_lock_inputs(project, spec, specs)
    if inputs:
        existing = list(project.layout.existing(spec).values())
        inputs.header = with_overrides(inputs.header, project.settings, existing)
    return inputs


def build_spec(layout: Layout) -> LockSpec:
    """The spec of the build lock, which has inputs only if the user has a lock of that name."""
    return next((spec for spec in layout.specs() if spec.name == BUILD), LockSpec(BUILD))


def is_build_lock(project: Project, spec: LockSpec) -> bool:
    """Whether the lock gets the build requirements. Without the setting, one that is named `build` is ordinary."""
    if not project.settings.lock_build or spec.name != BUILD:
        return False
    own = build_spec(project.layout)
    return spec.inputs == own.inputs and project.layout.template(spec) == project.layout.template(own)


def is_left_over(project: Project, spec: LockSpec) -> bool:
    """Whether the spec stands only for the files that `lock-build` once wrote."""
    return spec == LockSpec(BUILD) and spec not in project.layout.configured


def own_build_inputs(project: Project, spec: LockSpec) -> LockInputs:
    """What the user's own files ask of the build lock. No override or exclusion holds, since no build obeys one."""
    specs = project.layout.specs()
    _require_known_constraining_locks(spec, specs)
    spec = _with_shared_constraints(project, spec)
    return read_inputs(spec, project.layout, project.reader, specs, read_package=project.package)


def _build_lock_inputs(project: Project, spec: LockSpec) -> LockInputs:
    """The part of a build lock's inputs that files tell. It may have taken an index from any other lock's."""
    inputs = own_build_inputs(project, spec)
    inputs.is_partial = True
    for other in readable_inputs(project):
        inputs.options.extend(other.options)
    return inputs


def _other_lock_inputs(project: Project, spec: LockSpec, specs: list[LockSpec]) -> LockInputs:
    if not spec.inputs and not spec.groups:
        raise UsageError(f"the lock {spec.name} has no inputs, no groups and no {spec.name}.in")
    inputs = read_inputs(spec, project.layout, project.reader, specs, read_package=project.package)
    require_extras(spec.extras or (), inputs.wheels)
    return inputs


def readable_inputs(project: Project, specs: list[LockSpec] | None = None) -> Iterator[LockInputs]:
    """The inputs of each of the project's locks. A fault in one is left for the run that is about that lock."""
    specs = specs or project.layout.specs()
    for spec in specs:
        files = tuple(path for path in spec.inputs if path.suffix != ".toml")
        only_files = _with_shared_constraints(project, LockSpec(spec.name, files, constraints=spec.constraints))
        with contextlib.suppress(UsageError):
            yield read_inputs(only_files, project.layout, project.reader, specs)


def _with_shared_constraints(project: Project, spec: LockSpec) -> LockSpec:
    return replace(spec, constraints=(*spec.constraints, *project.settings.constraints))


def _require_known_constraining_locks(spec: LockSpec, specs: Sequence[LockSpec]) -> None:
    names = [other.name for other in specs]
    for name in spec.constrained_by:
        if name not in names:
            suggestion = nearest(name, names)
            raise UsageError(f"there is no lock {name} to constrain {spec.name}; did you mean {suggestion}?")


def _wheel_lock_inputs(
    project: Project, spec: LockSpec, specs: list[LockSpec], wheels: Sequence[LocalPackage]
) -> LockInputs | None:
    layout = project.layout
    settings = project.settings
    headers = layout.existing(spec).values()
    wheels = wheels or _stand_in(project, headers)
    if not wheels:
        require_extras(settings.chosen_extras, ())
        return None
    stated = spec.extras
    if stated is None:
        stated = settings.extras
    extras = extras_to_lock(settings, stated, headers, wheels)
    inputs = read_inputs(replace(spec, extras=extras), layout, project.reader, specs, wheels, project.package)
    inputs.requirements.extend(member_requirements(project, wheels))
    inputs.requirements.extend(suite_requirements(settings, wheels))
    if layout.tests():
        inputs.requirements.append(_pytest_requirement(layout))
    elif settings.pytest_args and not settings.tests:
        inputs.requirements.append(Requirement("pytest", via=VIA_PYTEST_ARGUMENTS))
    return inputs


def _stand_in(project: Project, headers: Iterable[Header]) -> list[LocalPackage]:
    """The project in place of its wheel, unless a lock was made for some other wheel too."""
    if members := members_to_build(project.layout.root):
        return _members_standing_in(project, members)
    package = project.package(project.layout.root / "pyproject.toml")
    if not package:
        return []
    locked_for = {name for header in headers for name in header.wheels}
    # An application has no wheels, so another name in its lock is its own from before a rename.
    if locked_for - {package.name} and not is_application(project.layout.root):
        return []
    return [package]


def _members_standing_in(project: Project, members: Sequence[Member]) -> list[LocalPackage]:
    """All of a workspace's packages in place of their wheels, or none if the dependencies of one are unknown."""
    packages = []
    for member in members:
        package = project.package(member.folder / "pyproject.toml")
        if not package:
            return []
        packages.append(package)
    return packages


def _pytest_requirement(layout: Layout) -> Requirement:
    folder = relative(layout.folder, layout.root)
    place = Place(shown(layout.folder))
    return Requirement("pytest", place=place, via=Via(f"{folder}/test_*.py"))


def extras_to_lock(
    settings: Settings, stated: Sequence[str] | None, headers: Iterable[Header], wheels: Sequence[LocalPackage]
) -> tuple[str, ...]:
    """The extras that a lock covers. Like platforms, they stay in it until the settings take them out."""
    asked = [*(stated or ()), *settings.chosen_extras]
    require_extras(asked, wheels)
    offered = {extra for wheel in wheels for extra in wheel.extras}
    if settings.all_extras:
        kept = offered
    elif stated is None:
        recorded = {extra for header in headers for extra in header.extras}
        kept = offered & recorded
    else:
        kept = set()
    return (*sorted(kept), *asked)


def with_overrides(header: Header, settings: Settings, existing: Sequence[Header]) -> Header:
    """Add the overrides, the exclusions and the choice about extras.

    What a flag has put in a lock stays there until a setting or another flag says otherwise, as its platforms do.
    """
    excluded = set(map(canonicalize_name, settings.exclude or ()))
    unsafe = set(map(str, map(canonicalize_name, settings.chosen_exclude)))
    if settings.exclude is None:
        unsafe.update(name for other in existing for name in other.unsafe)
    keeps_extras = any(other.keeps_extras for other in existing)
    if settings.strip_extras is not None:
        keeps_extras = not settings.strip_extras
    return replace(
        header,
        overrides=tuple(sorted({parse_requirement(text).with_marker for text in settings.overrides})),
        excluded=tuple(sorted(excluded)),
        unsafe=tuple(sorted(unsafe - excluded)),
        keeps_extras=keeps_extras,
    )


def unused_overrides(settings: Settings, locks: Iterable[Lock]) -> Iterator[Finding]:
    """Overrides of packages that none of the locks pins. One with a marker may be there to drop its package."""
    pinned = {pin.name for lock in locks for pin in lock.pins}
    place = Place(shown(settings.root / "pyproject.toml"))
    for override in map(parse_requirement, settings.overrides):
        if override.name not in pinned and not override.marker:
            message = f"the override {override} changes nothing, since nothing needs {override.name}"
            yield Rule.UNUSED_OVERRIDE.at(place, message, package=override.name)


def is_dynamic(pyproject: Path) -> bool:
    """Whether there is a project to build in this file's folder, and the file does not state its dependencies."""
    if pyproject.name != "pyproject.toml" or read_project(pyproject) or is_application(pyproject.parent):
        return False
    if pyproject.with_name("setup.py").is_file():
        return True
    if not pyproject.is_file():
        return False
    match read_toml(pyproject):
        case {"build-system": _} | {"project": _, "tool": {"setuptools": _}}:
            return True
    return pyproject.with_name("setup.cfg").is_file()


def needs_backend(project: Project, specs: Sequence[LockSpec], *, has_wheels: bool) -> list[Path]:
    """The pyproject.toml of each project that these locks are made from, and that only a build explains."""
    own = project.layout.root / "pyproject.toml"
    paths: list[Path] = []
    for spec in specs:
        paths.extend(path for path in spec.inputs if path.suffix == ".toml")
        if spec.name == WHEEL and not has_wheels and _wants_wheel_lock(project, spec, specs):
            paths.extend(folder / "pyproject.toml" for folder in folders_to_build(project.layout.root))
        if spec.groups and not spec.inputs and _group_requires_project(own, spec.groups):
            paths.append(own)
    return list(filter(is_dynamic, dict.fromkeys(paths)))


def _wants_wheel_lock(project: Project, spec: LockSpec, specs: Sequence[LockSpec]) -> bool:
    """A project that has other locks, and no sign of this one, is not built unasked."""
    if len(specs) == 1 or spec.inputs or project.layout.existing(spec):
        return True
    if project.settings.asked_extras or project.settings.all_extras:
        return True
    return any(WHEEL in other.constrained_by for other in specs)


def _group_requires_project(pyproject: Path, groups: Sequence[str]) -> bool:
    table = read_toml(pyproject).get("project")
    if not isinstance(table, dict):
        return False
    name = canonicalize_name(str(table.get("name")))
    for group in groups:
        if any(requirement.name == name for requirement in group_requirements(pyproject, group, Via(group))):
            return True
    return False
