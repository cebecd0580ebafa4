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
_PAUSE = 0.05
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Be the project's only writer. Hold this from reading the old locks on, so that no run's update is lost."""
    deadline = time.monotonic() + _LONGEST_WAIT
    has_said = False
    with contextlib.ExitStack() as stack:
        while not _acquire(root, stack):
            if time.monotonic() > deadline:
                raise Unavailable(f"another wheelproof run has held this project's locks for {_LONGEST_WAIT} s")
            if not has_said:
                _log.warning("waiting for another wheelproof run in this project")
                has_said = True
            time.sleep(_PAUSE)
        yield


def _acquire(root: Path, stack: contextlib.ExitStack) -> bool:
    """Take the lock until `stack` closes. Returns False if another run has it."""
    if sys.platform != "win32":
        import fcntl

        # Locking the folder itself leaves no file in the project, and does not depend on the run's TMPDIR.
        descriptor = os.open(root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        except OSError:
            os.close(descriptor)
        else:
            stack.callback(os.close, descriptor)
            return True
    return _acquire_file(root, stack)


def _acquire_file(root: Path, stack: contextlib.ExitStack) -> bool:
    """Lock a temporary file instead, on Windows and on network file systems that cannot lock a folder."""
    import filelock

    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()
    path = Path(tempfile.gettempdir(), f"wheelproof-{digest[:16]}.lock")
    try:
        stack.enter_context(filelock.FileLock(path, timeout=0))
    except filelock.Timeout:
        return False
    return True
