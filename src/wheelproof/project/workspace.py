"""uv workspaces: which projects share a tree, and which of them a run builds."""

import glob
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.model.errors import UsageError
from wheelproof.project.config_files import Document, pyproject_of
from wheelproof.system.files import absolute, shown

_PYPROJECT = "pyproject.toml"


@dataclass(frozen=True)
class Member:
    name: str
    folder: Path
    is_package: bool  # if not, it has only dependencies, and no wheel of its own
    is_virtual: bool = False  # it has `package = false`, so uv does not build it even for one that requires it


@dataclass(frozen=True)
class Workspace:
    root: Path
    members: tuple[Member, ...]  # the root is one, if it has a [project] table

    def member(self, name: str) -> Member | None:
        return next((member for member in self.members if member.name == name), None)

    def is_virtual(self, name: str) -> bool:
        """Whether the name is that of a member which stands only for its dependencies."""
        member = self.member(name)
        return member is not None and member.is_virtual

    def owner(self, path: Path) -> Member | None:
        """The innermost member whose folder holds an absolute path."""
        holders = [member for member in self.members if path.is_relative_to(member.folder)]
        return max(holders, key=lambda member: len(member.folder.parts), default=None)

    @property
    def packages(self) -> list[Member]:
        return [member for member in self.members if member.is_package]


def find_workspace(folder: Path) -> Workspace | None:
    """The workspace of which this folder is the root or a member. Raises UsageError if that is declared wrongly."""
    if (table := _workspace_table(folder)) is not None:
        return _read_workspace(folder, table)
    for parent in folder.parents:
        try:
            table = _workspace_table(parent)
        except UsageError:  # a file above the project need not be the user's
            return None
        if table is None:
            continue
        if folder in _member_folders(parent, table):
            return _read_workspace(parent, table)
        return None
    return None


def members_to_build(root: Path) -> list[Member]:
    """The packages of the workspace whose root this is. There are none for any other folder."""
    table = _workspace_table(root)
    if table is None:
        return []
    packages = _read_workspace(root, table).packages
    if all(member.folder == root for member in packages):
        return []
    return packages


def folders_to_build(root: Path) -> list[Path]:
    """The folder of each project that a run from here builds."""
    return [member.folder for member in members_to_build(root)] or [root]


def has_only_applications(root: Path) -> bool:
    """Whether this is the root of a workspace that has members, and no wheel to build."""
    table = _workspace_table(root)
    if table is None or (root / "setup.py").is_file():
        return False
    workspace = _read_workspace(root, table)
    return bool(workspace.members) and not workspace.packages


def excluded_projects(root: Path) -> list[Path]:
    """The projects that `members` matches and `exclude` takes out again."""
    table = _workspace_table(root) or {}
    excluded = _matching(root, table, "members") - _member_folders(root, table)
    return sorted(folder for folder in excluded if (folder / _PYPROJECT).is_file())


def _workspace_table(folder: Path) -> Document | None:
    match pyproject_of(folder):
        case {"tool": {"uv": {"workspace": dict(table)}}}:
            return table
    return None


def _read_workspace(root: Path, table: Document) -> Workspace:
    folders = _member_folders(root, table)
    if "project" in pyproject_of(root):
        folders.add(root)
    members: dict[str, Member] = {}
    for folder in sorted(folders):
        member = _read_member(folder)
        if not member:
            continue
        if other := members.get(member.name):
            raise UsageError(f"two workspace members are named {member.name}: {shown(other.folder)}, {shown(folder)}")
        members[member.name] = member
    return Workspace(root, tuple(members.values()))


def _member_folders(root: Path, table: Document) -> set[Path]:
    """A pattern may also match files, and folders that a change of branch left with no project."""
    matched = _matching(root, table, "members") - _matching(root, table, "exclude")
    return {folder for folder in matched if (folder / _PYPROJECT).is_file()}


def _matching(root: Path, table: Document, key: str) -> set[Path]:
    patterns = table.get(key, [])
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        raise UsageError(f"{shown(root / _PYPROJECT)}: tool.uv.workspace.{key} must be a list of patterns")
    paths = set()
    for pattern in patterns:
        for found in glob.glob(pattern, root_dir=root, recursive=True):
            paths.add(absolute(found, root))
    return paths


def _read_member(folder: Path) -> Member | None:
    document = pyproject_of(folder)
    match document:
        case {"tool": {"uv": {"managed": False}}}:
            return None
        case {"project": {"name": str(name)}}:
            stated = _stated_package(document)
            is_package = "build-system" in document if stated is None else stated
            return Member(canonicalize_name(name), folder, is_package=is_package, is_virtual=stated is False)
    raise UsageError(f"{shown(folder / _PYPROJECT)} is in a workspace, but its [project] table gives no name")


def _stated_package(document: Document) -> bool | None:
    match document:
        case {"tool": {"uv": {"package": bool(stated)}}}:
            return stated
    return None
