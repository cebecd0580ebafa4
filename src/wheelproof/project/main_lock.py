"""The locks that other tools keep beside pyproject.toml, and which lock an application runs with."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.locks import pdm, poetry, read_lock, uv
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import Lock
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.project.kinds import is_application, kind_of
from wheelproof.project.layout import BUILD, WHEEL, LockSpec
from wheelproof.project.lock_inputs import is_left_over, lock_inputs_for
from wheelproof.project.project import Project
from wheelproof.system.files import read_bytes

TOOL_BY_LOCK = {"uv.lock": uv.UV, "poetry.lock": poetry.TOOL, "pdm.lock": pdm.TOOL}
_LAST_PATCH = 30
_OTHER_PLATFORMS = ("manylinux_2_28_aarch64", "macosx_14_0_x86_64", "win_arm64")


def tool_lock_paths(root: Path) -> list[Path]:
    return [root / name for name in TOOL_BY_LOCK if (root / name).is_file()]


def read_tool_lock(project: Project) -> Lock | None:
    """The first of the project's that can be read, if it has any."""
    for path in tool_lock_paths(project.layout.root):
        lock = read_lock(path, project.reader)
        if lock.tool and not is_unreadable(lock):
            return lock
    return None


def is_unreadable(lock: Lock) -> bool:
    return not lock.pins and any(problem.code == Rule.LOCK_INVALID.code for problem in lock.problems)


def targets_of(project: Project, lock: Lock, newest_minor: int) -> list[Target]:
    """The targets to check such a lock for. Only a flag can ask for one that the lock rules out."""
    settings = project.settings
    in_range = pythons_in_range(lock, newest_minor) if lock.tool or lock.requires_python else project.pythons([])
    configured = [python for python in settings.python if python.satisfies(lock.requires_python)]
    platforms = project.platforms([lock.header])
    for pythons in (configured, in_range):
        for candidates in (platforms, *_fallback_platforms()):
            targets = _allowed(project, lock, pythons, candidates)
            if targets:
                return targets
    # Nothing fits. These targets are refused, so the run does not pass with nothing checked.
    return [Target(python, platform) for python in project.pythons([]) for platform in platforms]


def pythons_in_range(lock: Lock, newest_minor: int) -> list[Python]:
    """Each series that the lock's range allows, or its last allowed release if the range ends within it."""
    pythons = []
    for minor in range(OLDEST_MINOR, newest_minor + 1):
        releases = [Python(minor), *(Python(minor, patch) for patch in range(_LAST_PATCH, -1, -1))]
        allowed = (python for python in releases if python.satisfies(lock.requires_python))
        if latest := next(allowed, None):
            pythons.append(latest)
    return pythons


def _fallback_platforms() -> list[list[Platform]]:
    """The platforms to try for a lock that is for none of the run's."""
    return [list(map(Platform.parse, names)) for names in (ALIASES, _OTHER_PLATFORMS)]


def _allowed(project: Project, lock: Lock, pythons: list[Python], platforms: list[Platform]) -> list[Target]:
    """The targets that the lock is for, and those of a flag that would otherwise go unanswered."""
    chosen_pythons = project.settings.chosen_pythons
    chosen_platforms = project.settings.chosen_platforms
    pythons = list(chosen_pythons) or pythons
    platforms = list(chosen_platforms) or platforms
    targets = [Target(python, platform) for python in pythons for platform in platforms]
    if chosen_pythons and chosen_platforms:
        return targets
    allowed = [target for target in targets if _is_for(lock, target)]
    if not allowed:
        return []
    unserved_pythons = set(chosen_pythons) - {target.python for target in allowed}
    unserved_platforms = set(chosen_platforms) - {target.platform for target in allowed}
    refused = [
        target for target in targets if target.python in unserved_pythons or target.platform in unserved_platforms
    ]
    return allowed + refused


def _is_for(lock: Lock, target: Target) -> bool:
    if not target.python.satisfies(lock.requires_python):
        return False
    return not lock.environments or any(map(target.matches, lock.environments))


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
