"""What `init` finds in a project before it writes anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.toml import table_at
from wheelproof.model.targets import Python
from wheelproof.project.config_files import pyproject_of
from wheelproof.project.kinds import Kind, ProjectKind, kind_of
from wheelproof.project.layout import Layout
from wheelproof.project.main_lock import tool_lock_paths
from wheelproof.project.suite import find_tests, find_workspace_tests, imported_by
from wheelproof.project.workspace import Workspace, find_workspace
from wheelproof.scaffold.members import (
    ReleasedMember,
    describe_membership,
    describe_root,
    released_members,
    tools_at_root,
    tools_in_member,
)
from wheelproof.scaffold.package import NativeBuild, PackageFacts, metadata_of, native_build
from wheelproof.scaffold.pythons import pinned_python
from wheelproof.scaffold.repository import Repository, repository_of
from wheelproof.scaffold.suite_tools import SuiteTools, find_tools
from wheelproof.system.files import relative, shown
from wheelproof.system.process import Runner

_KIND_NAMES = {Kind.PACKAGE: "a package", Kind.APPLICATION: "an application", Kind.WORKSPACE: "a workspace"}


@dataclass(frozen=True, kw_only=True)
class Survey:
    root: Path
    kind: ProjectKind
    metadata: PackageFacts
    pinned_python: Python | None  # the one that an application is deployed on
    native: NativeBuild | None
    repository: Repository
    tool_locks: list[Path]
    tests: list[Path]
    tools: SuiteTools
    has_settings: bool
    workspace: Workspace | None = None  # of which this is the root or a member
    members: Sequence[ReleasedMember] = ()  # at its root only

    @property
    def is_application(self) -> bool:
        return self.kind.kind is Kind.APPLICATION

    @property
    def python_range(self) -> str:
        """The Pythons to lock for, as a specifier. Empty if the project does not say."""
        if self.pinned_python:
            return f"=={self.pinned_python}.*"
        return self.metadata.requires_python

    @property
    def suite_settings(self) -> dict[str, list[str]]:
        """The settings that run the project's own tests."""
        settings = {
            "tests": [relative(path, self.root) for path in self.tests],
            "test-groups": list(self.tools.groups),
            "test-extras": list(self.tools.extras),
        }
        return {key: value for key, value in settings.items() if value}


def survey(layout: Layout, runner: Runner) -> Survey:
    """Look at a project. Raises UsageError if a TOML file of its own cannot be parsed."""
    root = layout.root
    kind = kind_of(root)
    workspace = find_workspace(root)
    folders = [root]
    members = []
    if workspace and workspace.root == root:
        folders += [member.folder for member in workspace.members]
        members = released_members(workspace)
        tests = find_workspace_tests(workspace, layout.folder)
    else:
        tests = find_tests(root, layout.folder, is_installed=kind.kind is not Kind.APPLICATION)
    metadata = _shared_metadata(folders)
    return Survey(
        root=root,
        kind=kind,
        metadata=metadata,
        pinned_python=_deployed_python(root, kind, metadata),
        native=None if members else native_build(root),
        repository=repository_of(root, runner),
        tool_locks=tool_lock_paths(root),
        tests=tests,
        tools=_tools(root, workspace, tests),
        has_settings="wheelproof" in table_at(pyproject_of(root), "tool"),
        workspace=workspace,
        members=members,
    )


def _tools(root: Path, workspace: Workspace | None, tests: Sequence[Path]) -> SuiteTools:
    if not tests:
        return SuiteTools()
    if not workspace:
        return find_tools(root, imported_by(tests))
    if workspace.root == root:
        return tools_at_root(workspace, tests)
    return tools_in_member(workspace, root, tests)


def _deployed_python(root: Path, kind: ProjectKind, metadata: PackageFacts) -> Python | None:
    """An application's pinned Python. A package's pin says only what its maintainers work with."""
    pinned = pinned_python(root)
    if kind.kind is Kind.APPLICATION and pinned and pinned.satisfies(metadata.requires_python):
        return pinned
    return None


def _shared_metadata(folders: list[Path]) -> PackageFacts:
    """The root's, with the Pythons that every member of its workspace allows."""
    stated = list(map(metadata_of, folders))
    ranges = dict.fromkeys(one.requires_python for one in stated if one.requires_python)
    return PackageFacts(stated[0].name, ",".join(ranges), stated[0].classified_minors)


def describe(found: Survey) -> Iterator[str]:
    """What was found, a line for each thing."""
    yield f"found {_KIND_NAMES[found.kind.kind]}: {found.kind.evidence}"
    yield from _about_workspace(found)
    if found.native:
        yield f"found native code, which CI builds with {found.native.builder}: {found.native.evidence}"
    if found.pinned_python:
        yield f"found Python {found.pinned_python} in .python-version"
    elif found.metadata.requires_python:
        yield f"found that it needs Python {found.metadata.requires_python}"
    yield _about_repository(found.repository, found.root)
    if found.tool_locks:
        yield _about_lock(found.tool_locks[0], found)
    yield from _about_tests(found)


def _about_workspace(found: Survey) -> Iterator[str]:
    if not found.workspace:
        return
    if found.workspace.root != found.root:
        yield describe_membership(found.workspace, found.root)
        return
    yield from describe_root(found.workspace)
    for released in found.members:
        if native := released.native:
            name = released.member.name
            yield f"found native code in {name}, which CI builds with {native.builder}: {native.evidence}"


def _about_lock(path: Path, found: Survey) -> str:
    if found.is_application:
        return f"found {path.name}: `run` checks and installs it, unless you keep a main lock of wheelproof's"
    return f"found {path.name}: the first locks start from its versions, and it is never written"


def _about_repository(repository: Repository, root: Path) -> str:
    branch = repository.default_branch
    if not repository.exists:
        return f"found no git repository, so the default branch is taken to be {branch}"
    if repository.root == root:
        return f"found a git repository whose default branch is {branch}"
    return f"found a git repository at {shown(repository.root)}, whose default branch is {branch}"


def _about_tests(found: Survey) -> Iterator[str]:
    if not found.tests:
        yield "found no test suite; if there is one, name its folder in the `tests` setting"
        return
    paths = ", ".join(relative(path, found.root) for path in found.tests)
    if found.tools.origin:
        yield f"found tests in {paths}, and their tools in {found.tools.origin}"
    else:
        yield f"found tests in {paths}, and no list of their tools, so they get pytest"
    if found.tools.extras:
        yield f"found that the tests use the extras {', '.join(found.tools.extras)}"
