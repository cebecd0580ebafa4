"""What `init` finds in a project or a workspace before it writes anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelproof.formats.toml import table_at
from wheelproof.model.pins import excluding_each_other, parse_requirement
from wheelproof.model.targets import Python
from wheelproof.project.config_files import pyproject_of, text_at
from wheelproof.project.identity import PackageFacts, metadata_of, setup_keywords
from wheelproof.project.kinds import Kind, ProjectKind, kind_of
from wheelproof.project.layout import Layout
from wheelproof.project.main_lock import tool_lock_paths
from wheelproof.project.suite import TEST_NAMES, find_tests, find_workspace_tests, imported_by, usual_groups
from wheelproof.project.workspace import Member, Workspace, excluded_projects, find_workspace
from wheelproof.scaffold.adoption import pinned_python
from wheelproof.scaffold.repository import Repository, repository_of
from wheelproof.scaffold.suite_tools import (
    SuiteTools,
    find_tools,
    group_lines,
    lists_pytest,
    plain_requirements,
    rebased,
)
from wheelproof.scaffold.workflows import NativeBuilder
from wheelproof.system.files import relative, shown
from wheelproof.system.process import Runner

_NATIVE_BACKENDS = ("mesonpy", "scikit_build_core")
_NATIVE_TOOLS = ("cibuildwheel", "setuptools-rust")
_EXTENSION_KEYWORDS = frozenset({"ext_modules", "rust_extensions", "cffi_modules"})
_KIND_NAMES = {Kind.PACKAGE: "a package", Kind.APPLICATION: "an application", Kind.WORKSPACE: "a workspace"}


@dataclass(frozen=True)
class NativeBuild:
    builder: NativeBuilder
    evidence: str


@dataclass(frozen=True)
class ReleasedMember:
    member: Member
    native: NativeBuild | None


def released_members(workspace: Workspace) -> list[ReleasedMember]:
    """Each member that has wheels, with what builds them if they are native."""
    return [ReleasedMember(member, native_build(member.folder)) for member in workspace.packages]


def tools_at_root(workspace: Workspace, tests: Sequence[Path]) -> SuiteTools:
    """The root's tools, and those of each tested member that a run would not find by itself."""
    tools = find_tools(workspace.root, imported_by(tests))
    for member in workspace.members:
        own_tests = [path for path in tests if workspace.owner(path) == member]
        if own_tests and member.folder != workspace.root:
            tools = _with_members_tools(
                tools, workspace.root, member, find_tools(member.folder, imported_by(own_tests))
            )
    plain = {line: parse_requirement(line) for line in plain_requirements(tools.copied)}
    clashing = excluding_each_other(plain.values())
    loosened = {
        line: replace(each, specifier=SpecifierSet()).with_marker
        for line, each in plain.items()
        if each.name in clashing
    }
    return replace(
        tools,
        copied=tuple(dict.fromkeys(loosened.get(line, line) for line in tools.copied)),
        left_out=(*tools.left_out, *(f"the version in {line}, since the members disagree" for line in loosened)),
    )


def _with_members_tools(tools: SuiteTools, root: Path, member: Member, own: SuiteTools) -> SuiteTools:
    usual = usual_groups(member.folder)
    unusual = [group for group in own.groups if group not in usual]
    copied = [rebased(line, member.folder, root) for line in (*own.copied, *group_lines(member.folder, unusual))]
    extras = []
    if member.is_package:
        extras = [extra for extra in own.extras if extra not in TEST_NAMES]
    origins = [tools.origin]
    if own.origin:
        origins.append(f"{own.origin} of {member.name}")
    elif usual:
        origins.append(f"the dependency group {', '.join(usual)} of {member.name}")
    return replace(
        tools,
        origin=", ".join(filter(None, origins)),
        extras=tuple(dict.fromkeys([*tools.extras, *extras])),
        copied=tuple(dict.fromkeys([*tools.copied, *copied])),
        file=None if copied else tools.file,
        left_out=(*tools.left_out, *own.left_out),
    )


def tools_in_member(workspace: Workspace, folder: Path, tests: Sequence[Path]) -> SuiteTools:
    """A member's tools. If it does not list pytest, it relies on the root's, which uv installs beside it."""
    own = find_tools(folder, imported_by(tests))
    if own.origin and _lists_pytest(folder, own):
        return own
    if not own.origin and (groups := usual_groups(folder)):
        own = replace(own, origin=f"the dependency group {', '.join(groups)}", groups=groups)
    shared = find_tools(workspace.root, imported=())
    copied = [
        rebased(line, workspace.root, folder) for line in (*shared.copied, *group_lines(workspace.root, shared.groups))
    ]
    if not copied:
        return own
    origins = [own.origin, f"{shared.origin} of the workspace's root"]
    return replace(own, origin=", ".join(filter(None, origins)), copied=(*own.copied, *copied), file=None)


def _lists_pytest(folder: Path, tools: SuiteTools) -> bool:
    lines = [*tools.copied, *group_lines(folder, tools.groups)]
    return bool(tools.extras) or lists_pytest(lines)


def describe_root(workspace: Workspace) -> Iterator[str]:
    """Which folders a run at the root covers, and which it does not."""
    if workspace.packages:
        yield f"found members to build: {', '.join(member.name for member in workspace.packages)}"
    if unbuilt := [member.name for member in workspace.members if not member.is_package]:
        yield f"found members with no wheel, whose dependencies are locked for the tests: {', '.join(unbuilt)}"
    for folder in excluded_projects(workspace.root):
        path = relative(folder, workspace.root)
        yield f"left out {path}, which the workspace excludes: it needs its own `wheelproof init`"


def describe_membership(workspace: Workspace, folder: Path) -> str:
    """What a member's own set-up adds to that of the root."""
    found = f"found that it is a member of the workspace at {shown(workspace.root)}"
    if "wheelproof" not in table_at(pyproject_of(workspace.root), "tool"):
        return f"{found}: this sets up the member alone, and `wheelproof init` there sets up all of them"
    if folder in (member.folder for member in workspace.packages):
        return f"{found}, which is set up too: keep one release workflow for this member, or a tag publishes it twice"
    return f"{found}, which is set up too"


def native_build(root: Path) -> NativeBuild | None:
    """What builds the project's wheels for each platform, if it has native code."""
    pyproject = pyproject_of(root)
    tools = table_at(pyproject, "tool")
    backend = text_at(table_at(pyproject, "build-system"), "build-backend").partition(".")[0]
    if backend == "maturin" and "cibuildwheel" not in tools:
        return NativeBuild("maturin", "the build backend is maturin")
    for tool in _NATIVE_TOOLS:
        if tool in tools:
            return NativeBuild("cibuildwheel", f"pyproject.toml has a [tool.{tool}]")
    if backend in _NATIVE_BACKENDS:
        return NativeBuild("cibuildwheel", f"the build backend is {backend}")
    if table_at(tools, "setuptools").get("ext-modules"):
        return NativeBuild("cibuildwheel", "[tool.setuptools] has ext-modules")
    for keyword, value in setup_keywords(root).items():
        if keyword in _EXTENSION_KEYWORDS and value != []:
            return NativeBuild("cibuildwheel", f"setup.py has {keyword}")
    return None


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
    if not found.tools.file and not found.has_settings:
        yield from (f"left out of the tests' tools: {line}" for line in found.tools.left_out)
    if found.tools.extras:
        yield f"found that the tests use the extras {', '.join(found.tools.extras)}"
