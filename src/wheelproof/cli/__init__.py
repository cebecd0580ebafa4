"""The command line: arguments, then the pipeline, then a report, then the exit status. It has no logic of its own."""

import io
import sys
from itertools import pairwise

import click

from wheelproof.cli.commands import cli
from wheelproof.model.errors import UsageError
from wheelproof.system.secrets import redact


def main() -> None:
    try:
        sys.exit(cli.main(prog_name="wheelproof", standalone_mode=False))
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except click.ClickException as error:
        if _wants_json():
            sys.exit(_refuse(error.format_message()))
        error.show(shown := io.StringIO())
        click.echo(redact(shown.getvalue()), err=True, nl=False)
        sys.exit(2)
    except UsageError as error:
        sys.exit(_refuse(str(error)))


def _wants_json() -> bool:
    return "--format=json" in sys.argv or ("--format", "json") in pairwise(sys.argv)


def _refuse(message: str) -> int:
    """With `--format json`, standard output is one document even when the arguments cannot be parsed."""
    from wheelproof.cli.console import Output, show
    from wheelproof.model.report import Report

    return show(Report(sys.argv[1], error=redact(message)), Output("json" if _wants_json() else "text"))
