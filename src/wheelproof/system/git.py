"""Reading a file as it was at a revision."""

import os
from dataclasses import dataclass
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.system.excerpts import last_lines
from wheelproof.system.process import Finished, Runner

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RevisionPath:
    """git's `REV:path`."""

    revision: str
    path: str

    def __str__(self) -> str:
        return f"{self.revision}:{self.path}"


def revision_path(name: str) -> RevisionPath | None:
    """Parse `REV:path`. None for the name of a plain file, and for one that git would take as an option."""
    revision, colon, path = name.partition(":")
    drive, _ = os.path.splitdrive(name)
    if not colon or drive or name.startswith("-") or os.path.exists(name):
        return None
    return RevisionPath(revision, path)


def locate(runner: Runner, file: RevisionPath) -> RevisionPath:
    """The spelling under which git has the file: from the current folder if it is there, else from the top."""
    from_here = RevisionPath(file.revision, f"./{file.path}")
    if _cat_file(runner, from_here).status == 0:
        return from_here
    return file


def read_blob(runner: Runner, file: RevisionPath) -> bytes:
    """The file's content. Raises UsageError if the revision does not have it."""
    finished = _cat_file(runner, file)
    if finished.status != 0:
        raise UsageError(f"cannot read {file}: {last_lines(finished.stderr, 1)}")
    return finished.data


def _cat_file(runner: Runner, file: RevisionPath) -> Finished:
    command = ["git", "cat-file", "blob", str(file)]
    return runner.run(command, timeout=_TIMEOUT_SECONDS, cwd=Path.cwd(), confidential=True)
