"""The flags, in the groups that commands share. A setting's flag is made from its declaration."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from wheelproof.cli import flags

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]
PATH = click.Path(readable=False)
FOLDER = click.Path(file_okay=False, readable=False)


def _group(*decorators: Decorator) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


project = click.option("--project", type=FOLDER, metavar="DIR", help="The project's folder. [default: the nearest]")
lock = click.option("--lock", type=PATH, metavar="FILE", help="Install from this lock, not the wheel's own.")
cache_dir = flags.INDEX["cache_dir"]
targets = _group(*flags.TARGETS.values())
index = _group(*flags.INDEX.values())
resolving = _group(*flags.RESOLVING.values())
verifying = _group(*flags.VERIFYING.values())
testing = _group(
    click.option("--lowest", is_flag=True, help="Use the oldest direct dependencies that the wheel allows."),
    *flags.TESTING.values(),
    *flags.SUITE.values(),
    click.option("--keep", is_flag=True, help="Keep each environment, and say how to enter it."),
)
output = _group(
    project,
    *flags.OUTPUT.values(),
    click.option(
        "--format",
        "form",
        type=click.Choice(["text", "json", "github", "markdown"]),
        envvar="WHEELPROOF_FORMAT",
        help="[default: text, or github in Actions]",
    ),
    click.option("--json", "json_file", type=PATH, metavar="FILE", help="Also write the JSON report here."),
    click.option("--junit", type=PATH, metavar="FILE", help="Also write JUnit XML here."),
    click.option("-q", "--quiet", is_flag=True, help="Print only findings."),
    click.option("-v", "--verbose", is_flag=True, help="Log requests, and the engines' commands and output."),
)
out = click.option("--out", type=FOLDER, metavar="DIR", help="Put the files here if they pass.")
proving = _group(
    out,
    *flags.PROVING.values(),
    *(flag for name, flag in flags.RESOLVING.items() if name != "constraints"),  # users have no constraints
    *flags.TESTING.values(),
)
upgrading = _group(
    click.option("-U", "--upgrade", is_flag=True, help="Move every pin to the newest version that fits."),
    click.option(
        "-P",
        "--upgrade-package",
        "upgrade_packages",
        multiple=True,
        metavar="NAME[==V]",
        help="Move one pin. Repeatable.",
    ),
    click.option("--refresh-hashes", is_flag=True, help="Add the hashes of later files, and move no pin."),
    *flags.LOCKING.values(),
)
# pip-compile's flags for what is always so here.
_ALWAYS_ON = (
    "--generate-hashes",
    "--allow-unsafe",
    "--no-emit-index-url",
    "--annotate",
    "--header",
    "--reuse-hashes",
)
already_true = _group(
    *(click.option(name, is_flag=True, expose_value=False, hidden=True) for name in _ALWAYS_ON),
    click.option("--resolver", type=click.Choice(["backtracking"]), expose_value=False, hidden=True),
)
