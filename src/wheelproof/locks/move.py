"""Moving staged locks into place: all of them or none, even across a kill.

A journal is written first, then each new text and a copy of each old one, all beside their destinations. The new
files are renamed in, and deleting the journal commits the move. While a journal exists, the move is undone: at once
after an error or Ctrl-C, and by the next run after a kill.
"""

import contextlib
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from wheelproof.model.errors import UsageError
from wheelproof.system.files import relative, shown

JOURNAL = ".wheelproof-move"
_NEW = ".wheelproof-new"
_OLD = ".wheelproof-old"
_REMOVED = "removed"  # in place of a digest


class _MovedFile(NamedTuple):
    """One file of a move, as the journal records it."""

    path: Path
    digest: str  # of the new text
    existed: bool


class _Move:
    def __init__(self, files: Mapping[Path, bytes | None]) -> None:
        self._journal = min(files).parent / JOURNAL
        self._files = {_real(path): data for path, data in files.items()}
        self._new_folders = _missing_folders(files)
        self.folders = {path.parent for path in self._files}
        self.current = self._journal.parent  # what is being written, for the message if that fails

    def commit(self) -> None:
        for folder in self._new_folders:
            self.current = folder
            folder.mkdir()
        _write_journal(self._journal, self._files)
        for path, data in self._files.items():
            self.current = path
            _prepare(path, data)
        for path, data in self._files.items():
            self.current = path
            if data is None:
                path.unlink(missing_ok=True)
            else:
                _beside(path, _NEW).replace(path)
        self._journal.unlink()

    def undo(self) -> None:
        with contextlib.suppress(OSError):  # then the journal stays, and the next run tries again
            recover({self._journal.parent, *self.folders})
            for folder in reversed(self._new_folders):
                folder.rmdir()


def move(files: Mapping[Path, bytes | None]) -> None:
    """Write all of the files, and remove those with None. Raises UsageError if one fails, with all as they were."""
    if not files:
        return
    attempt = _Move(files)
    try:
        attempt.commit()
    except OSError as error:
        attempt.undo()
        raise UsageError(f"cannot write {shown(attempt.current)}: {error.strerror}. No lock was changed") from None
    except BaseException:
        attempt.undo()
        raise
    _sweep(attempt.folders)


def is_interrupted(folders: Iterable[Path]) -> bool:
    """Whether a move into one of these folders was begun and not committed."""
    return any((folder / JOURNAL).exists() for folder in folders)


def recover(folders: Iterable[Path]) -> bool:
    """Undo a move that was not committed, and remove its leavings. Returns whether there was one."""
    folders = set(folders)
    journals = [folder / JOURNAL for folder in folders if (folder / JOURNAL).exists()]
    for journal in journals:
        for entry in _read_journal(journal):
            _restore(entry)
            folders.add(entry.path.parent)
        journal.unlink()
    _sweep(folders)
    return bool(journals)


def _missing_folders(paths: Iterable[Path]) -> list[Path]:
    """The folders that these files need, parents first."""
    missing: set[Path] = set()
    for path in paths:
        missing.update(folder for folder in path.parents if not folder.exists())
    return sorted(missing)


def _write_journal(journal: Path, files: Mapping[Path, bytes | None]) -> None:
    start = _real(journal.parent)
    rows = []
    for path, data in files.items():
        rows.append([relative(path, start), _digest(data), path.exists()])
    _write(journal, json.dumps(rows).encode())


def _read_journal(journal: Path) -> list[_MovedFile]:
    start = _real(journal.parent)
    try:
        rows = json.loads(journal.read_bytes())
        return [_MovedFile(start / name, digest, existed) for name, digest, existed in rows]
    except (ValueError, TypeError):
        return []  # cut short, so nothing had moved yet


def _prepare(path: Path, data: bytes | None) -> None:
    """Put the new text, and a copy of the old one, beside the file."""
    new = _beside(path, _NEW)
    _write(new, data or b"")
    if path.exists():
        backup = _beside(path, _OLD)
        _write(backup, path.read_bytes())
        shutil.copystat(path, backup)
        shutil.copymode(path, new)


def _restore(entry: _MovedFile) -> None:
    path = entry.path
    current = None
    if path.is_file():
        current = path.read_bytes()
    if _digest(current) != entry.digest:
        return  # a file that someone has changed since is theirs, and stays
    backup = _beside(path, _OLD)
    if not entry.existed:
        path.unlink(missing_ok=True)
    elif backup.exists():
        backup.replace(path)


def _sweep(folders: set[Path]) -> None:
    for folder in folders:
        leavings = [*folder.glob(f".*{_NEW}"), *folder.glob(f".*{_OLD}")]
        for path in leavings:
            with contextlib.suppress(OSError):
                _remove(path)


def _remove(path: Path) -> None:
    """Remove a copy of a lock. It has the lock's mode, and Windows refuses to remove a read-only file."""
    if os.name == "nt":
        path.chmod(stat.S_IWRITE)
    path.unlink()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}{suffix}")


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _digest(data: bytes | None) -> str:
    if data is None:
        return _REMOVED
    return hashlib.sha256(data).hexdigest()
