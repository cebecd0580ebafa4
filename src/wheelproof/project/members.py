"""What a run at a workspace's root owes to the members: their tests, and what those need beside the wheels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.model.inputs import LocalPackage
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.via import Via
from wheelproof.project.discovery import find_workspace_tests
from wheelproof.project.project import Project
from wheelproof.project.suite import DEVELOPMENT, TEST_NAMES, groups_of, stated_tools
from wheelproof.project.workspace import Member
from wheelproof.system.files import absolute, relative


def member_requirements(project: Project, wheels: Sequence[LocalPackage]) -> list[Requirement]:
    """The dependencies of each member that has no wheel, and the tools of each one whose tests run."""
    workspace = project.own_workspace
    if not workspace:
        return []
    built = {wheel.name for wheel in wheels}
    tested = {workspace.owner(absolute(path)) for path in project.settings.tests}
    requirements: list[Requirement] = []
    for member in workspace.members:
        if not member.is_package and member.name not in built:
            requirements += _dependencies(project, member)
        if member in tested and member.folder != workspace.root:
            requirements += _tools(project, member, wheels)
    return requirements


def _dependencies(project: Project, member: Member) -> Iterator[Requirement]:
    pyproject = member.folder / "pyproject.toml"
    package = project.package(pyproject)
    if not package:
        return
    via = Via(f"{package.name} ({relative(pyproject, project.settings.root)})")
    for text in package.requires:
        requirement = parse_requirement(text)
        yield replace(requirement, place=package.place_of(requirement.name), via=via)


def _tools(project: Project, member: Member, wheels: Sequence[LocalPackage]) -> list[Requirement]:
    """A member's groups and extras for tests. The `test-groups` setting can name only the root's."""
    own = [wheel for wheel in wheels if wheel.name == member.name]
    extras = tuple(name for name in TEST_NAMES if any(name in wheel.extras for wheel in own))
    as_root = replace(project.settings, root=member.folder, test_groups=usual_groups(member.folder), test_extras=extras)
    via = Via(f"the tests of {member.name}")
    return [replace(requirement, via=via) for requirement in stated_tools(as_root, own)]


def usual_groups(folder: Path) -> tuple[str, ...]:
    """A member's groups that are named for tests, or else its `dev`. That need not have pytest: the root's may."""
    groups = groups_of(folder)
    for wanted in (TEST_NAMES, [DEVELOPMENT]):
        if found := tuple(name for name in wanted if name in groups):
            return found
    return ()


def tests_left_out(project: Project) -> list[Path]:
    """The workspace's suites of which the `tests` setting names no part."""
    workspace = project.own_workspace
    if not workspace:
        return []
    stated = [absolute(path) for path in project.settings.tests]
    found = find_workspace_tests(workspace, project.layout.folder)
    return [path for path in found if not any(_overlap(path, other) for other in stated)]


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
