"""A workspace whose root is an application, beside members that are packages."""

from collections.abc import Collection

from wheelproof.project.project import Project
from wheelproof.project.workspace import Member


def root_application(project: Project, given: Collection[str]) -> Member | None:
    """The root, if the run is there and it has a [project] but no wheel. `given` names the wheels' projects."""
    workspace = project.own_workspace
    if not workspace:
        return None
    root = workspace.owner(workspace.root)
    if not root or root.is_package or root.name in given:
        return None
    return root


def has_module(project: Project, module: str) -> bool:
    """Whether the top level of a module is in the project's folder. A member's folder of that name does not count."""
    top_level, _, _ = module.partition(".")
    folder = project.settings.root / top_level
    if project.workspace and any(member.folder.is_relative_to(folder) for member in project.workspace.packages):
        return False
    return folder.is_dir() or folder.with_suffix(".py").is_file()
