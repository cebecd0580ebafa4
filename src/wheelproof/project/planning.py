"""Which lock files a run is about, and for which targets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.lockfile import read_lock
from wheelproof.model.errors import UsageError
from wheelproof.model.inputs import LocalPackage, TargetInputs
from wheelproof.model.locks import Header, Lock
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target
from wheelproof.project.build_system import is_package, project_field
from wheelproof.project.inputs import LockInputs
from wheelproof.project.layout import WHEEL, Layout, LockSpec, require_one_python
from wheelproof.project.lock_inputs import build_spec, is_build_lock, is_left_over, lock_inputs_for
from wheelproof.project.main_lock import main_file
from wheelproof.project.project import Project
from wheelproof.project.target_inputs import inputs_on
from wheelproof.project.workspace import folders_to_build
from wheelproof.system.files import relative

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
    for spec in [only] if only else _wanted(project, specs, wheels):
        if is_build_lock(project, spec):
            continue
        if is_left_over(project, spec):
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


def _wanted(project: Project, specs: list[LockSpec], wheels: Sequence[LocalPackage]) -> list[LockSpec]:
    """The specs. An application that asks for a build lock does not get a copy of another tool's lock with it."""
    bare = LockSpec(WHEEL)
    if wheels or not project.settings.lock_build or project.layout.existing(bare) or not main_file(project):
        return specs
    return [spec for spec in specs if spec != bare]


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
    if main_file(project):
        return list(builds)
    packages = list(filter(is_package, folders_to_build(project.settings.root)))
    locked = {job.python for job in others}
    needed = []
    for job in builds:
        builds_project = any(job.python.satisfies(project_field(folder, "requires-python")) for folder in packages)
        if builds_project or job.python in locked or job.spec.inputs or job.spec.groups:
            needed.append(job)
    return needed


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


def target_inputs_for(
    project: Project,
    inputs: LockInputs,
    targets: Sequence[Target],
    old: Lock | None,
    staged: Mapping[Path, Lock] | None = None,
) -> dict[Target, TargetInputs]:
    """What a lock must satisfy on each of the targets, which share one Python."""
    layers = read_layers(project, inputs, targets[0].python, staged)
    return {target: inputs_on(target, inputs, layers, old) for target in targets}


def read_layers(
    project: Project, inputs: LockInputs, python: Python, staged: Mapping[Path, Lock] | None
) -> dict[str, tuple[str, Lock]]:
    """The locks that these inputs build on, by name, each with its path from the root."""
    layers = {}
    for name in inputs.layers:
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
