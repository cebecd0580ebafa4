"""The lock for inputs that are named on the command line, as they are for pip-compile."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.project.layout import BUILD, WHEEL, Layout, LockSpec, is_compiled
from wheelproof.project.lock_inputs import extras_to_lock
from wheelproof.project.project import Project
from wheelproof.system.files import shown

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
