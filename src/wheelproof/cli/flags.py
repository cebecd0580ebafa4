"""The flag of each setting, in groups. scripts/generate_options.py writes this file.

A flag is None unless it is given, so that it does not override the stored value. Its type serves completion and
--help. The value is checked where the settings are loaded.
"""

import click

TARGETS = {
    "python": click.option(
        "--python",
        "python",
        metavar="VERSION",
        multiple=True,
        help="3.11, 3.11.2 or 3.14t. Repeatable.",
    ),
    "platforms": click.option(
        "--platform",
        "platforms",
        metavar="NAME",
        multiple=True,
        help="linux, macos, windows or a wheel platform tag. Repeatable.",
    ),
}
OUTPUT = {
    "strict": click.option(
        "--strict/--no-strict",
        "strict",
        is_flag=True,
        default=None,
        help="Let warnings fail the run.",
    ),
}
INDEX = {
    "index_url": click.option(
        "-i",
        "--index-url",
        "index_url",
        metavar="URL",
        help="The index. [default: the one pip would use]",
    ),
    "extra_index_url": click.option(
        "--extra-index-url",
        "extra_index_url",
        metavar="URL",
        multiple=True,
        help="A further index. Repeatable.",
    ),
    "find_links": click.option(
        "-f",
        "--find-links",
        "find_links",
        metavar="DIR|URL",
        multiple=True,
        help="A folder or page of files. Repeatable.",
    ),
    "no_index": click.option(
        "--no-index",
        "no_index",
        is_flag=True,
        default=None,
        help="Use only --find-links.",
    ),
    "offline": click.option(
        "--offline",
        "offline",
        is_flag=True,
        default=None,
        help="Answer from the cache, and make no request.",
    ),
    "timeout": click.option(
        "--timeout",
        "timeout",
        metavar="SECONDS",
        help="For a request that stalls or drips. [default: pip's, or 30]",
    ),
    "cache_dir": click.option(
        "--cache-dir",
        "cache_dir",
        metavar="DIR",
        type=click.Path(file_okay=False, readable=False),
        help="Where pages, metadata and files are kept.",
    ),
    "jobs": click.option(
        "-j",
        "--jobs",
        "jobs",
        metavar="N",
        help="How much to do side by side.",
    ),
}
RESOLVING = {
    "engine": click.option(
        "--engine",
        "engine",
        type=click.Choice(["auto", "pip-tools", "uv"]),
        help="[default: auto]",
    ),
    "extras": click.option(
        "--extra",
        "extras",
        metavar="NAME",
        multiple=True,
        help="An extra of the wheel. Repeatable.",
    ),
    "all_extras": click.option(
        "--all-extras",
        "all_extras",
        is_flag=True,
        default=None,
        help="Every extra of the wheel.",
    ),
    "pre": click.option(
        "--pre",
        "pre",
        is_flag=True,
        default=None,
        help="Allow pre-releases.",
    ),
    "exclude_newer": click.option(
        "--exclude-newer",
        "exclude_newer",
        metavar="DATE|7d",
        help="Leave out files that were uploaded since.",
    ),
    "constraints": click.option(
        "-c",
        "--constraint",
        "constraints",
        metavar="FILE",
        multiple=True,
        type=click.Path(readable=False),
        help="Constrain every lock.",
    ),
    "only_binary": click.option(
        "--only-binary",
        "only_binary",
        metavar="NAMES",
        multiple=True,
        help="Use only wheels for these, or :all:.",
    ),
    "no_binary": click.option(
        "--no-binary",
        "no_binary",
        metavar="NAMES",
        multiple=True,
        help="Use only sdists for these, or :all:.",
    ),
}
LOCKING = {
    "exclude": click.option(
        "--unsafe-package",
        "--no-emit-package",
        "exclude",
        metavar="NAME",
        multiple=True,
        help="Leave a package out. Repeatable.",
    ),
    "strip_extras": click.option(
        "--strip-extras/--no-strip-extras",
        "strip_extras",
        is_flag=True,
        default=None,
        help="Keep extras for a pip older than 23.3.",
    ),
    "lock_build": click.option(
        "--lock-build",
        "lock_build",
        is_flag=True,
        default=None,
        help="Lock the build requirements too, and build with those alone.",
    ),
}
VERIFYING = {
    "deep": click.option(
        "--deep",
        "deep",
        is_flag=True,
        default=None,
        help="Download what each target would install, and compare the bytes.",
    ),
    "audit": click.option(
        "--audit",
        "audit",
        is_flag=True,
        default=None,
        help="Report known vulnerabilities.",
    ),
    "min_age": click.option(
        "--min-age",
        "min_age",
        metavar="7d",
        help="Report files that are younger than this.",
    ),
}
TESTING = {
    "against": click.option(
        "--against",
        "against",
        metavar="latest|WHEEL",
        help="Report what an earlier release had and this one lacks.",
    ),
    "max_size": click.option(
        "--max-size",
        "max_size",
        metavar="SIZE",
        help="The wheel's size budget, such as 50MB.",
    ),
    "import_timeout": click.option(
        "--import-timeout",
        "import_timeout",
        metavar="SECONDS",
        help="For each module. [default: 60]",
    ),
    "fork": click.option(
        "--fork/--no-fork",
        "fork",
        is_flag=True,
        default=None,
        help="--no-fork starts a process for each module, as on Windows.",
    ),
}
SUITE = {
    "tests": click.option(
        "--tests",
        "tests",
        metavar="PATH",
        multiple=True,
        type=click.Path(readable=False),
        help="Run the project's own tests against the wheel. Repeatable.",
    ),
    "test_groups": click.option(
        "--test-group",
        "test_groups",
        metavar="NAME",
        multiple=True,
        help="A dependency group with the tests' tools. Repeatable.",
    ),
    "test_extras": click.option(
        "--test-extra",
        "test_extras",
        metavar="NAME",
        multiple=True,
        help="An extra with the tests' tools. Repeatable.",
    ),
}
PROVING = {
    "fetch_python": click.option(
        "--fetch-python",
        "fetch_python",
        is_flag=True,
        default=None,
        help="Let uv install the oldest and newest Python if they are missing.",
    ),
}
