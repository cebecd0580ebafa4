"""The CI jobs that a project calls for: one for each target, on a machine that can run it."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from wheelproof.model.findings import labelled_target
from wheelproof.model.targets import OLDEST_MINOR, Platform, Target
from wheelproof.project.project import Project


class _HostedRunner(NamedTuple):
    label: str
    system_version: tuple[int, int] = (0, 0)  # of its glibc or macOS
    oldest_minor: int = OLDEST_MINOR  # of the Pythons that exist for it


_READING_RUNNER = "ubuntu-latest"
_RUNNERS = {
    ("manylinux", "x86_64"): _HostedRunner("ubuntu-latest", (2, 39)),
    ("manylinux", "aarch64"): _HostedRunner("ubuntu-24.04-arm", (2, 39)),
    ("macosx", "arm64"): _HostedRunner("macos-latest", (15, 0)),
    ("macosx", "x86_64"): _HostedRunner("macos-15-intel", (15, 0)),
    ("win", "AMD64"): _HostedRunner("windows-latest"),
    ("win", "ARM64"): _HostedRunner("windows-11-arm", oldest_minor=11),
}


def runner_for(target: Target) -> str | None:
    """The label of the GitHub-hosted runner that can run a target, if there is one."""
    platform = target.platform
    runner = _RUNNERS.get((platform.family, platform.machine))
    if runner is None:
        return None
    if platform.version > runner.system_version or target.python.minor < runner.oldest_minor:
        return None
    return runner.label


def builder_for(platform: Platform) -> str:
    """The runner that builds a platform's wheels: one of its system, and of its machine if there is one."""
    family = platform.family.replace("musl", "many")
    same_system = next(runner for (own, _), runner in _RUNNERS.items() if own == family)
    return _RUNNERS.get((family, platform.machine), same_system).label


def matrix_entries(project: Project) -> list[dict[str, str]]:
    """An entry of a GitHub Actions matrix for each of the project's targets."""
    return list(map(_entry, project.targets(project.headers())))


def _entry(target: Target) -> dict[str, str]:
    """A target that no runner can run still gets a job, which verifies its lock and reads the wheel for it."""
    entry = {"python": str(target.python), "platform": str(target.platform)}
    if runner := runner_for(target):
        return {**entry, "os": runner}
    return {**entry, "os": _READING_RUNNER, "how": "read"}


def without_runner(labels: Iterable[str]) -> set[str]:
    """Those of the targets that no hosted runner can run."""
    return {label for label in labels if (target := labelled_target(label)) and runner_for(target) is None}


def expected_labels(project: Project, mentioned: Collection[Target], foreign: Sequence[str]) -> list[str]:
    """The targets that the jobs must cover: the configured ones, and any that a job left to another machine."""
    labels = [str(target) for target in _configured_targets(project, mentioned)]
    is_narrowed = project.settings.chosen_pythons or project.settings.chosen_platforms
    if not is_narrowed:
        labels.extend(foreign)
    return labels


def _configured_targets(project: Project, mentioned: Collection[Target]) -> list[Target]:
    """The targets that the project states. The jobs' targets fill a half that it leaves open, never this machine."""
    settings = project.settings
    headers = project.headers()
    has_pythons = settings.chosen_pythons or settings.python or any(header.python for header in headers)
    has_platforms = settings.chosen_platforms or settings.platforms or any(header.platforms for header in headers)
    if not has_pythons and not has_platforms:
        return []
    pythons = project.pythons(headers)
    if not has_pythons:
        pythons = sorted({target.python for target in mentioned}, key=str)
    platforms = project.platforms(headers)
    if not has_platforms:
        platforms = sorted({target.platform for target in mentioned}, key=str)
    return [Target(python, platform) for python in pythons for platform in platforms]
