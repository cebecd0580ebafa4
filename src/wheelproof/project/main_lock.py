"""Which of an application's locks holds what it runs with."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.model.text import some
from wheelproof.project.kinds import is_application, kind_of
from wheelproof.project.layout import BUILD, WHEEL, LockSpec
from wheelproof.project.lock_inputs import is_left_over, lock_inputs_for
from wheelproof.project.project import Project
from wheelproof.project.tool_locks import tool_lock_paths
from wheelproof.system.files import read_bytes

MAIN_NAMES = ("main", "production", "prod", "requirements", "app", "base")  # `base` last, since the others build on it
TEST_LOCK_NAMES = ("test", "tests", "testing", "requirements-test", "test-requirements", "dev", "requirements-dev")
TOOL_NAMES = (*TEST_LOCK_NAMES, "dev-requirements", "docs", "lint", BUILD, WHEEL)


@dataclass(frozen=True)
class MainLock:
    """Either one of the project's own locks, or a file that something else keeps."""

    spec: LockSpec | None = None
    file: Path | None = None


def main_lock(project: Project) -> MainLock:
    """Raises UsageError if the project has none, or if several could be it."""
    layout = project.layout
    specs = {spec.name: spec for spec in layout.specs()}
    for name in MAIN_NAMES:
        if name in specs:
            return MainLock(specs[name])
    if paths := tool_lock_paths(layout.root):
        return MainLock(file=paths[0])
    package = project.package(layout.root / "pyproject.toml")
    if package and package.requires:
        return MainLock(specs[WHEEL])
    if candidates := [spec for spec in specs.values() if spec.inputs and spec.name not in TOOL_NAMES]:
        return MainLock(_only_base(project, candidates))
    listed = layout.root / "requirements.txt"
    if listed.is_file() and b"--hash" in read_bytes(listed):
        return MainLock(file=listed)
    if package and not listed.is_file():
        return MainLock(specs[WHEEL])
    raise UsageError(
        f"no wheel was named, and there is none to build: {kind_of(layout.root).evidence}. "
        f"An application needs a lock: add {layout.inputs_folder.name}/main.in, or run `wheelproof init`"
    )


def main_file(project: Project) -> Path | None:
    """The main lock, if the project is an application and something else keeps that lock."""
    if not is_application(project.layout.root):
        return None
    try:
        return main_lock(project).file
    except UsageError:  # which is for `run` to report
        return None


def has_own_locks(project: Project) -> bool:
    """Whether any lock is ours to keep. An application that another tool locks gets no second lock unasked."""
    if project.settings.lock_build:
        return True
    layout = project.layout
    specs = [spec for spec in layout.specs() if not is_left_over(project, spec)]
    return any(spec.inputs or spec.groups or layout.existing(spec) for spec in specs)


def _only_base(project: Project, candidates: Sequence[LockSpec]) -> LockSpec:
    """The one lock that builds on no other."""
    if len(candidates) == 1:
        return candidates[0]
    specs = project.layout.specs()
    bases = []
    for spec in candidates:
        inputs = lock_inputs_for(project, spec, specs, wheels=())
        if inputs and not inputs.layers:
            bases.append(spec)
    if len(bases) == 1:
        return bases[0]
    names = some([spec.name for spec in candidates])
    raise UsageError(f"the application could run with any of the locks {names}: name one `main`, or pass --lock FILE")
