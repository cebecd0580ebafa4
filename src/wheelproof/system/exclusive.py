"""Letting one run at a time write a project's locks."""

import contextlib
import hashlib
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from wheelproof.model.errors import Unavailable

_LONGEST_WAIT = 3600


_log = logging.getLogger(__name__)


@contextlib.contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """One writer for each project. It is held from reading the old locks on, so that no run's update is lost."""
    deadline, has_said = time.monotonic() + _LONGEST_WAIT, False
    with contextlib.ExitStack() as stack:
        while not _acquire(root, stack):
            if time.monotonic() > deadline:
                raise Unavailable(f"another wheelproof run has held this project's locks for {_LONGEST_WAIT} s")
            if not has_said:
                _log.warning("waiting for another wheelproof run in this project")
                has_said = True
            time.sleep(0.05)
        yield


def _acquire(root: Path, stack: contextlib.ExitStack) -> bool:
    if sys.platform != "win32":
        import fcntl

        # Locking the folder itself leaves no file in the project, and does not depend on the run's TMPDIR.
        descriptor = os.open(root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
        else:
            stack.callback(os.close, descriptor)
            return True
    import filelock  # Windows, and network file systems that cannot lock a folder

    name = f"wheelproof-{hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:16]}.lock"
    try:
        stack.enter_context(filelock.FileLock(Path(tempfile.gettempdir(), name), timeout=0))
    except filelock.Timeout:
        return False
    return True
