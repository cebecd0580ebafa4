"""Which lock files a run is about, for which targets, and from which inputs."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.lockfile import read_lock
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import Header, LocalPackage, Lock, Requirement, TargetInputs, parse_requirement
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.model.text import nearest
from wheelproof.model.via import Via
from wheelproof.project.build_system import is_package, project_field
from wheelproof.project.inputs import VIA_PYTEST_ARGUMENTS, LockInputs, read_inputs, require_extras
from wheelproof.project.layout import BUILD, WHEEL, Layout, LockSpec, require_one_python
from wheelproof.project.overrides import with_overrides
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.suite import suite_requirements
from wheelproof.project.workspace import Member, folders_to_build, members_to_build
from wheelproof.system.files import relative, shown

_BUILD_LOCK_OFF = "lock-build is off, so nothing keeps it current"


@dataclass(frozen=True)
class LockJob:
    """One lock file, with what it is made from."""

    spec: LockSpec
    python: Python
    path: Path
    inputs: LockInputs | None  # None for the wheel's lock when neither a wheel nor a stand-in is at hand

    def targets(self, platforms: Sequence[Platform]) -> list[Target]:
        return [Target(self.python, platform) for platform in platforms]


@dataclass(frozen=True)
class LockPlan:
    jobs: list[LockJob]
    excluded: dict[Path, str]  # locks for a Python that the wheel rules out, each with the reason


def lock_path(layout: Layout, spec: LockSpec, python: Python) -> Path:
    """The lock to read for a Python: 3.11.2's own if there is one, else that of 3.11."""
    exact = layout.path(spec, python)
    series = layout.path(spec, python.series)
    if not exact.exists() and series.exists():
        return series
    return exact


def lock_folders(layout: Layout, only: LockSpec | None) -> set[Path]:
    """The folders of the project's locks, and that of the lock which the command line names."""
    specs = layout.specs()
    if only:
        specs.append(only)
    return {layout.template(spec).parent for spec in specs}


def read_existing(project: Project, path: Path) -> Lock | None:
    """The lock at a path, if there is one."""
    if not path.exists():
        return None
    return read_lock(path, project.reader)


def plan(
    project: Project, wheels: Sequence[LocalPackage], only: LockSpec | None = None, *, writing: bool = False
) -> LockPlan:
    """A job for each lock and Python."""
    layout = project.layout
    specs = layout.specs()
    headers = project.headers()
    jobs = []
    excluded = {}
    for spec in [only] if only else specs:
        if is_build_lock(project, spec):
            continue
        if _is_left_over(project, spec):
            excluded.update(dict.fromkeys(layout.existing(spec), _BUILD_LOCK_OFF))
            continue
        inputs = lock_inputs_for(project, spec, specs, wheels)
        existing = list(layout.existing(spec).values())
        if not inputs and not existing and not spec.inputs:
            continue
        pythons = _pythons(project, spec, existing, headers, is_named=only is not None)
        require_one_python(layout, spec, pythons)
        for python in pythons:
            path = layout.path(spec, python)
            if reason := _why_excluded(inputs, python):
                excluded[path] = reason
                continue
            if not writing:
                path = lock_path(layout, spec, python)
            jobs.append(LockJob(spec, python, path, inputs))
    if is_build_lock(project, only or build_spec(layout)):
        jobs.extend(_needed(project, build_jobs(project, writing=writing), jobs))
    if writing:
        _require_distinct_paths(jobs)
    return LockPlan(jobs, excluded)


def build_spec(layout: Layout) -> LockSpec:
    """The spec of the build lock, which has inputs only if the user has a lock of that name."""
    return next((spec for spec in layout.specs() if spec.name == BUILD), LockSpec(BUILD))


def is_build_lock(project: Project, spec: LockSpec) -> bool:
    """Whether the lock gets the build requirements. Without the setting, one that is named `build` is ordinary."""
    if not project.settings.lock_build or spec.name != BUILD:
        return False
    own = build_spec(project.layout)
    return spec.inputs == own.inputs and project.layout.template(spec) == project.layout.template(own)


def _is_left_over(project: Project, spec: LockSpec) -> bool:
    """Whether the spec stands only for the files that `lock-build` once wrote."""
    return spec == LockSpec(BUILD) and spec not in project.layout.configured


def build_jobs(project: Project, *, writing: bool) -> list[LockJob]:
    """A job for the build lock of each of the run's Pythons."""
    layout = project.layout
    spec = build_spec(layout)
    inputs = lock_inputs_for(project, spec, layout.specs(), wheels=())
    existing = list(layout.existing(spec).values())
    pythons = _pythons(project, spec, existing, project.headers(), is_named=False)
    require_one_python(layout, spec, pythons)
    if writing:
        return [LockJob(spec, python, layout.path(spec, python), inputs) for python in pythons]
    return [LockJob(spec, python, lock_path(layout, spec, python), inputs) for python in pythons]


def beside_build_lock(project: Project, jobs: Sequence[LockJob], only: LockSpec | None) -> list[LockJob]:
    """The jobs whose locks a build lock serves. They are all of the project's, even in a run about that lock alone."""
    if only:
        jobs = plan(project, wheels=()).jobs
    return [job for job in jobs if not is_build_lock(project, job.spec)]


def _needed(project: Project, builds: Iterable[LockJob], others: Sequence[LockJob]) -> list[LockJob]:
    """The build jobs, but for Pythons under which nothing can be built."""
    packages = list(filter(is_package, folders_to_build(project.settings.root)))
    locked = {job.python for job in others}
    needed = []
    for job in builds:
        builds_project = any(job.python.satisfies(project_field(folder, "requires-python")) for folder in packages)
        if builds_project or job.python in locked or job.spec.inputs or job.spec.groups:
            needed.append(job)
    return needed


def own_build_inputs(project: Project, spec: LockSpec) -> LockInputs:
    """What the user's own files ask of the build lock. No override or exclusion holds, since no build obeys one."""
    specs = project.layout.specs()
    _require_known_constraining_locks(spec, specs)
    spec = replace(spec, constraints=(*spec.constraints, *project.settings.constraints))
    return read_inputs(spec, project.layout, project.reader, specs, read_package=project.package)


def _build_lock_inputs(project: Project, spec: LockSpec) -> LockInputs:
    """The part of a build lock's inputs that files tell. It may have taken an index from any other lock's."""
    inputs = own_build_inputs(project, spec)
    inputs.is_partial = True
    for other in readable_inputs(project):
        inputs.options.extend(other.options)
    return inputs


def _pythons(
    project: Project, spec: LockSpec, existing: Sequence[Header], all_headers: Sequence[Header], *, is_named: bool
) -> list[Python]:
    """The Pythons for which this run has a lock. `existing` has the headers of that lock's own files."""
    if not existing:
        return project.pythons(all_headers)
    pythons = project.pythons(existing if is_named else all_headers)
    if project.layout.is_per_python(spec):
        return pythons
    return _pythons_of_single_file(project, existing[0], pythons, is_named=is_named)


def _pythons_of_single_file(project: Project, header: Header, pythons: list[Python], *, is_named: bool) -> list[Python]:
    """One file serves one Python. A run for other Pythons skips it, unless the file was asked for by name."""
    chosen = project.settings.chosen_pythons
    if not header.python:
        if chosen:
            return pythons
        running = project.host.python.series
        if running in pythons:
            return [running]
        return pythons[:1]
    if not chosen or header.python in chosen:
        return [header.python]
    if is_named:
        return pythons
    return []


def _why_excluded(inputs: LockInputs | None, python: Python) -> str | None:
    """The reason, if the lock is for wheels and none of them supports this Python."""
    if not inputs or not inputs.wheels:
        return None
    if any(python.satisfies(wheel.requires_python) for wheel in inputs.wheels):
        return None
    wheel = inputs.wheels[0]
    return f"{wheel.name} requires Python {wheel.requires_python}"


def _require_distinct_paths(jobs: Sequence[LockJob]) -> None:
    paths = {job.path for job in jobs}
    if len(paths) < len(jobs):
        raise UsageError("two locks have the same output file")


def lock_inputs_for(
    project: Project, spec: LockSpec, specs: list[LockSpec], wheels: Sequence[LocalPackage]
) -> LockInputs | None:
    """Read what a lock is made from. None for the wheel's lock when neither a wheel nor a stand-in is at hand."""
    if is_build_lock(project, spec) or _is_left_over(project, spec):
        return _build_lock_inputs(project, spec)
    _require_known_constraining_locks(spec, specs)
    constraints = (*spec.constraints, *project.settings.constraints)
    spec = replace(spec, constraints=constraints)
    if spec.name == WHEEL:
        inputs = _wheel_lock_inputs(project, spec, specs, wheels)
    else:
        inputs = _other_lock_inputs(project, spec, specs)
    if inputs:
        existing = list(project.layout.existing(spec).values())
        inputs.header = with_overrides(inputs.header, project.settings, existing)
    return inputs


def _other_lock_inputs(project: Project, spec: LockSpec, specs: list[LockSpec]) -> LockInputs:
    if not spec.inputs and not spec.groups:
        raise UsageError(f"the lock {spec.name} has no inputs, no groups and no {spec.name}.in")
    inputs = read_inputs(spec, project.layout, project.reader, specs, read_package=project.package)
    require_extras(spec.extras or (), inputs.wheels)
    return inputs


def readable_inputs(project: Project) -> Iterator[LockInputs]:
    """The inputs of each of the project's locks. A fault in one is left for the run that is about that lock."""
    specs = project.layout.specs()
    for spec in specs:
        constraints = (*spec.constraints, *project.settings.constraints)
        files = tuple(path for path in spec.inputs if path.suffix != ".toml")
        with contextlib.suppress(UsageError):
            yield read_inputs(
                LockSpec(spec.name, files, constraints=constraints), project.layout, project.reader, specs
            )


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
    inputs.requirements.extend(_virtual_root_requirements(project))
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
    if locked_for - {package.name}:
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


def _virtual_root_requirements(project: Project) -> list[Requirement]:
    """The dependencies of a workspace's root that has no wheel. Its commands and tests need them."""
    root = project.layout.root
    members = members_to_build(root)
    if not members or any(member.folder == root for member in members):
        return []
    package = project.package(root / "pyproject.toml")
    if not package:
        return []
    requirements = []
    for text in package.requires:
        requirement = parse_requirement(text)
        place = package.place_of(requirement.name)
        requirements.append(replace(requirement, place=place, via=Via(f"{package.name} (pyproject.toml)")))
    return requirements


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


def target_inputs_for(
    project: Project,
    sources: LockInputs,
    targets: Sequence[Target],
    old: Lock | None,
    staged: Mapping[Path, Lock] | None = None,
) -> dict[Target, TargetInputs]:
    """What a lock must satisfy on each of the targets, which share one Python."""
    layers = read_layers(project, sources, targets[0].python, staged)
    return {target: sources.inputs(target, layers, old) for target in targets}


def read_layers(
    project: Project, sources: LockInputs, python: Python, staged: Mapping[Path, Lock] | None
) -> dict[str, tuple[str, Lock]]:
    """The locks that these inputs build on, by name, each with its path from the root."""
    layers = {}
    for name in sources.layers:
        if layer := _layer(project, name, python, staged or {}):
            layers[name] = layer
    return layers


def _layer(project: Project, name: str, python: Python, staged: Mapping[Path, Lock]) -> tuple[str, Lock] | None:
    """A lock that another builds on, with its path from the root. It is taken from `staged`, else from disk."""
    layout = project.layout
    spec = layout.spec(name)
    path = layout.path(spec, python)
    lock = staged.get(path)
    if not lock:
        path = lock_path(layout, spec, python)
        lock = read_existing(project, path)
    if not lock:
        return None
    return relative(path, layout.root), lock
