"""Ending a child together with all that it started: a process group on POSIX, and a job object on Windows."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO

_CREATE_SUSPENDED = 0x4


class ProcessTree:
    """A running child and its descendants. Making one raises OSError if the child cannot start."""

    def __init__(
        self, words: list[str], *, env: Mapping[str, str], cwd: Path, stdout: IO[bytes], stderr: IO[bytes]
    ) -> None:
        flags = 0
        if sys.platform == "win32":
            from wheelproof.system.windows_job import Job

            self._job = Job()
            flags = _CREATE_SUSPENDED  # so that it starts nothing before it is in the job
        self.child = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=env,
            cwd=cwd,
            start_new_session=True,
            creationflags=flags,
        )
        if sys.platform == "win32":
            try:
                self._job.adopt_and_resume(self.child.pid)
            except BaseException:
                self.child.kill()
                self.child.wait()
                raise

    def kill(self) -> None:
        """End every process of the tree, even if the child itself has ended."""
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._job.terminate()
            else:
                os.killpg(self.child.pid, signal.SIGKILL)
