"""The CI jobs that a project calls for: one for each target, on a machine that can run it."""

from collections.abc import Collection, Sequence

from wheelproof.model.targets import Platform, Target
from wheelproof.project.project import Project

_DEFAULT_RUNNER = "ubuntu-latest"
_RUNNERS = {
    ("linux", "aarch64"): "ubuntu-24.04-arm",
    ("darwin", "arm64"): "macos-latest",
    ("darwin", "x86_64"): "macos-15-intel",
    ("win32", "AMD64"): "windows-latest",
    ("win32", "x86"): "windows-latest",
    ("win32", "ARM64"): "windows-11-arm",
}


def runner_for(platform: Platform) -> str:
    """The label of the GitHub-hosted runner for a platform."""
    return _RUNNERS.get(platform.traits, _DEFAULT_RUNNER)


def matrix_entries(project: Project) -> list[dict[str, str]]:
    """An entry of a GitHub Actions matrix for each of the project's targets."""
    headers = project.headers()
    platforms = project.platforms(headers)
    entries = []
    for python in project.pythons(headers):
        for platform in platforms:
            entries.append({"python": str(python), "platform": str(platform), "os": runner_for(platform)})
    return entries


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
