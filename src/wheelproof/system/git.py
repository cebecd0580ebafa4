"""Reading a file as it was at a revision."""

import os
from dataclasses import dataclass
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.system.excerpts import last_lines
from wheelproof.system.process import Runner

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


def read_blob(runner: Runner, file: RevisionPath) -> bytes:
    """The file's content. Its path is tried from the current folder, then from the repository's top."""
    from_here = RevisionPath(file.revision, f"./{file.path}")
    for spelling in (from_here, file):
        finished = runner.run(
            ["git", "cat-file", "blob", str(spelling)],
            timeout=_TIMEOUT_SECONDS,
            cwd=Path.cwd(),
            confidential=True,
        )
        if finished.status == 0:
            return finished.data
    raise UsageError(f"cannot read {file}: {last_lines(finished.stderr, 1)}")
