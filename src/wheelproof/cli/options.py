"""The flags, in the groups that commands share. A setting's flag is made from its declaration."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from wheelproof.project import values
from wheelproof.project.settings import DECLARATIONS
from wheelproof.project.values import BOOLEAN, ENGINE, ENGINES, PATHS, FlagGroup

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


def _flag(name: str) -> Decorator:
    """A setting's flag. It is None unless it is given, and its value is checked where the settings are loaded."""
    declared = DECLARATIONS[name]
    assert declared.flag
    words = declared.flag.usage.split()
    types = {values.PATH: FOLDER, PATHS: PATH, ENGINE: click.Choice(ENGINES)}
    kind: dict[str, Any] = {"type": types.get(declared.type), "multiple": declared.type.is_list}
    if declared.type is BOOLEAN:
        kind = {"is_flag": True, "default": None}
    metavar = next((word for word in words if not word.startswith("-")), None)
    spellings = [word for word in words if word != metavar]
    return click.option(*spellings, name, metavar=metavar, help=declared.flag.help, **kind)


def _flags(group: FlagGroup, but: str = "") -> list[Decorator]:
    names = [name for name, declared in DECLARATIONS.items() if declared.flag and declared.flag.group is group]
    return [_flag(name) for name in names if name != but]


project = click.option("--project", type=FOLDER, metavar="DIR", help="The project's folder. [default: the nearest]")
lock = click.option("--lock", type=PATH, metavar="FILE", help="Install from this lock, not the wheel's own.")
cache_dir = _flag("cache_dir")
targets = _group(*_flags(FlagGroup.TARGETS))
index = _group(*_flags(FlagGroup.INDEX))
resolving = _group(*_flags(FlagGroup.RESOLVING))
verifying = _group(*_flags(FlagGroup.VERIFYING))
testing = _group(
    click.option("--lowest", is_flag=True, help="Use the oldest direct dependencies that the wheel allows."),
    *_flags(FlagGroup.TESTING),
    *_flags(FlagGroup.SUITE),
    click.option("--keep", is_flag=True, help="Keep each environment, and say how to enter it."),
)
output = _group(
    project,
    *_flags(FlagGroup.OUTPUT),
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
    click.option("-v", "--verbose", is_flag=True, help="Log requests, and the resolvers' commands and output."),
)
out = click.option("--out", type=FOLDER, metavar="DIR", help="Put the files here if they pass.")
proving = _group(
    out,
    *_flags(FlagGroup.PROVING),
    *_flags(FlagGroup.RESOLVING, but="constraints"),  # users have no constraints
    *_flags(FlagGroup.TESTING),
    *_flags(FlagGroup.SUITE),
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
    *_flags(FlagGroup.LOCKING),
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
