"""`matrix`: one CI job for each target."""

from wheelproof.formats.requirements import Reader
from wheelproof.project.matrix import matrix_entries
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.interpreters import detect_host


def matrix(settings: Settings) -> dict[str, list[dict[str, str]]]:
    """The project's targets as a GitHub Actions matrix."""
    project = Project(settings, Reader(settings.root), detect_host())
    return {"include": matrix_entries(project)}
