"""The one subprocess helper: a deadline, a deliberate environment, and no process or file left behind."""

from __future__ import annotations

import atexit
import contextlib
import locale
import logging
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from wheelproof.model.errors import Unavailable
from wheelproof.system.secrets import redact

_log = logging.getLogger(__name__)
# Each of these changes what pip, uv, pytest or Python does. Proxies, certificates and compilers' settings stay.
_AMBIENT = ("PIP_", "UV_", "PYTHON", "PYTEST_", "WHEELPROOF_", "VIRTUAL_ENV", "__PYVENV")
_COLOUR = ("FORCE_COLOR", "CLICOLOR")
_VERBATIM = "\\\\?\\"
_KEPT_OUTPUT = 2**25  # as much as a lock may hold, for `git cat-file`


@dataclass(frozen=True)
class Finished:
    status: int  # negative for a signal
    data: bytes  # standard output
    stderr: str
    timed_out: bool

    @property
    def stdout(self) -> str:
        return _decode_output(self.data)

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class Runner:
    """Owns a run's child processes and its scratch folder. `close` ends the first and removes the second."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._trees: set[ProcessTree] = set()
        self._scratch: Path | None = None
        self._is_closed = False
        self.began = time.time()

    def scratch(self) -> Path:
        """The run's temporary folder, made on first use."""
        with self._lock:
            self._require_open()
            if self._scratch is None:
                with uninterrupted():
                    self._scratch = Path(tempfile.mkdtemp(prefix="wheelproof-")).resolve()
                    atexit.register(self.close)  # an interrupt can end the owner's clean-up before it gets here
            return self._scratch

    def folder(self, purpose: str) -> Path:
        """Make an empty folder that lasts as long as the run."""
        with self._lock:
            return Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self.scratch()))

    def run(
        self,
        command: Sequence[str | Path],
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        without: Sequence[str] = (),
        cwd: Path | None = None,
        confidential: bool = False,
        is_users: bool = False,
    ) -> Finished:
        """Run a command to its end, in an empty folder unless `cwd` is given.

        `env` adds to a cleaned copy of our own environment, and `without` names variables to take out of it.
        The output of a `confidential` command is not logged. One that `is_users` keeps their colours and their TMPDIR.
        """
        words = list(map(str, command))
        temporary = self.folder("tmp")
        environment = _users_environment() if is_users else _clean_environment(temporary)
        environment.update(env or {})
        for name in without:
            environment.pop(name, None)
        _log.debug("$ %s", redact(shlex.join(words)))
        # Files rather than pipes, which a grandchild could hold open for ever.
        with tempfile.TemporaryFile(dir=temporary) as stdout, tempfile.TemporaryFile(dir=temporary) as stderr:
            tree = self._start(words, environment, cwd, stdout, stderr)
            timed_out = self._wait(tree, timeout)
            self._require_open()
            finished = Finished(
                status=tree.child.returncode,
                data=_tail(stdout),
                stderr=_decode_output(_tail(stderr)),
                timed_out=timed_out,
            )
        if finished.output.strip() and not confidential:
            _log.debug("%s", redact(finished.output.rstrip()))
        return finished

    def close(self) -> None:
        """End the children and remove the scratch folder. An interrupt takes effect only afterwards."""
        with uninterrupted():
            self._clean_up()
            atexit.unregister(self.close)

    def _clean_up(self) -> None:
        with self._lock:
            self._is_closed = True
            trees = list(self._trees)
        for tree in trees:
            tree.kill()
        for tree in trees:
            tree.child.wait()
        for _ in range(3):  # a download that is being stopped can still add a file
            if self._scratch and self._scratch.exists():
                remove_tree(self._scratch)

    def _start(
        self, words: list[str], env: Mapping[str, str], cwd: Path | None, stdout: IO[bytes], stderr: IO[bytes]
    ) -> ProcessTree:
        with self._lock:
            self._require_open()
            try:
                tree = ProcessTree(words, env=env, cwd=cwd or self.folder("cwd"), stdout=stdout, stderr=stderr)
            except OSError as error:
                raise Unavailable(f"cannot start {words[0]}: {error.strerror}") from None
            self._trees.add(tree)
        return tree

    def _wait(self, tree: ProcessTree, timeout: float) -> bool:
        """Wait for the child, and end whatever it started. Returns whether it ran out of time."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            tree.kill()

        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        try:
            timer.start()
            tree.child.wait()
        finally:
            timer.cancel()
            tree.kill()
            tree.child.wait()
            with self._lock:
                self._trees.discard(tree)
        return expired.is_set()

    def _require_open(self) -> None:
        if self._is_closed:
            raise Unavailable("the run was stopped")


def _users_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(_AMBIENT)}


def _clean_environment(temporary: Path) -> dict[str, str]:
    kept = {name: value for name, value in _users_environment().items() if not name.upper().startswith(_COLOUR)}
    return {**kept, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)), "NO_COLOR": "1"}


def remove_tree(folder: Path) -> None:
    """Remove as much of a folder as can be removed, read-only parts too."""
    folder = _without_length_limit(folder)
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            _make_writable(Path(parent, name))
    shutil.rmtree(folder, ignore_errors=True)


def _without_length_limit(folder: Path) -> Path:
    """Spell a folder so that Windows reaches paths of over 260 characters in it, which uv can install."""
    if os.name != "nt" or not folder.drive.endswith(":") or folder.drive.startswith(_VERBATIM):
        return folder
    return Path(_VERBATIM + os.path.abspath(folder))


def _make_writable(path: Path) -> None:
    with contextlib.suppress(OSError):
        if not path.is_symlink():
            path.chmod(stat.S_IRWXU)


def _decode_output(data: bytes) -> str:
    """A child's output as text. On Windows, Python writes in the ANSI code page and with CRLF, and uv in UTF-8."""
    if os.name != "nt":
        return data.decode("utf-8", "replace")
    lines = data.replace(b"\r\n", b"\n").split(b"\n")
    return "\n".join(map(_decode_windows_line, lines))


def _decode_windows_line(line: bytes) -> str:
    try:
        return line.decode("utf-8")
    except UnicodeDecodeError:
        return line.decode(locale.getencoding(), "replace")


def _tail(stream: IO[bytes]) -> bytes:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(max(0, size - _KEPT_OUTPUT))
    return stream.read()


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


_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Run the block to its end, and then act on the first signal that came meanwhile."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python runs handlers only in the main thread
        return
    received: list[int] = []
    try:
        with contextlib.ExitStack() as restoring:
            for number in _handled_signals():
                handler = signal.signal(number, lambda caught, frame: received.append(caught))
                restoring.callback(signal.signal, number, handler)
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


def _handled_signals() -> Iterator[int]:
    """The signals of this platform whose handler can be put back. One that was set outside Python cannot."""
    for name in _SIGNALS:
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) is not None:
            yield number
