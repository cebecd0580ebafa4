"""Which of a run's wheels answers for the user's API modules, commands and tests."""

import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import Archive
from wheelproof.dist.startup import script_members
from wheelproof.formats.lines import decode
from wheelproof.formats.metadata import read_member
from wheelproof.model.errors import UsageError
from wheelproof.model.text import some
from wheelproof.project.identity import declared_name
from wheelproof.project.project import Project, has_own_module, root_application
from wheelproof.project.settings import Settings
from wheelproof.system.files import read_bytes
from wheelproof.system.secrets import one_line


@dataclass
class Assigned:
    """What one wheel must pass, beyond importing."""

    api_modules: list[str] = field(default_factory=list)
    commands: list[Sequence[str]] = field(default_factory=list)
    has_tests: bool = False
    note: str | None = None  # tells the user of a choice that their settings did not make


def assigned_to(wheel: Wheel, wheels: Sequence[Wheel], project: Project, given: Collection[str]) -> Assigned:
    """Give one of the wheels that fit an interpreter its share. `given` names every project in the run."""
    if root_application(project, given):
        return _beside_application(wheel, wheels, project)
    name = wheel.name
    main = name
    if len(given) > 1:
        main = declared_name(project.settings.root) or ""
    if main not in given:
        return _shared_out(wheel, wheels, project)
    if name == main:
        settings = project.settings
        return Assigned(api_modules(settings, wheel.archive), list(settings.commands), has_tests(project))
    if main not in [other.name for other in wheels] and _has_checks(project):
        return Assigned(note=f"API modules, commands and tests were not checked where no wheel of {main} was installed")
    return Assigned()


def root_modules(wheels: Sequence[Wheel], project: Project) -> list[str]:
    """The API modules that no wheel ships, and that are in the project's own folder."""
    settings = project.settings
    lister = next((wheel for wheel in wheels if settings.api_modules_file in wheel.archive.members), wheels[0])
    modules = api_modules(settings, lister.archive)
    return [module for module in modules if has_own_module(project, module) and not _shippers(module, wheels)]


def _beside_application(wheel: Wheel, wheels: Sequence[Wheel], project: Project) -> Assigned:
    """Give a member's wheel its share, without the commands and modules of the application at the root."""
    shared = _shared_out(wheel, wheels, project)
    of_root = root_modules(wheels, project)
    modules = [module for module in shared.api_modules if module not in of_root]
    return Assigned(api_modules=modules, has_tests=shared.has_tests)


def _shippers(module: str, wheels: Sequence[Wheel]) -> list[Wheel]:
    return [wheel for wheel in wheels if module in wheel.modules or wheel.owns(module)]


def _shared_out(wheel: Wheel, wheels: Sequence[Wheel], project: Project) -> Assigned:
    """Give a wheel what it ships. The rest goes to a project that none of the others depends on."""
    settings = project.settings
    name = wheel.name
    is_default = name == _outermost(wheels)
    assigned = Assigned(has_tests=is_default and has_tests(project))
    lister = next((other for other in (wheel, *wheels) if settings.api_modules_file in other.archive.members), wheel)
    for module in api_modules(settings, lister.archive):
        shippers = _shippers(module, wheels)
        if wheel in shippers or (is_default and not shippers):
            assigned.api_modules.append(module)
    for command in settings.commands:
        shippers = [other for other in wheels if command[0] in _programs(other)]
        if wheel in shippers or (is_default and not shippers):
            assigned.commands.append(command)
    assigned.note = _note(name, assigned)
    return assigned


def _note(name: str, assigned: Assigned) -> str | None:
    shares = []
    if assigned.api_modules:
        shares.append(f"the API modules ({some(assigned.api_modules)})")
    if assigned.commands:
        shares.append(f"the commands ({some([command[0] for command in assigned.commands])})")
    if assigned.has_tests:
        shares.append("the tests")
    if not shares:
        return None
    return f"pyproject.toml names none of the wheels' projects, so {name} was chosen for {' and '.join(shares)}"


def has_tests(project: Project) -> bool:
    return bool(project.settings.tests or project.layout.tests() or project.settings.pytest_args)


def _has_checks(project: Project) -> bool:
    settings = project.settings
    return bool(settings.api_modules or settings.api_modules_file or settings.commands) or has_tests(project)


def _programs(wheel: Wheel) -> set[str]:
    files = {member.rpartition("/")[2] for member in script_members(wheel.archive)}
    return files | {point.name for point in wheel.archive.entry_points if point.is_script}


def _outermost(wheels: Sequence[Wheel]) -> str:
    needed = set()
    for wheel in wheels:
        needed |= wheel.package.dependency_names - {wheel.name}
    return min([other.name for other in wheels], key=lambda name: (name in needed, len(name), name))


def api_modules(settings: Settings, archive: Archive | None) -> list[str]:
    """Those in the `api-modules` setting, and those in the `api-modules-file`. An application has no `archive`."""
    names = list(settings.api_modules)
    if settings.api_modules_file:
        names += _listed_in(settings.api_modules_file, settings, archive)
    for name in names:
        if not all(part.isidentifier() for part in name.split(".")):
            raise UsageError(f"the API module {one_line(name, 80)!r} is not a module's name")
    return names


def _listed_in(file: str, settings: Settings, archive: Archive | None) -> list[str]:
    text, problems = decode(_read(file, settings, archive), file, lenient=True)
    if problems:
        raise UsageError(problems[0].message)
    uncommented = (line.partition("#")[0] for line in text.splitlines())
    return " ".join(uncommented).split()


def _read(file: str, settings: Settings, archive: Archive | None) -> bytes:
    if archive and file in archive.members:
        with zipfile.ZipFile(archive.path) as opened:
            return read_member(opened, file)
    if (settings.root / file).is_file():
        return read_bytes(settings.root / file)
    if not archive:
        raise UsageError(f"the api-modules-file {file} is not in the project")
    raise UsageError(f"the api-modules-file {file} is neither in {archive.path.name} nor in the project")
