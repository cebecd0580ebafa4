"""The wheels and sdists that a command line names, and the folder that keeps those which passed."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from wheelproof.formats.metadata import ARCHIVE_SUFFIXES, SDIST_SUFFIXES, project_of
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.system.files import file_digest, shown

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


def require_folder(folder: Path) -> None:
    """Raise UsageError if a file is in the folder's way, so that no run is spent before that shows."""
    for path in (folder, *folder.parents):
        if os.path.lexists(path) and not path.is_dir():
            raise UsageError(f"cannot keep the files in {shown(folder)}: {shown(path)} is not a folder")


def keep_files(digests: Mapping[Path, str], folder: Path) -> list[Path]:
    """Put all of these files, each with this SHA-256, into the folder, or none. No file is ever replaced.

    Returns the other distributions that the folder holds.
    """
    try:
        absent = _absent_from(folder, digests)
        folder.mkdir(parents=True, exist_ok=True)
        if absent:
            _copy_all(absent, folder)
        names = {path.name for path in digests}
        return [path for path in distributions_in(folder) if path.name not in names]
    except OSError as error:
        raise Unavailable(f"cannot keep the files in {shown(folder)}: {error.strerror or error}") from None


def _absent_from(folder: Path, digests: Mapping[Path, str]) -> dict[Path, str]:
    """The files that are still to be copied, one for each name. Raises UsageError if a name is taken."""
    absent = {}
    first_by_name: dict[str, Path] = {}
    for path, digest in digests.items():
        first = first_by_name.setdefault(path.name, path)
        kept = folder / path.name
        if digests[first] != digest:
            raise UsageError(f"nothing was kept: {shown(first)} and {shown(path)} differ, and have the same name")
        if not os.path.lexists(kept):
            absent[first] = digest
        elif kept.exists() and kept.samefile(path):
            _require_unchanged(kept, digest)
        elif not kept.is_file() or file_digest(kept) != digest:
            raise UsageError(
                f"the files passed, but none was kept: {shown(kept)} exists, and differs from the one that passed. "
                "Remove it, or name another folder with --out"
            )
    return absent


def _copy_all(digests: Mapping[Path, str], folder: Path) -> None:
    """Copy into a hidden folder first, so that no file appears under its name unless all are whole."""
    with tempfile.TemporaryDirectory(prefix=".wheelproof-", dir=folder) as staging:
        for path, digest in digests.items():
            copy = Path(staging, path.name)
            shutil.copyfile(path, copy)
            _require_unchanged(copy, digest)
        try:
            for path in digests:
                Path(staging, path.name).rename(folder / path.name)
        except BaseException:
            for path in digests:
                if not Path(staging, path.name).exists():
                    (folder / path.name).unlink(missing_ok=True)
            raise


def _require_unchanged(path: Path, digest: str) -> None:
    if file_digest(path) != digest:
        raise Unavailable(f"nothing was kept: {path.name} changed while it was being checked")
