"""The project that a run is about."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from wheelproof.formats.pyproject import read_project
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Header, LocalPackage
from wheelproof.model.origins import FolderOrigin
from wheelproof.model.pins import Requirement
from wheelproof.model.sources import Sources
from wheelproof.model.targets import Host, Platform, Python, Target
from wheelproof.project.layout import Layout
from wheelproof.project.settings import Settings
from wheelproof.project.workspace import Member, Workspace, find_workspace, has_only_applications
from wheelproof.system.files import read_toml

_VIRTUAL_ROOT = "workspace-root"


@dataclass(frozen=True)
class Project:
    """A project's settings, with the means to read its files and the machine that supplies its defaults."""

    settings: Settings
    reader: Reader
    host: Host
    built: Mapping[Path, LocalPackage] = field(default_factory=dict)  # what backends told, by pyproject.toml
    sources: Callable[[], Sources] = Sources  # read on first use

    @cached_property
    def layout(self) -> Layout:
        return self.settings.layout

    @cached_property
    def workspace(self) -> Workspace | None:
        return find_workspace(self.settings.root)

    @property
    def own_workspace(self) -> Workspace | None:
        """The workspace, if the run is at its root."""
        if self.workspace and self.workspace.root == self.settings.root:
            return self.workspace
        return None

    def folder_of(self, name: str) -> Path:
        """The folder that a project's files are in: that of the workspace's member, or else the root."""
        if self.workspace and (member := self.workspace.member(name)):
            return member.folder
        return self.settings.root

    def is_virtual(self, requirement: Requirement) -> bool:
        """Whether the requirement is for the folder of a member that stands only for its dependencies."""
        if not self.workspace or not isinstance(requirement.origin, FolderOrigin):
            return False
        is_members_folder = Path(requirement.origin.path).resolve() == self.folder_of(requirement.name).resolve()
        return is_members_folder and self.workspace.is_virtual(requirement.name)

    def package(self, pyproject: Path) -> LocalPackage | None:
        """The project that a pyproject.toml describes, if its dependencies are known."""
        return self.built.get(pyproject) or read_project(pyproject) or self._virtual_root(pyproject)

    def _virtual_root(self, pyproject: Path) -> LocalPackage | None:
        """A root with no [project] and no package to build still needs a name, to run as an application."""
        root = self.settings.root
        if pyproject.parent != root or not has_only_applications(root):
            return None
        if "project" in read_toml(pyproject):
            return None
        return LocalPackage(_VIRTUAL_ROOT, version=None, requires=self._dependencies_of_members())

    def _dependencies_of_members(self) -> tuple[str, ...]:
        """What such a root runs with, as under `uv run`."""
        workspace = self.workspace
        assert workspace
        requires: list[str] = []
        for member in workspace.members:
            if package := self.package(member.folder / "pyproject.toml"):
                requires += package.requires
        return tuple(requires)

    def headers(self) -> list[Header]:
        """The header of each of the project's locks on disk."""
        headers: list[Header] = []
        for spec in self.layout.specs():
            existing = self.layout.existing(spec)
            headers.extend(existing.values())
        return headers

    def pythons(self, headers: Sequence[Header]) -> list[Python]:
        """The Pythons of a run: from flags, else settings, else these headers, else the running one."""
        recorded = [header.python for header in headers if header.python]
        stated = self.settings.chosen_pythons or self.settings.python or recorded
        if not stated:
            return [self.host.python.series]
        return sorted(set(stated))

    def platforms(self, headers: Sequence[Header]) -> list[Platform]:
        """The platforms of a run: from flags, else settings, else these headers, else this machine's."""
        recorded = [platform for header in headers for platform in header.platforms]
        stated = self.settings.chosen_platforms or self.settings.platforms or recorded
        if not stated:
            return [self.host.platform.at_floor]
        return sorted(set(stated))

    def targets(self, headers: Sequence[Header]) -> list[Target]:
        return [Target(python, platform) for python in self.pythons(headers) for platform in self.platforms(headers)]


def root_application(project: Project, given: Collection[str]) -> Member | None:
    """The root, if the run is there and it has a [project] but no wheel. `given` names the wheels' projects."""
    workspace = project.own_workspace
    if not workspace:
        return None
    root = workspace.owner(workspace.root)
    if not root or root.is_package or root.name in given:
        return None
    return root


def has_own_module(project: Project, module: str) -> bool:
    """Whether the top level of a module is in the project's folder. A member's folder of that name does not count."""
    top_level, _, _ = module.partition(".")
    folder = project.settings.root / top_level
    if project.workspace and any(member.folder.is_relative_to(folder) for member in project.workspace.packages):
        return False
    return folder.is_dir() or folder.with_suffix(".py").is_file()
