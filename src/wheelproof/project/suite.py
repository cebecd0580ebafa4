"""The project's own tests: where they are, and the requirements that supply their tools."""

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.formats.pyproject import group_names, group_requirements
from wheelproof.formats.requirements import with_tree_origin
from wheelproof.formats.toml import table_at
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.origins import FolderOrigin, GitOrigin, is_git, why_refused
from wheelproof.model.pins import Requirement, Via, excluding_each_other, parse_requirement
from wheelproof.project.config_files import Document, ini_of, lines_at, pyproject_of, text_of, toml_of
from wheelproof.project.inputs import require_extras
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.workspace import Member, Workspace, excluded_projects
from wheelproof.system.files import absolute, relative, shown
from wheelproof.system.secrets import redact

_USUAL_FOLDERS = ("tests", "test", "testing")
_DEFAULT_PATTERNS = ("test_*.py", "*_test.py")
_IMPORT = re.compile(r"""(?m)^\s*(?:import|from)\s+(\w+)|importorskip\(\s*["'](\w+)""")


def find_tests(root: Path, locks_folder: Path, *, is_installed: bool) -> list[Path]:
    """The folders and files that hold tests: pytest's `testpaths`, else the usual folders, else files at the top.

    `is_installed` says that they are to run against a wheel, and not against the code beside them.
    """
    settings = pytest_settings(root)
    if _needs_djangos_runner(root, settings):
        return []
    patterns = _words(settings, "python_files") or _DEFAULT_PATTERNS
    stated = stated_test_paths(root)
    usual = [root / name for name in _USUAL_FOLDERS]
    loose = [path for path in sorted(root.glob("*.py")) if _is_test(path, patterns)]
    for candidates in (stated, usual, loose):
        found = [path for path in candidates if path != locks_folder and _holds_tests(path, patterns)]
        if is_installed:
            found = [path for path in found if _is_apart_from_code(path, root)]
        if found:
            return found
    return []


def find_workspace_tests(workspace: Workspace, locks_folder: Path) -> list[Path]:
    """The tests of the root and of each member, without those of a project that the workspace excludes."""
    root = workspace.root
    installed = [member.folder for member in workspace.packages]
    found = find_tests(root, locks_folder, is_installed=root in installed)
    for folder in excluded_projects(root):
        found = [path for path in found if not path.is_relative_to(folder) and not folder.is_relative_to(path)]
    for member in workspace.members:
        if member.folder != root:
            own = find_tests(member.folder, member.folder / locks_folder.name, is_installed=member.is_package)
            found += [path for path in own if not any(map(path.is_relative_to, found))]
    return found


def stated_test_paths(root: Path) -> list[Path]:
    """What pytest's `testpaths` matches."""
    patterns = _words(pytest_settings(root), "testpaths")
    return [root / name for pattern in patterns for name in sorted(glob.glob(pattern, root_dir=root))]


def pytest_settings(root: Path) -> Document:
    """The first of the places that pytest reads."""
    in_pyproject = table_at(pyproject_of(root), "tool", "pytest")
    tables = (
        table_at(toml_of(root / "pytest.toml"), "pytest"),
        table_at(ini_of(root / "pytest.ini"), "pytest"),
        table_at(ini_of(root / ".pytest.ini"), "pytest"),
        table_at(in_pyproject, "ini_options") or in_pyproject,
        table_at(ini_of(root / "tox.ini"), "pytest"),
        table_at(ini_of(root / "setup.cfg"), "tool:pytest"),
    )
    return next(filter(None, tables), {})


def _needs_djangos_runner(root: Path, settings: Document) -> bool:
    """Whether this is a Django site with no sign that pytest can set it up."""
    if not (root / "manage.py").is_file() or settings:
        return False
    return not any(root.glob("conftest.py")) and not any(root.glob("test*/conftest.py"))


def _words(settings: Document, key: str) -> list[str]:
    if isinstance(settings.get(key), str):
        return str(settings[key]).split()
    return lines_at(settings, key)


def _is_apart_from_code(path: Path, root: Path) -> bool:
    """Tests inside the package would be imported from the checkout, with the package around them."""
    if not path.is_relative_to(root) or path == root:
        return False
    top = path.relative_to(root).parts[0]
    if top in ("src", ".."):
        return False
    return "test" in top or not (root / top / "__init__.py").is_file()


def _is_test(path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(path.name, pattern.rpartition("/")[2]) for pattern in patterns)


def _holds_tests(path: Path, patterns: Sequence[str]) -> bool:
    if path.is_file():
        return path.suffix == ".py"
    return any(_is_test(file, patterns) for file in path.rglob("*.py"))


def imported_by(tests: Iterable[Path]) -> set[str]:
    """The top-level modules that the tests import, in lower case."""
    names = set()
    for path in tests:
        for file in (path, *path.rglob("*.py")):
            for imported, optional in _IMPORT.findall(text_of(file)):
                names.add((imported or optional).lower())
    return names


TEST_NAMES = ("test", "tests", "testing")
DEVELOPMENT = "dev"
_VIA_SUITE = Via("the project's tests")


def require_suite(settings: Settings) -> None:
    """Raise UsageError for a path in `tests` that does not exist."""
    for path in settings.tests:
        if not path.exists():
            raise UsageError(f"the tests at {shown(path)} do not exist: correct `tests` or --tests")


def suite_requirements(settings: Settings, wheels: Sequence[LocalPackage] = ()) -> list[Requirement]:
    """What the tests need beside the wheels: pytest, and the groups and extras that are stated, or else usual."""
    is_stated = settings.test_groups is not None or settings.test_extras is not None
    requirements = stated_tools(settings, wheels)
    if not settings.tests:
        return requirements
    if not is_stated:
        requirements = _usual_tools(settings.root, wheels)
    return [*requirements, Requirement("pytest", via=_VIA_SUITE)]


def stated_tools(settings: Settings, wheels: Sequence[LocalPackage]) -> list[Requirement]:
    """The requirements that `test-groups` and `test-extras` stand for."""
    extras = settings.test_extras or ()
    require_extras(extras, wheels)
    groups = _of_groups(settings.root, settings.test_groups or (), wheels)
    return [*groups, *_of_extras(extras, wheels)]


def _usual_tools(root: Path, wheels: Sequence[LocalPackage]) -> list[Requirement]:
    """The groups that are named for tests, else such extras, else a `dev` group or extra that has pytest."""
    groups = groups_of(root)
    if named := [name for name in TEST_NAMES if name in groups]:
        return _of_groups(root, named, wheels)
    if extras := _of_extras(TEST_NAMES, wheels):
        return extras
    if DEVELOPMENT in groups:
        requirements = _of_groups(root, [DEVELOPMENT], wheels)
        if _has_pytest(requirements):
            return requirements
    users = [wheel for wheel in wheels if _has_pytest(map(parse_requirement, wheel.requires))]
    return _of_extras([DEVELOPMENT], users)


def groups_of(folder: Path) -> set[str]:
    """The names of a project's groups, in the standard table or in that of uv, Poetry or PDM."""

    return group_names(pyproject_of(folder))


def _has_pytest(requirements: Iterable[Requirement]) -> bool:
    return any(requirement.name.partition("-")[0] == "pytest" for requirement in requirements)


def _of_groups(root: Path, groups: Iterable[str], wheels: Sequence[LocalPackage]) -> list[Requirement]:
    requirements = []
    for group in groups:
        via = Via.of_group("pyproject.toml", group)
        for written in group_requirements(root / "pyproject.toml", group, via, with_tools=True):
            requirement = with_tree_origin(written, root)
            _require_lockable(requirement)
            if _is_the_checkout(requirement, root):
                requirements += _of_extras(requirement.extras, wheels)
            else:
                requirements.append(requirement)
    return requirements


def _require_lockable(requirement: Requirement) -> None:
    origin = requirement.origin
    if not isinstance(origin, GitOrigin):
        return
    reason = why_refused(origin)
    if not is_git(origin):
        reason = "only git repositories can be locked"
    if reason:
        raise UsageError(redact(f"{requirement.place}: {origin.written} is refused: {reason}"))


def _is_the_checkout(requirement: Requirement, root: Path) -> bool:
    """Whether it is `-e .` or the like, for which the wheel under test stands."""
    origin = requirement.origin
    return isinstance(origin, FolderOrigin) and (root / origin.path).resolve() == root.resolve()


def _of_extras(extras: Collection[str], wheels: Sequence[LocalPackage]) -> list[Requirement]:
    wanted = set(map(canonicalize_name, extras))
    requirements = {}
    for wheel in wheels:
        if offered := wheel.extras & wanted:
            requirements[wheel.name] = Requirement(wheel.name, extras=offered, via=_VIA_SUITE)
    return list(requirements.values())


def member_requirements(project: Project, wheels: Sequence[LocalPackage]) -> list[Requirement]:
    """The dependencies of each member that has no wheel, and the tools of each one whose tests run."""
    workspace = project.own_workspace
    if not workspace:
        return []
    built = {wheel.name for wheel in wheels}
    tested = {workspace.owner(absolute(path)) for path in project.settings.tests}
    requirements: list[Requirement] = []
    tools: list[Requirement] = []
    for member in workspace.members:
        if not member.is_package and member.name not in built:
            requirements += _dependencies(project, member)
        if member in tested and member.folder != workspace.root:
            tools += _tools(project, member, wheels)
    clashing = excluding_each_other(tools)  # all the tests share one environment
    return requirements + [replace(tool, specifier=SpecifierSet()) if tool.name in clashing else tool for tool in tools]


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
