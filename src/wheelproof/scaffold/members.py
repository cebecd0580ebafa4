"""What `init` finds in a uv workspace, from its root or from a member."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.toml import table_at
from wheelproof.project.config_files import pyproject_of
from wheelproof.project.suite import TEST_NAMES, imported_by, usual_groups
from wheelproof.project.workspace import Member, Workspace, excluded_projects
from wheelproof.scaffold.package import NativeBuild, native_build
from wheelproof.scaffold.suite_tools import SuiteTools, find_tools, group_lines
from wheelproof.system.files import relative, shown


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
            tools = _with_members_tools(tools, member, find_tools(member.folder, imported_by(own_tests)))
    return tools


def _with_members_tools(tools: SuiteTools, member: Member, own: SuiteTools) -> SuiteTools:
    usual = usual_groups(member.folder)
    unusual = [group for group in own.groups if group not in usual]
    copied = [*own.copied, *group_lines(member.folder, unusual)]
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
    )


def tools_in_member(workspace: Workspace, folder: Path, tests: Sequence[Path]) -> SuiteTools:
    """A member's tools. If it does not list pytest, it relies on the root's, which uv installs beside it."""
    own = find_tools(folder, imported_by(tests))
    if own.origin and _lists_pytest(folder, own):
        return own
    if not own.origin and (groups := usual_groups(folder)):
        own = replace(own, origin=f"the dependency group {', '.join(groups)}", groups=groups)
    shared = find_tools(workspace.root, imported=())
    copied = [*shared.copied, *group_lines(workspace.root, shared.groups)]
    if not copied:
        return own
    origins = [own.origin, f"{shared.origin} of the workspace's root"]
    return replace(own, origin=", ".join(filter(None, origins)), copied=(*own.copied, *copied))


def _lists_pytest(folder: Path, tools: SuiteTools) -> bool:
    lines = [*tools.copied, *group_lines(folder, tools.groups)]
    return bool(tools.extras) or any(line.lower().startswith("pytest") for line in lines)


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
