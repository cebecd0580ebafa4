"""The command line: arguments, then a command, then a report, then the exit status. It has no logic of its own."""

import gc
import io
import sys
from itertools import pairwise

import click

from wheelproof.cli.commands import cli
from wheelproof.cli.streams import emit, guard_standard_streams
from wheelproof.model.errors import UsageError
from wheelproof.system.secrets import redact

_WRONG_USAGE = 2
_INCOMPLETE = 3
_INTERRUPTED = 130
_GC_THRESHOLD = 200_000  # imports, pages and syntax trees make millions of objects, and almost no cycles


def main() -> None:
    """Run the command that the arguments name, and exit with its status. That is never 0 if the output was lost."""
    gc.set_threshold(_GC_THRESHOLD)
    outlet = guard_standard_streams()
    try:
        status = _run()
        sys.stdout.flush()
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    if outlet.loss:
        emit(sys.stderr, f"wheelproof: error: cannot write to standard output: {outlet.loss}\n")
        status = status or _INCOMPLETE
    gc.freeze()  # or Python would search all that the run has made for cycles, only to exit
    sys.exit(status)


def _run() -> int:
    try:
        return cli.main(prog_name="wheelproof", standalone_mode=False) or 0
    except click.ClickException as error:
        return _refuse_arguments(error)
    except UsageError as error:
        return _refuse(str(error))


def _named_command(arguments: list[str]) -> str:
    """The command that wrong arguments were meant for, or nothing if they name none."""
    if arguments and not arguments[0].startswith("-"):
        return arguments[0]
    return next((word for word in arguments if word in cli.commands), "")


def _refuse_arguments(error: click.ClickException) -> int:
    if _wants_json():
        return _refuse(error.format_message())
    usage = io.StringIO()
    error.show(usage)
    click.echo(redact(usage.getvalue()), err=True, nl=False)
    return _WRONG_USAGE


def _wants_json() -> bool:
    return "--format=json" in sys.argv or ("--format", "json") in pairwise(sys.argv)


def _refuse(message: str) -> int:
    """Report wrong usage. With `--format json`, standard output is one document even then."""
    from wheelproof.cli.console import Output, show
    from wheelproof.model.report import Report

    report = Report(_named_command(sys.argv[1:]), error=redact(message))
    form = "json" if _wants_json() else "text"
    return show(report, Output(form))
