"""`matrix`: one CI job for each target."""

from wheelproof.formats.requirements import Reader
from wheelproof.model.targets import Target
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.host import detect_host

_RUNNERS = {
    ("linux", "aarch64"): "ubuntu-24.04-arm",
    ("darwin", "arm64"): "macos-latest",
    ("darwin", "x86_64"): "macos-15-intel",
    ("win32", "AMD64"): "windows-latest",
    ("win32", "x86"): "windows-latest",
    ("win32", "ARM64"): "windows-11-arm",
}


def matrix(settings: Settings) -> dict[str, list[dict[str, str]]]:
    def job(target: Target) -> dict[str, str]:
        runner = _RUNNERS.get(target.platform.traits, "ubuntu-latest")
        return {"python": str(target.python), "platform": str(target.platform), "os": runner}

    project = Project(settings, Reader(settings.root), detect_host())
    headers = project.headers()
    platforms = project.platforms(headers)
    return {"include": [job(Target(python, each)) for python in project.pythons(headers) for each in platforms]}
