"""The command line: arguments, then a command, then a report, then the exit status. It has no logic of its own."""

import io
import sys
from itertools import pairwise

import click

from wheelproof.cli.commands import cli
from wheelproof.model.errors import UsageError
from wheelproof.system.secrets import redact

_WRONG_USAGE = 2
_INTERRUPTED = 130


def main() -> None:
    """Run the command that the arguments name, and exit with its status."""
    try:
        status = cli.main(prog_name="wheelproof", standalone_mode=False)
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except click.ClickException as error:
        status = _refuse_arguments(error)
    except UsageError as error:
        status = _refuse(str(error))
    sys.exit(status)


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

    report = Report(sys.argv[1], error=redact(message))
    form = "json" if _wants_json() else "text"
    return show(report, Output(form))
