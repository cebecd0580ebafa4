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
from collections.abc import Iterable, Mapping
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.system.files import relative, shown

JOURNAL = ".wheelproof-move"
_NEW, _OLD = ".wheelproof-new", ".wheelproof-old"


def move(files: Mapping[Path, bytes]) -> None:
    """Raises UsageError if a file cannot be written, with every old file as it was."""
    if not files:
        return
    journal = min(files).parent / JOURNAL
    real = {Path(os.path.realpath(path)): data for path, data in files.items()}
    created = sorted({folder for path in files for folder in path.parents if not folder.exists()})
    path = journal.parent
    try:
        for path in created:
            path.mkdir()
        start = Path(os.path.realpath(journal.parent))
        rows = [[relative(path, start), _digest(data), path.exists()] for path, data in real.items()]
        _write(journal, json.dumps(rows).encode())
        for path, data in real.items():
            _write(_beside(path, _NEW), data)
            if path.exists():
                _write(_beside(path, _OLD), path.read_bytes())
                shutil.copystat(path, _beside(path, _OLD))
                shutil.copymode(path, _beside(path, _NEW))
        for path in real:
            _beside(path, _NEW).replace(path)
        journal.unlink()
    except BaseException as error:
        with contextlib.suppress(OSError):  # then the journal stays, and the next run tries again
            recover({journal.parent, *(path.parent for path in real)})
            for folder in reversed(created):
                folder.rmdir()
        if isinstance(error, OSError):
            raise UsageError(f"cannot write {shown(path)}: {error.strerror}. No lock was changed") from None
        raise
    _sweep(path.parent for path in real)


def is_interrupted(folders: Iterable[Path]) -> bool:
    return any((folder / JOURNAL).exists() for folder in folders)


def recover(folders: Iterable[Path]) -> bool:
    """Undo a move that was not committed, and remove its leavings. Returns whether there was one."""
    folders = set(folders)
    journals = [folder / JOURNAL for folder in folders if (folder / JOURNAL).exists()]
    for journal in journals:
        try:
            start = Path(os.path.realpath(journal.parent))
            rows = [(start / name, digest, existed) for name, digest, existed in json.loads(journal.read_bytes())]
        except (ValueError, TypeError):
            rows = []  # cut short, so nothing had moved yet
        for path, digest, existed in rows:
            # A file that someone has changed since is theirs, and stays.
            if path.is_file() and _digest(path.read_bytes()) == digest:
                if not existed:
                    path.unlink()
                elif _beside(path, _OLD).exists():
                    _beside(path, _OLD).replace(path)
            folders.add(path.parent)
        journal.unlink()
    _sweep(folders)
    return bool(journals)


def _sweep(folders: Iterable[Path]) -> None:
    for folder in set(folders):
        for path in (*folder.glob(f".*{_NEW}"), *folder.glob(f".*{_OLD}")):
            with contextlib.suppress(OSError):
                path.unlink()


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}{suffix}")


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
