"""Running one command: progress on standard error, the report on standard output and in files, and the exit status."""

import gc
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from wheelproof.cli.progress import showing_progress
from wheelproof.cli.streams import emit, is_terminal
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report, Step
from wheelproof.model.text import inert
from wheelproof.system.files import absolute, require_replaceable, write_text
from wheelproof.system.secrets import redact, secrets_scope

_INTERRUPTED = 130

_SIGNATURES = {
    "json": re.compile(rb'\{\s*"schema": ?\d+,\s*"status": ?"\w+",\s*"command":'),
    "junit": re.compile(rb'<\?xml[^>]*>\s*<testsuites name="wheelproof"'),
}


@dataclass(frozen=True)
class Output:
    """The flags that say where a report goes, and in which form."""

    form: str | None = None
    json_file: str | None = None
    junit: str | None = None
    quiet: bool = False
    verbose: bool = False

    @classmethod
    def take(cls, arguments: dict[str, Any]) -> "Output":
        """Remove the output flags from a command's arguments, and return them."""
        flags = {flag.name: arguments.pop(flag.name) for flag in fields(cls)}
        return cls(**flags)

    @property
    def files(self) -> dict[str, Path]:
        """The file for each form that was asked for."""
        return {form: Path(name) for form, name in (("json", self.json_file), ("junit", self.junit)) if name}

    def require_safe_files(self) -> None:
        """Raise UsageError if a report would replace anything but an earlier one. `--json` reads like a switch."""
        if self.json_file and self.junit and absolute(self.json_file) == absolute(self.junit):
            raise UsageError("--json and --junit name the same file")
        for form, path in self.files.items():
            require_replaceable(path, f"a report that --{form} wrote", _SIGNATURES[form].match)


@secrets_scope()
def execute(command: str, output: Output, work: Callable[[], Report]) -> int:
    """Do a command's work, show its report however it ends, and return the exit status."""
    _interrupt_on_termination()
    try:
        output.require_safe_files()
        with showing_progress(quiet=output.quiet, verbose=output.verbose):
            report = work()
    except UsageError as error:
        report = Report(command, error=redact(str(error)))
    except KeyboardInterrupt:
        emit(sys.stderr, "wheelproof: interrupted\n")
        return _INTERRUPTED
    except Exception as error:  # Python's own exit status for this, 1, would read as a defect in the user's project
        if output.verbose:
            emit(sys.stderr, inert(redact(traceback.format_exc())))
        report = _internal_error(command, error)
    gc.freeze()  # or the interpreter walks every object again on its way out
    return show(report, output)


def _interrupt_on_termination() -> None:
    """Make a request to terminate clean up as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _internal_error(command: str, error: Exception) -> Report:
    reason = redact(f"internal error, please report it with the output of -v: {error!r}")
    step = Step(command, "incomplete", reason)
    return Report(command, steps=(step,))


def show(report: Report, output: Output) -> int:
    """Write the report wherever it was asked for, and return the exit status."""
    try:
        _write_files(report, output)
    except UsageError as error:
        report = replace(report, error=str(error))
    if report.error is not None:
        emit(sys.stderr, inert(f"wheelproof: error: {report.error}\n"))
    emit(sys.stdout, _rendered(report, _form(output), output))
    return report.exit_code


def _is_in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _form(output: Output) -> str:
    if output.form:
        return output.form
    if _is_in_actions():
        return "github"
    return "text"


def _write_files(report: Report, output: Output) -> None:
    output.require_safe_files()  # again, since the run may have written a lock there
    for form, path in output.files.items():
        write_text(path, _rendered(report, form, output))
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary and (_is_in_actions() or output.form == "github"):
        write_text(Path(summary), _rendered(report, "markdown", output), append=True)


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

        return render_annotations(report, _in_repository) + _rendered_for_people(report, output)
    return _rendered_for_people(report, output)


def _rendered_for_people(report: Report, output: Output) -> str:
    if report.error is not None and not report.steps:
        return ""
    if is_terminal(sys.stdout) and not output.quiet:
        import shutil

        from wheelproof.report.terminal import render_terminal

        return render_terminal(report, shutil.get_terminal_size().columns)
    from wheelproof.report.text import render_text

    return render_text(report, quiet=output.quiet)


def _in_repository(file: str) -> str:
    """The file's path from the top of the checkout, which is what GitHub wants."""
    path = _on_disk(file).absolute()
    top = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve()
    if path.is_relative_to(top):
        return path.relative_to(top).as_posix()
    return file


def _on_disk(file: str) -> Path:
    """Find the file. A path in the wheel is usually under src/ in the checkout."""
    for path in (Path(file), Path("src", file)):
        if os.path.exists(path):
            return path
    return Path(file)
