"""Progress on standard error: a spinner on a terminal, and log lines elsewhere."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator

from wheelproof.cli.streams import emit, is_terminal
from wheelproof.model.text import inert
from wheelproof.system.secrets import redact

_SPINNER_AND_CLOCK_WIDTH = 12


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
        with _logging_to(_write_lines, logging.WARNING):
            yield


class _Handler(logging.Handler):
    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        message = redact(record.getMessage())
        self._write(inert(message))


@contextlib.contextmanager
def _logging_to(write: Callable[[str], None], level: int) -> Iterator[None]:
    logger = logging.getLogger("wheelproof")
    handler = _Handler(write)
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _write_lines(text: str) -> None:
    lines = [f"wheelproof: {line}\n" for line in text.split("\n")]
    emit(sys.stderr, "".join(lines))


@contextlib.contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    """Run a spinner, and give the function that sets the text beside it."""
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

    def describe(text: str) -> None:
        room = progress.console.width - _SPINNER_AND_CLOCK_WIDTH
        progress.update(task, description=text[:room])

    with progress:
        task = progress.add_task("starting", total=None)
        yield describe
