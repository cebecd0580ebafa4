"""Another tool's lock as a file of constraints."""

from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelproof.formats.locks import format_of, requirements
from wheelproof.model.locks import Lock
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Requirement
from wheelproof.model.via import Via
from wheelproof.system.files import read_bytes


def is_foreign_lock(path: Path) -> bool:
    """Whether the file is a lock that is not in pip's requirements format."""
    if path.suffix not in (".lock", ".toml") or not path.is_file():
        return False
    return format_of(path, read_bytes(path)) is not requirements


def constraints_from(lock: Lock, via: Via) -> list[Requirement]:
    """Each release that the lock takes from an index, under its marker."""
    constraints = []
    for pin in lock.pins:
        if pin.version and isinstance(pin.origin, IndexOrigin):
            specifier = SpecifierSet(f"=={pin.version}")
            constraints.append(Requirement(pin.name, specifier, marker=pin.marker, place=pin.place, via=via))
    return constraints
