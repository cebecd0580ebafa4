"""The flags, in the groups that commands share. Their values are checked where the settings are."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
_FILE, _FOLDER = click.Path(readable=False), click.Path(file_okay=False, readable=False)


def _group(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _switch(*names: str, help: str) -> Callable[[Any], Any]:
    """None unless it is given, so that it does not override a setting."""
    return click.option(*names, is_flag=True, default=None, help=help)


project = click.option("--project", type=_FOLDER, metavar="DIR", help="The project's folder. [default: the nearest]")
cache_dir = click.option("--cache-dir", type=_FOLDER, metavar="DIR", help="Where pages, metadata and files are kept.")
targets = _group(
    click.option("--python", multiple=True, metavar="VERSION", help="3.11, 3.11.2 or 3.14t. Repeatable."),
    click.option(
        "--platform",
        "platforms",
        multiple=True,
        metavar="NAME",
        help="linux, macos, windows or a wheel platform tag. Repeatable.",
    ),
)
output = _group(
    project,
    _switch("--strict/--no-strict", help="Let warnings fail the run."),
    click.option(
        "--format",
        "form",
        type=click.Choice(["text", "json", "github", "markdown"]),
        envvar="WHEELPROOF_FORMAT",
        help="[default: text, or github in Actions]",
    ),
    click.option("--json", "json_file", type=_FILE, metavar="FILE", help="Also write the JSON report here."),
    click.option("--junit", type=_FILE, metavar="FILE", help="Also write JUnit XML here."),
    click.option("-q", "--quiet", is_flag=True, help="Print only findings."),
    click.option("-v", "--verbose", is_flag=True, help="Log requests, and the engines' commands and output."),
)
index = _group(
    click.option("-i", "--index-url", metavar="URL", help="The index. [default: the one pip would use]"),
    click.option("--extra-index-url", multiple=True, metavar="URL", help="A further index. Repeatable."),
    click.option("-f", "--find-links", multiple=True, metavar="DIR|URL", help="A folder or page of files. Repeatable."),
    _switch("--no-index", help="Use only --find-links."),
    _switch("--offline", help="Answer from the cache, and make no request."),
    click.option("--timeout", metavar="SECONDS", help="For a request that stalls or drips. [default: pip's, or 30]"),
    cache_dir,
    click.option("-j", "--jobs", metavar="N", help="How much to do side by side."),
)
lock = click.option("--lock", type=_FILE, metavar="FILE", help="Install from this lock, not the wheel's own.")
engine = click.option("--engine", type=click.Choice(["auto", "pip-tools", "uv"]), help="[default: auto]")
resolving = _group(
    engine,
    click.option("--extra", "extras", multiple=True, metavar="NAME", help="An extra of the wheel. Repeatable."),
    _switch("--all-extras", help="Every extra of the wheel."),
    _switch("--pre", help="Allow pre-releases."),
    click.option("--exclude-newer", metavar="DATE|7d", help="Leave out files that were uploaded since."),
    click.option(
        "-c", "--constraint", "constraints", multiple=True, type=_FILE, metavar="FILE", help="Constrain every lock."
    ),
    click.option("--only-binary", multiple=True, metavar="NAMES", help="Use only wheels for these, or :all:."),
    click.option("--no-binary", multiple=True, metavar="NAMES", help="Use only sdists for these, or :all:."),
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
)
verifying = _group(
    _switch("--deep", help="Download what each target would install, and compare the bytes."),
    _switch("--audit", help="Report known vulnerabilities."),
    click.option("--min-age", metavar="7d", help="Report files that are younger than this."),
)
testing = _group(
    click.option("--lowest", is_flag=True, help="Use the oldest direct dependencies that the wheel allows."),
    click.option("--against", metavar="latest|WHEEL", help="Report what an earlier release had and this one lacks."),
    click.option("--max-size", metavar="SIZE", help="The wheel's size budget, such as 50MB."),
    click.option("--import-timeout", metavar="SECONDS", help="For each module. [default: 60]"),
    _switch("--fork/--no-fork", help="--no-fork starts a process for each module, as on Windows."),
    click.option("--keep", is_flag=True, help="Keep each environment, and say how to enter it."),
)
# pip-compile's flags for what is always so here.
already_true = _group(
    *(
        click.option(name, is_flag=True, expose_value=False, hidden=True)
        for name in (
            "--generate-hashes",
            "--allow-unsafe",
            "--strip-extras",
            "--no-emit-index-url",
            "--annotate",
            "--header",
            "--reuse-hashes",
        )
    ),
    click.option("--resolver", type=click.Choice(["backtracking"]), expose_value=False, hidden=True),
)
