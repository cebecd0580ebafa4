"""The project's own test suite: where it is, and the requirements that supply its tools."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.project import group_requirements
from wheelproof.formats.requirement_text import with_tree_origin
from wheelproof.model.errors import UsageError
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.origins import FolderOrigin, GitOrigin
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.repositories import is_git, why_refused
from wheelproof.model.via import Via
from wheelproof.project.config_files import pyproject_of
from wheelproof.project.inputs import require_extras
from wheelproof.project.settings import Settings
from wheelproof.system.files import shown
from wheelproof.system.secrets import redact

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
    from wheelproof.formats.tool_groups import group_names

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
