"""From the files, folders and patterns on a command line to the wheels that they name."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from wheelproof.formats.filenames import SDIST_SUFFIXES
from wheelproof.model.errors import UsageError
from wheelproof.system.files import shown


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


def _expanded(names: Iterable[str]) -> list[Path]:
    """Expand the patterns that no shell has, as on Windows."""
    paths: list[Path] = []
    for name in names:
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name))
        if not matches:
            raise UsageError(f"cannot read {name}: no such file")
        paths += map(Path, matches)
    return paths
