"""The lock that uv, Poetry or PDM keeps beside a project's pyproject.toml."""

from pathlib import Path

from wheelproof.formats.lockfile import read_lock
from wheelproof.model.catalogue import Rule
from wheelproof.model.locks import Lock
from wheelproof.model.platforms import ALIASES, Platform
from wheelproof.model.pythons import OLDEST_MINOR, Python
from wheelproof.model.targets import Target
from wheelproof.project.project import Project

_NAMES = ("uv.lock", "poetry.lock", "pdm.lock")
_LAST_PATCH = 30
_OTHER_PLATFORMS = ("manylinux_2_28_aarch64", "macosx_14_0_x86_64", "win_arm64")


def tool_lock_paths(root: Path) -> list[Path]:
    return [root / name for name in _NAMES if (root / name).is_file()]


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
