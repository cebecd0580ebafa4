"""What building a project or a source tree needs, and what a build lock records of that."""

from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.lock_header import BuildRequirements, read_record, stated_requirements
from wheelproof.model.errors import UsageError
from wheelproof.project.config_files import text_of
from wheelproof.project.identity import project_field
from wheelproof.system.files import read_bytes, shown

PROJECT = "the project"  # its subject in the record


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
