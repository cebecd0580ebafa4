"""From the files, folders and patterns on a command line to the wheels and sdists that they name."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from wheelproof.formats.metadata import ARCHIVE_SUFFIXES, SDIST_SUFFIXES, project_of
from wheelproof.model.errors import UsageError
from wheelproof.system.files import shown

_SIGNATURE_SUFFIXES = (".asc", ".attestation", ".sigstore", ".sigstore.json")


def wheel_paths(arguments: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The wheels, each once. The sdist that `dist/*` brings along is left out."""
    named = [os.fspath(argument) for argument in arguments]
    found: list[Path] = []
    for path in _expanded(named):
        if path.is_dir():
            found += sorted(path.glob("*.whl"))
        elif not path.name.endswith(SDIST_SUFFIXES):
            found.append(path)
    if named and not found:
        raise UsageError(f"there is no wheel in {', '.join(named)}")
    for path in found:
        if path.suffix != ".whl":
            raise UsageError(f"{shown(path)} is not a wheel: its name does not end in .whl")
    return list(dict.fromkeys(found))


def distribution_paths(arguments: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The wheels and sdists, each once. The signatures that `dist/*` brings along are left out."""
    named = [os.fspath(argument) for argument in arguments]
    found: dict[Path, Path] = {}
    for path in _expanded(named):
        for file in _distributions_at(path):
            found.setdefault(file.resolve(), file)
    if named and not found:
        raise UsageError(f"there is no wheel or sdist in {', '.join(named)}")
    return list(found.values())


def distributions_in(folder: Path) -> list[Path]:
    """A folder's wheels and sdists. An archive whose name has no version, such as docs.zip, is neither."""
    return [path for path in sorted(folder.iterdir()) if path.suffix == ".whl" or project_of(path.name)]


def _distributions_at(path: Path) -> list[Path]:
    if path.is_dir():
        return distributions_in(path)
    if path.name.endswith(_SIGNATURE_SUFFIXES):
        return []
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        raise UsageError(f"{shown(path)} is not a wheel or an sdist: its name does not end in .whl, .tar.gz or .zip")
    return [path]


def _expanded(names: Iterable[str]) -> list[Path]:
    """Expand the patterns that no shell has, as on Windows."""
    paths: list[Path] = []
    for name in names:
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name))
        if not matches:
            raise UsageError(f"cannot read {name}: no such file")
        paths += map(Path, matches)
    return paths
