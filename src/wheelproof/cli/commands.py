"""The commands. Each imports its work only when it runs, so that help and completion stay quick."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from wheelproof.cli import options

if TYPE_CHECKING:
    from wheelproof.model.report import Report
    from wheelproof.project.settings import Settings


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the options by task."""
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if record := isinstance(parameter, click.Option) and parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class _Commands(click.Group):
    command_class = _Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _WithPytestArguments(_Command):
    """Hands whatever follows `--` to pytest."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["pytest_args"] = args[cut + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST_ARGS]"]


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  wheelproof {line}" for line in lines)


def _execute(arguments: dict[str, Any], work: Callable[..., Report]) -> int:
    from wheelproof.cli.console import Output, execute

    output = Output.take(arguments)
    return execute(click.get_current_context().command.name or "", output, lambda: work(**arguments))


def _settings(arguments: dict[str, Any]) -> Settings:
    from wheelproof.project.settings import load_settings

    return load_settings(arguments.pop("project", None), arguments)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_examples(
        "prove dist/", "init && wheelproof run", "run --locked dist/", "verify requirements.txt --platform windows"
    )
    + "\n\nExit status: 0 passed, 1 an error was found, 2 wrong usage, 3 something could not be checked.",
)
@click.version_option(package_name="wheelproof", message="%(prog)s %(version)s")
def cli() -> None:
    """Does this wheel work with your pins (run), and for its users everywhere that it claims to (prove)?"""


@cli.command(epilog=_examples("prove dist/", "prove --out dist", "prove dist/ --platform linux --platform macos"))
@click.argument("dists", nargs=-1, type=options.PATH)
@options.project
@options.releasing
@options.targets
@options.suite
@options.checking
@options.resolving_as_users
@options.index
@options.output
def prove(**arguments: Any) -> int:
    """Check every claim that a release makes.

    DISTS are wheels, sdists and folders. With none, builds them from the project. Needs no settings and no lock.
    This runs the release's code and its scripts, and is not a sandbox.
    """
    from wheelproof.commands import prove as command

    return _execute(arguments, command.prove)


@cli.command(cls=_WithPytestArguments, epilog=_examples("run", "run --locked dist/ --python 3.12", "run -- -k smoke"))
@click.argument("wheels", nargs=-1, type=options.PATH)
@click.option("--wheel", multiple=True, type=options.PATH, hidden=True)  # as `lock` spells it
@click.option("--locked", "--check", is_flag=True, help="Write no lock: one that is missing or outdated is an error.")
@options.out
@options.project
@options.targets
@options.upgrading
@options.resolving
@options.verifying
@options.environments
@options.checking
@options.suite
@options.index
@options.output
@options.already_true
def run(**arguments: Any) -> int:
    """Lock, move, verify, then test the wheel.

    With no WHEELS, builds the project's sdist, and from that a wheel for each Python that needs its own.
    """
    from wheelproof.commands import run as command

    arguments["wheels"] += arguments.pop("wheel")
    return _execute(arguments, command.run)


@cli.command(
    epilog=_examples(
        "lock --python 3.11 --python 3.13 --platform linux --platform windows",
        "lock -P requests",
        "lock --check",
        "lock requirements.in -o requirements.txt",
    )
)
@click.argument("inputs", nargs=-1, type=options.PATH)
@click.option("--wheel", "wheels", multiple=True, type=options.PATH, help="Lock this wheel's dependencies. Repeatable.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if a lock is stale.")
@click.option("-o", "--output", "--output-file", type=options.PATH, help="The lock for INPUTS. {python} becomes 3_11.")
@click.option("--group", "groups", multiple=True, metavar="NAME", help="Lock a dependency group. Repeatable.")
@options.project
@options.targets
@options.upgrading
@options.resolving
@options.index
@options.output
@options.already_true
def lock(**arguments: Any) -> int:
    """Regenerate the locks, and move them into wheel_test/.

    Each requirements/NAME.in gives one lock for each Python. INPUTS, if named, give one lock together.
    """
    from wheelproof.commands import lock as command

    return _execute(arguments, command.lock)


@cli.command(
    epilog=_examples("verify", "verify requirements.txt --python 3.9 --platform windows", "verify pylock.toml --deep")
)
@click.argument("locks", nargs=-1, type=options.PATH)
@click.option("--input", "inputs", multiple=True, type=options.PATH, help="What the locks were made from. Repeatable.")
@options.project
@options.targets
@options.verifying
@options.index
@options.output
@click.option("--engine", hidden=True)  # verifying needs none, but a script may pass the same flags to each command
def verify(**arguments: Any) -> int:
    """Check any hash-pinned lock against the index.

    With no LOCKS, checks every lock in wheel_test/, with its inputs. Nothing is installed.
    """
    from wheelproof.commands import verify as command

    if arguments["inputs"]:  # `--input a.in b.in`
        arguments["inputs"] += tuple(name for name in arguments["locks"] if name.endswith(".in"))
        arguments["locks"] = tuple(name for name in arguments["locks"] if not name.endswith(".in"))
    return _execute(arguments, command.verify)


@cli.command(
    cls=_WithPytestArguments,
    epilog=_examples("test dist/", "test dist/ --all-extras", "test dist/ --lowest --against latest"),
)
@click.argument("wheels", nargs=-1, type=options.PATH)
@options.project
@options.targets
@options.environments
@options.checking
@options.suite
@options.resolving
@options.index
@options.output
def test(**arguments: Any) -> int:
    """Inspect, install and import wheels, then run your tests.

    With no WHEELS, builds them from the project. An application has none:
    its main lock is installed, and its commands and tests run from its folder.

    This runs the wheel's code. It guards against mistakes, and is not a sandbox.
    """
    from wheelproof.commands import test as command

    return _execute(arguments, command.test)


@cli.command(epilog=_examples("diff old.txt new.txt", "diff HEAD:requirements.txt requirements.txt --format markdown"))
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.project
@options.output
def diff(old: str, new: str, **arguments: Any) -> int:
    """Show the pins that differ between two locks.

    Either side may be REV:path, to read the file from git.
    """
    from wheelproof.commands import diff as command

    return _execute(arguments, lambda **flags: command.diff(_settings(flags), old, new))


@cli.command(epilog=_examples("export wheel_test/wheel_lock_3_12.txt --output pylock.toml"))
@click.argument("lock", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, default="pylock.toml", show_default=True, help="The file to write.")
@options.project
@options.index
@options.output
def export(lock: str, output: str, **arguments: Any) -> int:
    """Write a lock's pins as a pylock.toml (PEP 751)."""
    from wheelproof.commands import export as command
    from wheelproof.system.files import absolute

    return _execute(arguments, lambda **flags: command.export(_settings(flags), absolute(lock), absolute(output)))


@cli.command(epilog=_examples("matrix"))
@options.targets
@options.project
@click.option("--format", type=click.Choice(["json"]), expose_value=False, hidden=True)
def matrix(**arguments: Any) -> None:
    """Print the targets as a GitHub Actions matrix."""
    import json

    from wheelproof.commands import matrix as command

    click.echo(json.dumps(command.matrix(_settings(arguments))))


@cli.command(epilog=_examples("report reports/", "report linux.json windows.json --format markdown"))
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.project
@options.targets
@options.output
def report(files: tuple[str, ...], **arguments: Any) -> int:
    """Merge the JSON reports of several CI jobs.

    The result is incomplete if no report covers one of the configured targets.
    """
    from wheelproof.commands import report as command
    from wheelproof.system.files import absolute

    return _execute(arguments, lambda **flags: command.merge_reports(_settings(flags), list(map(absolute, files))))


@cli.command(epilog=_examples("init", "init --platform linux --platform macos --platform windows"))
@options.project
@options.targets
@options.output
def init(**arguments: Any) -> int:
    """Add settings, inputs and workflows that suit the project.

    Adopts the inputs and locks that the project has, and overwrites nothing.
    """
    from wheelproof.commands import init as command

    arguments["project"] = arguments["project"] or "."  # not a project further up
    return _execute(arguments, lambda **flags: command.init(_settings(flags)))


def _codes(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from wheelproof.model.catalogue import RULES

    return [code for code in RULES if code.startswith(typed)]


@cli.command(epilog=_examples("explain hash-unknown", "explain --format markdown"))
@click.argument("code", required=False, shell_complete=_codes)
@click.option("--format", "form", type=click.Choice(["text", "json", "markdown"]), default="text")
def explain(code: str | None, form: str) -> None:
    """Give a finding's cause and fix, or those of all."""
    from wheelproof.report.explanations import explanation

    click.echo(explanation(code, form), nl=False)


@cli.command(epilog=_examples("cache info", "cache clear"))
@click.argument("action", type=click.Choice(["info", "clear"]))
@options.cache_dir
@options.project
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def cache(action: str, form: str, **arguments: Any) -> None:
    """Show or clear the cache."""
    import json

    from wheelproof.index.cache import Cache

    store = Cache(_settings(arguments).cache_dir)
    files, size = store.usage()
    if action == "clear":
        store.clear()
    amount = f"{files} files, {size / 1e6:.1f} MB"
    if form == "json":
        click.echo(json.dumps({"path": str(store.root), "files": files, "bytes": size}))
    elif action == "clear":
        click.echo(f"{store.root}: removed {amount}")
    else:
        click.echo(f"{store.root}: {amount}")


@cli.command(epilog="\b\nExample, for ~/.bashrc:\n" + '  eval "$(wheelproof completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> int:
    """Print the script for shell completion."""
    from click.shell_completion import shell_complete

    return shell_complete(cli, {}, "wheelproof", "_WHEELPROOF_COMPLETE", f"{shell}_source")
