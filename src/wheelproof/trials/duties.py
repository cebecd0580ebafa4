"""Which of several projects' wheels answers for the user's API modules, commands and tests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.startup import script_members
from wheelproof.model.text import some
from wheelproof.project.project import Project, has_module, root_application
from wheelproof.system.files import read_toml
from wheelproof.trials.api_modules import api_modules


@dataclass
class Duties:
    """What one wheel must pass, beyond importing."""

    api_modules: list[str] = field(default_factory=list)
    commands: list[Sequence[str]] = field(default_factory=list)
    has_tests: bool = False
    note: str | None = None  # tells the user of a choice that their settings did not make


def declared_name(root: Path) -> str | None:
    """The project's name in pyproject.toml: the standard one, or else Poetry's."""
    path = root / "pyproject.toml"
    if not path.is_file():
        return None
    document = read_toml(path)
    match document:
        case {"project": {"name": str(name)}} | {"tool": {"poetry": {"name": str(name)}}}:
            return canonicalize_name(name)
    return None


def duties_of(wheel: Modules, wheels: Sequence[Modules], project: Project, given: Collection[str]) -> Duties:
    """Give one of the wheels that fit an interpreter its share. `given` names every project in the run."""
    if root_application(project, given):
        return _beside_application(wheel, wheels, project)
    name = _name(wheel)
    main = name
    if len(given) > 1:
        main = declared_name(project.settings.root) or ""
    if main not in given:
        return _shared_out(wheel, wheels, project)
    if name == main:
        settings = project.settings
        return Duties(api_modules(settings, wheel.archive), list(settings.commands), has_tests(project))
    if main not in map(_name, wheels) and _has_checks(project):
        return Duties(note=f"API modules, commands and tests were not checked where no wheel of {main} was installed")
    return Duties()


def root_modules(wheels: Sequence[Modules], project: Project) -> list[str]:
    """The API modules that no wheel ships, and that are in the project's own folder."""
    settings = project.settings
    lister = next((wheel for wheel in wheels if settings.api_modules_file in wheel.archive.members), wheels[0])
    modules = api_modules(settings, lister.archive)
    return [module for module in modules if has_module(project, module) and not _shippers(module, wheels)]


def _beside_application(wheel: Modules, wheels: Sequence[Modules], project: Project) -> Duties:
    """Give a member's wheel its share, without the commands and modules of the application at the root."""
    shared = _shared_out(wheel, wheels, project)
    of_root = root_modules(wheels, project)
    modules = [module for module in shared.api_modules if module not in of_root]
    return Duties(api_modules=modules, has_tests=shared.has_tests)


def _shippers(module: str, wheels: Sequence[Modules]) -> list[Modules]:
    return [wheel for wheel in wheels if module in wheel.all or wheel.owns(module)]


def _shared_out(wheel: Modules, wheels: Sequence[Modules], project: Project) -> Duties:
    """Give a wheel what it ships. The rest goes to a project that none of the others depends on."""
    settings = project.settings
    name = _name(wheel)
    is_default = name == _outermost(wheels)
    duties = Duties(has_tests=is_default and has_tests(project))
    lister = next((other for other in (wheel, *wheels) if settings.api_modules_file in other.archive.members), wheel)
    for module in api_modules(settings, lister.archive):
        shippers = _shippers(module, wheels)
        if wheel in shippers or (is_default and not shippers):
            duties.api_modules.append(module)
    for command in settings.commands:
        shippers = [other for other in wheels if command[0] in _programs(other)]
        if wheel in shippers or (is_default and not shippers):
            duties.commands.append(command)
    duties.note = _note(name, duties)
    return duties


def _note(name: str, duties: Duties) -> str | None:
    shares = []
    if duties.api_modules:
        shares.append(f"the API modules ({some(duties.api_modules)})")
    if duties.commands:
        shares.append(f"the commands ({some([command[0] for command in duties.commands])})")
    if duties.has_tests:
        shares.append("the tests")
    if not shares:
        return None
    return f"pyproject.toml names none of the wheels' projects, so {name} was chosen for {' and '.join(shares)}"


def has_tests(project: Project) -> bool:
    return bool(project.settings.tests or project.layout.tests() or project.settings.pytest_args)


def _has_checks(project: Project) -> bool:
    settings = project.settings
    return bool(settings.api_modules or settings.api_modules_file or settings.commands) or has_tests(project)


def _name(wheel: Modules) -> str:
    return wheel.archive.wheel.name


def _programs(wheel: Modules) -> set[str]:
    files = {member.rpartition("/")[2] for member in script_members(wheel.archive)}
    return files | {point.name for point in wheel.archive.entry_points if point.is_script}


def _outermost(wheels: Sequence[Modules]) -> str:
    needed = set()
    for wheel in wheels:
        needed |= wheel.archive.wheel.dependency_names - {_name(wheel)}
    return min(map(_name, wheels), key=lambda name: (name in needed, len(name), name))
