"""The project's own build requirements, and the build lock's record of them. None of the project's code runs."""

from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.build_record import BuildRequirements, read_record, stated_requirements
from wheelproof.formats.locks.toml_fields import table_at
from wheelproof.model.errors import UsageError
from wheelproof.project.config_files import pyproject_of, text_at, text_of
from wheelproof.project.kinds import is_application
from wheelproof.system.files import read_bytes, shown

PROJECT = "the project"  # its subject in the record


def is_package(root: Path) -> bool:
    """Whether there is something to build. A pyproject.toml may hold nothing but the settings of tools."""
    if is_application(root):
        return False
    if (root / "setup.py").is_file():
        return True
    tables = pyproject_of(root)
    if "build-system" in tables or "project" in tables:
        return True
    return bool(tables) and (root / "setup.cfg").is_file()


def project_field(root: Path, key: str) -> str | None:
    """A text in the [project] table."""
    table = table_at(pyproject_of(root), "project")
    return text_at(table, key) or None


def project_name(root: Path) -> str:
    if name := project_field(root, "name"):
        return canonicalize_name(name)
    return PROJECT


def project_requirements(root: Path) -> tuple[str, ...]:
    """The project's `build-system.requires`. Raises UsageError if they are invalid."""
    try:
        return requirements_in(root)
    except ValueError as error:
        raise UsageError(f"{shown(root / 'pyproject.toml')}: {error}") from None


def requirements_in(folder: Path) -> tuple[str, ...]:
    """The `build-system.requires` of a source tree. Raises ValueError if they are invalid."""
    pyproject = folder / "pyproject.toml"
    if not pyproject.is_file():
        return stated_requirements(b"")
    return stated_requirements(read_bytes(pyproject))


def record_in(lock: Path) -> dict[str, BuildRequirements]:
    """What a build lock was made for. Empty if there is no such file."""
    return read_record(text_of(lock))
