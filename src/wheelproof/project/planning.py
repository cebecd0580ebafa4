"""Which lock files a run is about, for which targets, and on which other locks each builds."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wheelproof.formats.lock_header import is_ours
from wheelproof.formats.locks import format_of, read_lock, requirements
from wheelproof.formats.locks.vcs import is_vcs_lock
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import CARRIED, Header, LocalPackage, Lock, Option, TargetInputs
from wheelproof.model.pins import Via
from wheelproof.model.sources import VIA_SOURCES
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.project.identity import project_field
from wheelproof.project.inputs import LockInputs, inputs_on
from wheelproof.project.kinds import is_package
from wheelproof.project.layout import BUILD, WHEEL, Layout, LockSpec, header_of, is_compiled, require_one_python
from wheelproof.project.lock_inputs import (
    build_spec,
    extras_to_lock,
    is_build_lock,
    is_left_over,
    lock_inputs_for,
    readable_inputs,
)
from wheelproof.project.main_lock import main_file
from wheelproof.project.project import Project
from wheelproof.project.workspace import folders_to_build
from wheelproof.system.files import relative, require_replaceable, shown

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


def input_options(
    project: Project, inputs: LockInputs, python: Python, staged: Mapping[Path, Lock] | None = None
) -> list[Option]:
    """The option lines of the inputs, after those of their layers. pip obeys both under -r and under -c."""
    inherited = []
    for path, lock in read_layers(project, inputs, python, staged).values():
        for option in lock.options:
            if option.name in CARRIED and VIA_SOURCES not in option.via:
                inherited.append(replace(option, via=(Via.file(path),)))
    return [*_with_logins(project, inherited), *inputs.options]


def _with_logins(project: Project, options: list[Option]) -> list[Option]:
    """Put back each login that an input spells out, and that its lock therefore left out."""
    if not any("://" in option.value for option in options):
        return options
    values = {}
    for inputs in readable_inputs(project):
        for option in inputs.options:
            values[option.identity] = option.value
    return [_with_value(option, values) for option in options]


def _with_value(option: Option, values: Mapping[tuple[str, str], str]) -> Option:
    if "${" in option.written:
        return option
    return replace(option, value=values.get(option.identity, option.value))


_DEFAULT_NAME = "requirements"


def named_spec(project: Project, inputs: Sequence[Path], output: Path | None, groups: Sequence[str]) -> LockSpec | None:
    """The one lock that these arguments describe, or None if there are none."""
    if not inputs and not output and not groups:
        return None
    layout = project.layout
    if not inputs and not groups:
        inputs = _default_inputs(layout)
    name = _lock_name(inputs, groups)
    known = None
    if not groups:
        known = _spec_with_inputs(layout, inputs)
    spec = known or LockSpec(name, tuple(inputs), groups=tuple(groups))
    if not output and not spec.output:
        output = compiled_predecessor(layout, spec)
    if not output and not known:
        _require_unused_name(layout, name)
    if output and output in inputs:
        raise UsageError(f"{shown(output)} cannot be both an input and the output")
    if output:
        spec = replace(spec, output=output)
    return _with_extras(project, spec)


def wanted_specs(layout: Layout, named: LockSpec) -> list[LockSpec]:
    """The locks that a run is about, before their extras are settled. `named` holds the command line's arguments."""
    if named.groups:
        return [named]
    if named.inputs:
        return [_spec_with_inputs(layout, named.inputs) or named]
    if named.output:
        return [replace(named, inputs=_default_inputs(layout))]
    return layout.specs()


def compiled_predecessor(layout: Layout, spec: LockSpec) -> Path | None:
    """The lock that pip-compile left beside the input, for as long as the spec has no file of its own."""
    path = layout.predecessor(spec)
    if path and is_compiled(path) and not layout.existing(spec):
        return path
    return None


def _default_inputs(layout: Layout) -> tuple[Path, ...]:
    """The inputs for an --output that comes alone: requirements.in, or else those of the project's only lock."""
    candidates = [spec for spec in layout.specs() if spec.name != WHEEL and spec != LockSpec(BUILD)]
    default = layout.root / f"{_DEFAULT_NAME}.in"
    if default.is_file():
        return (default,)
    if len(candidates) != 1:
        raise UsageError("--output needs to know its input: name one")
    return candidates[0].inputs


def _lock_name(inputs: Sequence[Path], groups: Sequence[str]) -> str:
    if inputs and inputs[0].suffix != ".toml":
        return inputs[0].stem
    return "-".join(groups) or _DEFAULT_NAME


def _spec_with_inputs(layout: Layout, inputs: Sequence[Path]) -> LockSpec | None:
    for spec in layout.specs():
        if spec.inputs and spec.inputs == tuple(inputs):
            return spec
    return None


def _require_unused_name(layout: Layout, name: str) -> None:
    if any(spec.name == name for spec in layout.specs()):
        raise UsageError(f"another lock is already named {name}: name a file for this one with --output")


def _with_extras(project: Project, spec: LockSpec) -> LockSpec:
    """Settle the extras of a lock that has a pyproject.toml among its inputs."""
    paths = [path for path in spec.inputs if path.suffix == ".toml"]
    if spec.name == WHEEL or not paths:
        return spec
    packages = [package for package in map(project.package, paths) if package]
    headers = project.layout.existing(spec).values()
    extras = extras_to_lock(project.settings, spec.extras, headers, packages)
    return replace(spec, extras=extras)


def require_safe_outputs(project: Project, jobs: Sequence[LockJob]) -> None:
    """Raise UsageError if writing one of these locks would replace an input, or any file that is no lock."""
    for job in jobs:
        if _reads_own_output(project, job):
            raise _clash(job.path)
    # One lock may include another, so only a file that no tool wrote counts as another lock's input.
    if hand_written := [job.path for job in jobs if job.path.is_file() and not is_compiled(job.path)]:
        sources = {project.layout.root / "pyproject.toml"}.union(*(inputs.files for inputs in readable_inputs(project)))
        for path in hand_written:
            if path.stat().st_size and _is_among(path, sources):
                raise _clash(path)
    for job in jobs:
        require_replaceable(job.path, "a requirements file of pins", partial(_is_lock, project, job.path))


def _is_lock(project: Project, path: Path, data: bytes) -> bool:
    """Whether the file is a lock, even a damaged one. A list of ranges is not, and nor is prose that mentions a pin."""
    if is_ours(data):
        return True
    if format_of(path, data) is not requirements or is_vcs_lock(data):
        return False
    lock = read_lock(path, project.reader, data)
    if lock.header.python and is_compiled(path):
        return True
    ranges = [pin for pin in lock.pins if not pin.is_exact and not pin.is_faulty]
    pins = [pin for pin in (*lock.pins, *lock.unnamed) if pin.is_exact or pin in lock.source_trees]
    if is_compiled(path):
        return len(pins) >= len(lock.unreadable_lines)
    return bool(pins) and not ranges and not lock.unreadable_lines


def _reads_own_output(project: Project, job: LockJob) -> bool:
    if not job.inputs or not _is_among(job.path, job.inputs.files):
        return False
    if job.path.is_symlink():
        return True
    if job.path.is_file() and not header_of(job.path).is_ours:
        return bool(job.spec.output) or not is_compiled(job.path)
    # A constraint that all locks share may be one of them.
    return bool(job.spec.output) and job.path not in project.settings.constraints


def _is_among(path: Path, files: Iterable[Path]) -> bool:
    return any(_is_same_file(path, file) for file in files)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _clash(path: Path) -> UsageError:
    return UsageError(f"{shown(path)} cannot be both an input and the output: name another file for the lock")
