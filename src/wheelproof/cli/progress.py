"""Progress on standard error: a spinner on a terminal, and elsewhere a line now and then."""

import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Iterator

from wheelproof.cli.streams import emit, is_terminal
from wheelproof.model.text import inert
from wheelproof.report.activity import Activity
from wheelproof.system.secrets import redact
from wheelproof.system.threads import in_context

_SPINNER_AND_CLOCK_WIDTH = 12
_HEARTBEAT = 15  # seconds


@contextlib.contextmanager
def showing_progress(*, quiet: bool, verbose: bool) -> Iterator[None]:
    """Show what wheelproof logs while the block runs."""
    if verbose:
        with _logging_to(_write_lines, logging.DEBUG):
            yield
    elif quiet:
        with _logging_to(_write_lines, logging.ERROR):
            yield
    elif is_terminal(sys.stderr):
        with _spinner() as describe, _logging_to(describe, logging.INFO):
            yield
    else:
        with _heartbeat() as describe, _logging_to(describe, logging.INFO):
            yield


class _LogHandler(logging.Handler):
    def __init__(self, write: Callable[[logging.LogRecord], None]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        self._write(record)


@contextlib.contextmanager
def _logging_to(write: Callable[[logging.LogRecord], None], level: int) -> Iterator[None]:
    logger = logging.getLogger("wheelproof")
    handler = _LogHandler(write)
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _write_lines(record: logging.LogRecord) -> None:
    text = inert(redact(record.getMessage()))
    lines = [f"wheelproof: {line}\n" for line in text.split("\n")]
    emit(sys.stderr, "".join(lines))


@contextlib.contextmanager
def _heartbeat() -> Iterator[Callable[[logging.LogRecord], None]]:
    """Say what a long run is doing, as a CI log would otherwise show nothing. Warnings are written at once."""
    activity = Activity()
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_HEARTBEAT):
            emit(sys.stderr, inert(redact(f"wheelproof: still working: {activity}\n")))

    def describe(record: logging.LogRecord) -> None:
        (_write_lines if record.levelno >= logging.WARNING else activity.follow)(record)

    thread = threading.Thread(target=in_context(beat), daemon=True)
    thread.start()
    try:
        yield describe
    finally:
        ended.set()
        thread.join()


@contextlib.contextmanager
def _spinner() -> Iterator[Callable[[logging.LogRecord], None]]:
    """Run a spinner, and give the function that keeps the text beside it up to date."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    progress = Progress(
        SpinnerColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    activity = Activity()

    def describe(record: logging.LogRecord) -> None:
        activity.follow(record)
        text = inert(redact(str(activity)))
        room = progress.console.width - _SPINNER_AND_CLOCK_WIDTH
        progress.update(task, description=text[:room])

    with progress:
        task = progress.add_task("starting", total=None)
        yield describe
