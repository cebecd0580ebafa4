"""Which lock files a run is about, for which targets, and from which sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.lockfile import read_lock
from wheelproof.formats.project import read_project
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import LocalPackage, Lock, Requirement, TargetInputs
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.model.text import nearest
from wheelproof.model.via import Via
from wheelproof.project.inputs import LockInputs, read_inputs, require_extras
from wheelproof.project.layout import WHEEL, Layout, LockSpec, is_compiled, require_one_python
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.files import relative, shown


@dataclass(frozen=True)
class LockJob:
    spec: LockSpec
    python: Python
    path: Path
    sources: LockInputs | None  # None for the wheel's lock when neither a wheel nor a stand-in is at hand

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
    return series if not exact.exists() and series.exists() else exact


def named_spec(project: Project, inputs: Sequence[Path], output: Path | None, groups: Sequence[str]) -> LockSpec:
    """The lock for inputs that were named on the command line, as they are for pip-compile."""
    layout, settings = project.layout, project.settings
    if not inputs and not groups:
        candidates = [spec for spec in layout.specs() if spec.name != WHEEL]
        if (default := layout.root / "requirements.in").is_file():
            candidates = [LockSpec("requirements", (default,))]
        if len(candidates) != 1:
            raise UsageError("--output needs to know its input: name one")
        inputs = candidates[0].inputs
    first = inputs[0].stem if inputs and inputs[0].suffix != ".toml" else "-".join(groups) or "requirements"
    known = next((spec for spec in layout.specs() if spec.inputs == tuple(inputs) and inputs and not groups), None)
    spec = known or LockSpec(first, tuple(inputs), groups=tuple(groups))
    earlier = layout.predecessor(spec)
    if not output and not spec.output and earlier and is_compiled(earlier) and not layout.existing(spec):
        output = earlier
    if not output and not known and any(other.name == first for other in layout.specs()):
        raise UsageError(f"another lock is already named {first}: name a file for this one with --output")
    if output in inputs:
        raise UsageError(f"{shown(inputs[0])} cannot be both an input and the output")
    spec = replace(spec, output=output or spec.output)
    if spec.name != WHEEL and any(path.suffix == ".toml" for path in inputs):
        projects = list(filter(None, (read_project(path) for path in inputs if path.suffix == ".toml")))
        recorded = [extra for header in layout.existing(spec).values() for extra in header.extras]
        spec = replace(spec, extras=_extras(settings, spec.extras, recorded, projects))
    return spec


def plan(
    project: Project, wheels: Sequence[LocalPackage], only: LockSpec | None = None, *, writing: bool = False
) -> LockPlan:
    """A job for each lock and Python."""
    layout, settings = project.layout, project.settings
    specs = layout.specs()
    jobs = []
    excluded = {}
    headers = project.headers()
    for spec in [only] if only else specs:
        sources = lock_inputs_for(project, spec, specs, wheels)
        existing = list(layout.existing(spec).values())
        if not sources and not existing and not spec.inputs:
            continue
        pythons = project.pythons(existing if only and existing else headers)
        if not layout.is_per_python(spec) and existing and (existing[0].python or not settings.chosen_pythons):
            own = existing[0].python or (running if (running := project.host.python.series) in pythons else pythons[0])
            # One file serves one Python. A run for other Pythons passes it by, unless the file was asked for by name.
            chosen = settings.chosen_pythons
            pythons = [own] if not chosen or own in chosen else pythons if only else []
        require_one_python(layout, spec, pythons)
        for python in pythons:
            if not (sources and sources.wheels) or any(python.satisfies(w.requires_python) for w in sources.wheels):
                path = layout.path(spec, python) if writing else lock_path(layout, spec, python)
                jobs.append(LockJob(spec, python, path, sources))
            else:
                reason = f"{sources.wheels[0].name} requires Python {sources.wheels[0].requires_python}"
                excluded[layout.path(spec, python)] = reason
    if len({job.path for job in jobs}) < len(jobs) and writing:
        raise UsageError("two locks have the same output file")
    return LockPlan(jobs, excluded)


def lock_inputs_for(
    project: Project, spec: LockSpec, specs: list[LockSpec], wheels: Sequence[LocalPackage]
) -> LockInputs | None:
    layout, settings = project.layout, project.settings
    names = [other.name for other in specs]
    if unknown := [name for name in spec.constrained_by if name not in names]:
        raise UsageError(
            f"there is no lock {unknown[0]} to constrain {spec.name}; did you mean {nearest(unknown[0], names)}?"
        )
    spec = replace(spec, constraints=(*spec.constraints, *settings.constraints))
    if spec.name != WHEEL:
        if not spec.inputs and not spec.groups:
            raise UsageError(f"the lock {spec.name} has no inputs, no groups and no {spec.name}.in")
        sources = read_inputs(spec, layout, project.reader, specs)
        require_extras(spec.extras or (), sources.wheels)
        return sources
    headers = layout.existing(spec).values()
    if not wheels and (own := read_project(layout.root / "pyproject.toml")):
        wheels = [own] if all(set(header.wheels) <= {own.name} for header in headers) else []
    if not wheels:
        require_extras(settings.chosen_extras, ())
        return None
    stated = spec.extras if spec.extras is not None else settings.extras
    extras = _extras(settings, stated, [extra for header in headers for extra in header.extras], wheels)
    sources = read_inputs(replace(spec, extras=extras), layout, project.reader, specs, wheels)
    if layout.tests() or "--pyargs" in settings.pytest_args:
        folder = relative(layout.folder, layout.root)
        sources.requirements.append(
            Requirement("pytest", place=Place(shown(layout.folder)), via=Via(f"{folder}/test_*.py"))
        )
    return sources


def _extras(
    settings: Settings, stated: Sequence[str] | None, recorded: Sequence[str], wheels: Sequence[LocalPackage]
) -> tuple[str, ...]:
    """Like platforms, extras stay in a lock until the settings take them out."""
    offered = {extra for wheel in wheels for extra in wheel.extras}
    asked = [*(stated or ()), *settings.chosen_extras]
    require_extras(asked, wheels)
    kept = offered if settings.all_extras else offered.intersection(recorded if stated is None else ())
    return (*sorted(kept), *asked)


def target_inputs_for(
    project: Project,
    sources: LockInputs,
    targets: Sequence[Target],
    old: Lock | None,
    staged: Mapping[Path, Lock] | None = None,
) -> dict[Target, TargetInputs]:
    """The targets share one Python. A lock that this one builds on is taken from `staged`, else from disk."""
    layout, layers = project.layout, {}
    for name in sources.layers:
        spec = layout.spec(name)
        path = layout.path(spec, targets[0].python)
        if not (lock := (staged or {}).get(path)) and (path := lock_path(layout, spec, targets[0].python)).exists():
            lock = read_lock(path, project.reader)
        if lock:
            layers[name] = relative(path, layout.root), lock
    return {target: sources.inputs(target, layers, old) for target in targets}
