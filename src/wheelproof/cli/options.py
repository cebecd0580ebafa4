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


class GroupedOption(click.Option):
    heading = "Options"  # under which --help lists it


def option(*names: str, **attributes: Any) -> Decorator:
    return click.option(*names, cls=GroupedOption, **attributes)


def group(heading: str, *decorators: Decorator) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        for parameter in function.__click_params__[-len(decorators) :]:  # type: ignore[attr-defined]
            parameter.heading = heading
        return function

    return apply


def _flag(name: str) -> Decorator:
    """A setting's flag. It is None unless it is given, and its value is checked where the settings are loaded."""
    declared = DECLARATIONS[name]
    assert declared.flag
    words = declared.flag.usage.split()
    types = {values.PATH: FOLDER, PATHS: PATH, ENGINE: click.Choice(ENGINES, case_sensitive=False)}
    kind: dict[str, Any] = {"type": types.get(declared.type), "multiple": declared.type.is_list}
    if declared.type is BOOLEAN:
        kind = {"is_flag": True, "default": None}
    metavar = next((word for word in words if not word.startswith("-")), None)
    spellings = [word for word in words if word != metavar]
    return option(*spellings, name, metavar=metavar, help=declared.flag.help, **kind)


def _flags(group: FlagGroup, but: str = "") -> list[Decorator]:
    names = [name for name, declared in DECLARATIONS.items() if declared.flag and declared.flag.group is group]
    return [_flag(name) for name in names if name != but]


project = option("--project", type=FOLDER, metavar="DIR", help="The project's folder. [default: the nearest]")
cache_dir = _flag("cache_dir")
targets = group("Pythons and platforms", *_flags(FlagGroup.TARGETS))
index = group("Indexes and cache", *_flags(FlagGroup.INDEX))
resolving = group("Choosing versions", *_flags(FlagGroup.RESOLVING))
verifying = group("Verifying the pins", *_flags(FlagGroup.VERIFYING))
checking = group("Checking the wheel", *_flags(FlagGroup.TESTING))
suite = group("Your tests", *_flags(FlagGroup.SUITE))
environments = group(
    "Environments",
    option("--lock", type=PATH, metavar="FILE", help="Install from this lock, not the wheel's own."),
    option("--lowest", is_flag=True, help="Use the oldest direct dependencies that the wheel allows."),
    option("--keep", is_flag=True, help="Keep each environment, and say how to enter it."),
)
output = group(
    "Output",
    *_flags(FlagGroup.OUTPUT),
    option(
        "--format",
        "form",
        type=click.Choice(["text", "json", "github", "markdown"]),
        envvar="WHEELPROOF_FORMAT",
        help="[default: text, or github in Actions]",
    ),
    option("--json", "json_file", type=PATH, metavar="FILE", help="Also write the JSON report here."),
    option("--junit", type=PATH, metavar="FILE", help="Also write JUnit XML here."),
    option("-q", "--quiet", is_flag=True, help="Print only findings."),
    option("-v", "--verbose", is_flag=True, help="Log requests, and the resolvers' commands and output."),
)
out = option("--out", type=FOLDER, metavar="DIR", help="Put the files here if they pass.")
releasing = group(
    "The release",
    out,
    option("--no-publish", is_flag=True, help="This commit is no release, so allow a local version such as 1.0+g12."),
    *_flags(FlagGroup.PROVING),
)
resolving_as_users = group("Choosing versions", *_flags(FlagGroup.RESOLVING, but="constraints"))
upgrading = group(
    "Changing the locks",
    option("-U", "--upgrade", is_flag=True, help="Move every pin to the newest version that fits."),
    option(
        "-P",
        "--upgrade-package",
        "upgrade_packages",
        multiple=True,
        metavar="NAME[==V]",
        help="Move one pin. Repeatable.",
    ),
    option("--refresh-hashes", is_flag=True, help="Add the hashes of later files, and move no pin."),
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
already_true = group(
    "",
    *(option(name, is_flag=True, expose_value=False, hidden=True) for name in _ALWAYS_ON),
    option("--resolver", type=click.Choice(["backtracking"]), expose_value=False, hidden=True),
)
