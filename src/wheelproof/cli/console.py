"""Running one command: progress on standard error, the report on standard output and in files, and the exit status."""

import contextlib
import gc
import logging
import os
import shutil
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report, Step
from wheelproof.model.text import inert
from wheelproof.system.files import write_text
from wheelproof.system.secrets import redact, secrets_scope

_INTERRUPTED = 130


@dataclass(frozen=True)
class Output:
    form: str | None = None
    json_file: str | None = None
    junit: str | None = None
    quiet: bool = False
    verbose: bool = False

    @classmethod
    def take(cls, arguments: dict[str, Any]) -> "Output":
        """Removes its own flags from a command's arguments."""
        return cls(**{name: arguments.pop(name) for name in cls.__dataclass_fields__})


@secrets_scope()
def execute(command: str, output: Output, work: Callable[[], Report]) -> int:
    gc.set_threshold(200_000)  # pages and syntax trees make millions of objects, and almost no cycles
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        with _progress(output):
            report = work()
    except UsageError as error:
        report = Report(command, error=redact(str(error)))
    except KeyboardInterrupt:
        emit(sys.stderr, "wheelproof: interrupted\n")
        return _INTERRUPTED
    except Exception as error:  # Python's own exit status for this, 1, would read as a defect in the user's project
        if output.verbose:
            emit(sys.stderr, inert(redact(traceback.format_exc())))
        reason = redact(f"internal error, please report it with the output of -v: {error!r}")
        report = Report(command, steps=(Step(command, "incomplete", reason),))
    gc.freeze()  # or the interpreter walks them all again on its way out
    return show(report, output)


def show(report: Report, output: Output) -> int:
    is_in_actions = os.environ.get("GITHUB_ACTIONS") == "true"
    form = output.form or ("github" if is_in_actions else "text")
    summary = os.environ.get("GITHUB_STEP_SUMMARY") if is_in_actions or form == "github" else None
    try:
        for path, kind in ((output.json_file, "json"), (output.junit, "junit"), (summary, "markdown")):
            if path:
                write_text(Path(path), _rendered(report, kind, output), append=kind == "markdown")
    except UsageError as error:
        report = replace(report, error=str(error))
    if report.error is not None:
        emit(sys.stderr, inert(f"wheelproof: error: {report.error}\n"))
    emit(sys.stdout, _rendered(report, form, output))
    return report.exit_code


def emit(stream: TextIO, text: str) -> None:
    try:
        stream.write(text.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8"))
        stream.flush()
    except OSError:  # the reader has gone, as `head` does; the exit status still tells
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _rendered(report: Report, form: str, output: Output) -> str:
    if form == "json":
        from wheelproof.report.document import render_json

        return render_json(report)
    if form == "junit":
        from wheelproof.report.junit import render_junit

        return render_junit(report)
    if form == "markdown":
        from wheelproof.report.markdown import render_markdown

        return render_markdown(report)
    if form == "github":
        from wheelproof.report.github import render_annotations

        return render_annotations(report, _in_repository) + _rendered(report, "text", output)
    if report.error is not None and not report.steps:
        return ""
    if _is_terminal(sys.stdout) and not output.quiet:
        from wheelproof.report.terminal import render_terminal

        return render_terminal(report, shutil.get_terminal_size().columns)
    from wheelproof.report.text import render_text

    return render_text(report, quiet=output.quiet)


def _in_repository(file: str) -> str:
    """GitHub wants paths from the checkout's top. A path in the wheel is usually under src/ there."""
    path = next((path for path in (Path(file), Path("src", file)) if os.path.exists(path)), Path(file))
    top = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve()
    return path.absolute().relative_to(top).as_posix() if path.absolute().is_relative_to(top) else file


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class _Handler(logging.Handler):
    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        self._write(inert(redact(record.getMessage())))


@contextlib.contextmanager
def _progress(output: Output) -> Iterator[None]:
    logger = logging.getLogger("wheelproof")
    with contextlib.ExitStack() as stack:
        if _is_terminal(sys.stderr) and not (output.quiet or output.verbose):
            handler, level = _Handler(stack.enter_context(_spinner())), logging.INFO
        else:
            handler = _Handler(
                lambda text: emit(sys.stderr, "".join(f"wheelproof: {line}\n" for line in text.split("\n")))
            )
            level = logging.DEBUG if output.verbose else logging.ERROR if output.quiet else logging.WARNING
        logger.setLevel(level)
        logger.addHandler(handler)
        stack.callback(logger.removeHandler, handler)
        yield


@contextlib.contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("starting", total=None)
        yield lambda text: progress.update(task, description=text[: progress.console.width - 12])
