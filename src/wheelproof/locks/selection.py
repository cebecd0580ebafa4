"""Which locks to verify, for which Pythons, and against which inputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.formats.pyproject import read_project
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.locks import Lock, TargetInputs
from wheelproof.model.targets import Python, Target
from wheelproof.project.inputs import LockInputs, read_inputs
from wheelproof.project.layout import Layout, LockSpec, header_of, orphaned_locks
from wheelproof.project.lock_inputs import lock_inputs_for, needs_backend
from wheelproof.project.main_lock import tool_lock_paths
from wheelproof.project.planning import target_inputs_for
from wheelproof.project.project import Project
from wheelproof.system.files import absolute, read_bytes, shown


@dataclass(frozen=True)
class VerifyJob:
    path: Path
    pythons: list[Python]
    inputs: LockInputs | None  # None if what the lock was made from is not known
    orphaned: Finding | None = None


def select_locks(project: Project, named: Sequence[Path], input_paths: Sequence[Path]) -> list[VerifyJob]:
    """The named locks; or with none, every lock of the project, each with its own inputs."""
    layout = project.layout
    specs = layout.specs()
    given = None
    if input_paths:
        given = read_inputs(LockSpec("", tuple(input_paths)), layout, project.reader, [])
    owners = {}
    if not named:
        owners = _owners(layout, specs)
    paths = named or [*owners, *layout.files()] or tool_lock_paths(layout.root)
    if not paths:
        raise UsageError(f"there is no lock in {shown(layout.folder)}: name one, or run `wheelproof lock`")
    pythons_by_path = _pythons_by_path(project, paths, named_count=len(named))
    own_inputs = {}
    if not given:
        own_inputs = _inputs_by_path(project, owners, specs)
    orphans = orphaned_locks(layout)
    jobs = []
    for path, pythons in pythons_by_path.items():
        if pythons:
            inputs = given or own_inputs.get(path) or _inputs_if_empty(project, path, specs)
            jobs.append(VerifyJob(path, pythons, inputs, orphans.get(path)))
    return jobs


def covers_project(layout: Layout, named: Sequence[Path]) -> bool:
    """Whether verifying the named locks leaves out none of the project's."""
    return not named or set(layout.files()) <= set(named)


def relocking_arguments(layout: Layout, named: Sequence[Path], input_paths: Sequence[Path]) -> dict[str, object]:
    """What `lock` must be told to regenerate the one named file, if that is not among the project's locks."""
    if len(named) != 1 or named[0].suffix == ".toml" or layout.owner(named[0], layout.specs()):
        return {}
    header = header_of(named[0])
    inputs = input_paths or [absolute(source, layout.root) for source in header.sources]
    if not inputs and not header.groups:
        beside = named[0].with_suffix(".in")  # pip-compile's convention. Otherwise only the user knows the input
        return {"inputs": [shown(beside) if beside.is_file() else "INPUT"], "output": shown(named[0])}
    return {"inputs": list(map(shown, inputs)), "groups": header.groups, "output": shown(named[0])}


def inputs_by_target(project: Project, job: VerifyJob, lock: Lock) -> dict[Target, TargetInputs | None]:
    """Each target to verify the lock for, with what it must satisfy there if that is known."""
    platforms = project.platforms([lock.header])
    inputs: dict[Target, TargetInputs | None] = {}
    for python in job.pythons:
        targets = [Target(python, platform) for platform in platforms]
        if job.inputs:
            inputs.update(target_inputs_for(project, job.inputs, targets, lock))
        else:
            inputs.update(dict.fromkeys(targets))
    return inputs


def share_of_pythons(
    chosen: Sequence[Python], own: Python, locked: Collection[Python | None], *, is_named: bool
) -> list[Python]:
    """The chosen Pythons that one of several locks is verified for. `locked` has the Python of each of them.

    A Python goes to the lock that was made for it. One that has no lock goes to every lock that was named.
    """
    matching = []
    without_lock = []
    for python in chosen:
        if python in locked:
            if python == own:
                matching.append(python)
        elif python.series == own:
            matching.append(python)
        elif is_named and python.series not in locked:
            without_lock.append(python)
    return matching + without_lock


def _pythons_by_path(project: Project, paths: Sequence[Path], *, named_count: int) -> dict[Path, list[Python]]:
    chosen = project.settings.chosen_pythons
    headers = {path: header_of(path) for path in dict.fromkeys(paths)}
    locked = {header.python for header in headers.values()}
    pythons = {}
    for path, header in headers.items():
        if not chosen and header.python:
            pythons[path] = [header.python]
        elif not chosen:
            pythons[path] = project.pythons([])
        elif not header.python or named_count == 1:
            pythons[path] = list(chosen)
        else:
            pythons[path] = share_of_pythons(chosen, header.python, locked, is_named=named_count > 0)
    if unserved := set(chosen).difference(*pythons.values()):
        raise UsageError(f"there is no lock for Python {min(unserved)} in {shown(project.layout.folder)}")
    return pythons


def _owners(layout: Layout, specs: Sequence[LockSpec]) -> dict[Path, LockSpec]:
    return {path: spec for spec in specs for path in layout.existing(spec)}


def _inputs_if_empty(project: Project, path: Path, specs: list[LockSpec]) -> LockInputs | None:
    """A lock with no pins installs without a word, so only its input can tell whether it is right."""
    data = read_bytes(path)
    if b"--hash" in data or b"[[package" in data:
        return None
    lock = read_lock(path, project.reader, data)
    layout = project.layout
    if lock.pins or lock.problems or lock.tool:
        return None
    if owner := layout.owner(path, specs):
        return _inputs_by_path(project, {path: owner}, specs)[path]
    beside = path.with_name("pyproject.toml") if path.suffix == ".toml" else path.with_suffix(".in")
    sources = [absolute(source, layout.root) for source in lock.header.sources] or [beside]
    if all(source.is_file() and (source.suffix != ".toml" or read_project(source)) for source in sources):
        return read_inputs(LockSpec("", tuple(sources)), layout, project.reader, [])
    return None


def _inputs_by_path(
    project: Project, owners: Mapping[Path, LockSpec], specs: list[LockSpec]
) -> dict[Path, LockInputs | None]:
    """The inputs of each file. The files of one lock share them, so they are read once."""
    by_spec = {}
    for spec in dict.fromkeys(owners.values()):
        # Verifying runs no code of the project's, so inputs that only a build can tell stay unknown.
        if not needs_backend(project, [spec], has_wheels=True):
            by_spec[spec] = lock_inputs_for(project, spec, specs, wheels=())
    return {path: by_spec.get(spec) for path, spec in owners.items()}
