"""Projects whose dependencies only their build backend can tell."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.project import group_requirements, read_project
from wheelproof.model.via import Via
from wheelproof.project.kinds import is_application
from wheelproof.project.layout import WHEEL, LockSpec
from wheelproof.project.project import Project
from wheelproof.project.workspace import folders_to_build
from wheelproof.system.files import read_toml


def is_dynamic(pyproject: Path) -> bool:
    """Whether there is a project to build in this file's folder, and the file does not state its dependencies."""
    if pyproject.name != "pyproject.toml" or read_project(pyproject) or is_application(pyproject.parent):
        return False
    if pyproject.with_name("setup.py").is_file():
        return True
    if not pyproject.is_file():
        return False
    match read_toml(pyproject):
        case {"build-system": _} | {"project": _, "tool": {"setuptools": _}}:
            return True
    return pyproject.with_name("setup.cfg").is_file()


def needs_backend(project: Project, specs: Sequence[LockSpec], *, has_wheels: bool) -> list[Path]:
    """The pyproject.toml of each project that these locks are made from, and that only a build explains."""
    own = project.layout.root / "pyproject.toml"
    paths: list[Path] = []
    for spec in specs:
        paths.extend(path for path in spec.inputs if path.suffix == ".toml")
        if spec.name == WHEEL and not has_wheels and _wants_wheel_lock(project, spec, specs):
            paths.extend(folder / "pyproject.toml" for folder in folders_to_build(project.layout.root))
        if spec.groups and not spec.inputs and _group_requires_project(own, spec.groups):
            paths.append(own)
    return list(filter(is_dynamic, dict.fromkeys(paths)))


def _wants_wheel_lock(project: Project, spec: LockSpec, specs: Sequence[LockSpec]) -> bool:
    """A project that has other locks, and no sign of this one, is not built unasked."""
    if len(specs) == 1 or spec.inputs or project.layout.existing(spec):
        return True
    if project.settings.asked_extras or project.settings.all_extras:
        return True
    return any(WHEEL in other.constrained_by for other in specs)


def _group_requires_project(pyproject: Path, groups: Sequence[str]) -> bool:
    table = read_toml(pyproject).get("project")
    if not isinstance(table, dict):
        return False
    name = canonicalize_name(str(table.get("name")))
    for group in groups:
        if any(requirement.name == name for requirement in group_requirements(pyproject, group, Via(group))):
            return True
    return False
