"""Every setting, declared once, and loaded from flags, then WHEELPROOF_* variables, then [tool.wheelproof].

A declaration gives the key, the variable, the flag and the library's keyword. `scripts/generate_options.py` writes the
typed `Options` from these, and docs/settings.md describes them.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, IgnoreRule, covers_module
from wheelproof.model.locks import VIA_SETTINGS, Option
from wheelproof.model.targets import Platform, Python
from wheelproof.project.layout import Layout, LockSpec
from wheelproof.project.values import (
    ARGUMENTS,
    BOOLEAN,
    COMMANDS,
    COUNT,
    ENGINE,
    IGNORES,
    LOCK_NAME,
    LOCKS,
    MODULES,
    MOMENT,
    NAMES,
    OVERRIDES,
    PATH,
    PATHS,
    PLATFORMS,
    PYTHONS,
    RELEASE,
    SECONDS,
    SIZE,
    SKIPS,
    SOURCES,
    TEXT,
    URL,
    URLS,
    Declaration,
    Flag,
    FlagGroup,
    SkipRule,
    setting,
    table,
)
from wheelproof.system.files import absolute, read_toml, shown


@dataclass(frozen=True)
class Settings:
    root: Path
    # Flags narrow a check or add to a lock, where settings say what the project covers, so the two are kept apart.
    chosen_pythons: tuple[Python, ...] = ()
    chosen_platforms: tuple[Platform, ...] = ()
    chosen_extras: tuple[str, ...] = ()
    chosen_exclude: tuple[str, ...] = ()

    python: tuple[Python, ...] = setting(
        PYTHONS,
        default=(),
        flag=Flag(FlagGroup.TARGETS, "--python VERSION", "3.11, 3.11.2 or 3.14t. Repeatable."),
    )
    platforms: tuple[Platform, ...] = setting(
        PLATFORMS,
        default=(),
        flag=Flag(FlagGroup.TARGETS, "--platform NAME", "linux, macos, windows or a wheel platform tag. Repeatable."),
    )
    strict: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.OUTPUT, "--strict/--no-strict", "Let warnings fail the run."),
    )
    ignore: tuple[IgnoreRule, ...] = setting(IGNORES, default=())

    # Indexes
    index_url: str | None = setting(
        URL,
        flag=Flag(FlagGroup.INDEX, "-i --index-url URL", "The index. [default: the one pip would use]"),
    )
    extra_index_url: tuple[str, ...] = setting(
        URLS,
        default=(),
        flag=Flag(FlagGroup.INDEX, "--extra-index-url URL", "A further index. Repeatable."),
    )
    find_links: tuple[str, ...] = setting(
        URLS,
        default=(),
        flag=Flag(FlagGroup.INDEX, "-f --find-links DIR|URL", "A folder or page of files. Repeatable."),
    )
    no_index: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.INDEX, "--no-index", "Use only --find-links."),
    )
    sources: tuple[tuple[str, str], ...] = setting(SOURCES, default=())
    absent_on_403: tuple[str, ...] = setting(URLS, default=())
    offline: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.INDEX, "--offline", "Answer from the cache, and make no request."),
    )
    timeout: float | None = setting(
        SECONDS,
        flag=Flag(FlagGroup.INDEX, "--timeout SECONDS", "For a request that stalls or drips. [default: pip's, or 30]"),
    )
    cache_dir: Path | None = setting(
        PATH,
        flag=Flag(FlagGroup.INDEX, "--cache-dir DIR", "Where pages, metadata and files are kept."),
    )
    jobs: int | None = setting(
        COUNT,
        flag=Flag(FlagGroup.INDEX, "-j --jobs N", "How much to do side by side."),
    )

    # Locking
    requirements_dir: Path = setting(PATH, default=Path("requirements"))
    lock_dir: Path = setting(PATH, default=Path("wheel_test"))
    lock_name: str = setting(LOCK_NAME, default="{name}_lock_{python}.txt")
    locks: tuple[LockSpec, ...] = setting(LOCKS, default=())
    engine: str = setting(
        ENGINE,
        default="auto",
        flag=Flag(FlagGroup.RESOLVING, "--engine", "[default: auto]"),
    )
    extras: tuple[str, ...] | None = setting(
        NAMES,
        flag=Flag(FlagGroup.RESOLVING, "--extra NAME", "An extra of the wheel. Repeatable."),
    )
    all_extras: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.RESOLVING, "--all-extras", "Every extra of the wheel."),
    )
    pre: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.RESOLVING, "--pre", "Allow pre-releases."),
    )
    exclude_newer: datetime | None = setting(
        MOMENT,
        flag=Flag(FlagGroup.RESOLVING, "--exclude-newer DATE|7d", "Leave out files that were uploaded since."),
    )
    constraints: tuple[Path, ...] = setting(
        PATHS,
        default=(),
        flag=Flag(FlagGroup.RESOLVING, "-c --constraint FILE", "Constrain every lock."),
    )
    only_binary: tuple[str, ...] = setting(
        NAMES,
        default=(),
        flag=Flag(FlagGroup.RESOLVING, "--only-binary NAMES", "Use only wheels for these, or :all:."),
    )
    no_binary: tuple[str, ...] = setting(
        NAMES,
        default=(),
        flag=Flag(FlagGroup.RESOLVING, "--no-binary NAMES", "Use only sdists for these, or :all:."),
    )
    overrides: tuple[str, ...] = setting(OVERRIDES, default=())
    exclude: tuple[str, ...] | None = setting(
        NAMES,
        flag=Flag(FlagGroup.LOCKING, "--unsafe-package --no-emit-package NAME", "Leave a package out. Repeatable."),
    )
    strip_extras: bool | None = setting(
        BOOLEAN,
        flag=Flag(FlagGroup.LOCKING, "--strip-extras/--no-strip-extras", "Keep extras for a pip older than 23.3."),
    )
    lock_build: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.LOCKING, "--lock-build", "Lock the build requirements too, and build with those alone."),
    )
    exclude_inputs: tuple[str, ...] = setting(NAMES, default=())

    # Verifying
    deep: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.VERIFYING, "--deep", "Download what each target would install, and compare the bytes."),
    )
    audit: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.VERIFYING, "--audit", "Report known vulnerabilities."),
    )
    min_age: datetime | None = setting(
        MOMENT,
        flag=Flag(FlagGroup.VERIFYING, "--min-age 7d", "Report files that are younger than this."),
    )

    # Testing
    against: str | None = setting(
        RELEASE,
        flag=Flag(
            FlagGroup.TESTING, "--against latest|WHEEL", "Report what an earlier release had and this one lacks."
        ),
    )
    max_size: int | None = setting(
        SIZE,
        flag=Flag(FlagGroup.TESTING, "--max-size SIZE", "The wheel's size budget, such as 50MB."),
    )
    auditwheel: bool = setting(BOOLEAN, default=False)
    import_timeout: float = setting(
        SECONDS,
        default=60.0,
        flag=Flag(FlagGroup.TESTING, "--import-timeout SECONDS", "For each module. [default: 60]"),
    )
    fork: bool = setting(
        BOOLEAN,
        default=True,
        flag=Flag(FlagGroup.TESTING, "--fork/--no-fork", "--no-fork starts a process for each module, as on Windows."),
    )
    test_timeout: float = setting(SECONDS, default=3600.0)
    api_modules: tuple[str, ...] = setting(MODULES, default=())
    api_modules_file: str | None = setting(TEXT)
    skip: tuple[SkipRule, ...] = setting(SKIPS, default=())
    commands: tuple[tuple[str, ...], ...] = setting(COMMANDS, default=())
    tests: tuple[Path, ...] = setting(
        PATHS,
        default=(),
        flag=Flag(FlagGroup.SUITE, "--tests PATH", "Run the project's own tests against the wheel. Repeatable."),
    )
    test_groups: tuple[str, ...] | None = setting(
        NAMES,
        flag=Flag(FlagGroup.SUITE, "--test-group NAME", "A dependency group with the tests' tools. Repeatable."),
    )
    test_extras: tuple[str, ...] | None = setting(
        NAMES,
        flag=Flag(FlagGroup.SUITE, "--test-extra NAME", "An extra with the tests' tools. Repeatable."),
    )
    pytest_args: tuple[str, ...] = setting(ARGUMENTS, default=())

    # Proving
    publish: bool = setting(BOOLEAN, default=True)
    max_extra_size: int = setting(SIZE, default=500 * 10**6)
    script_timeout: float = setting(SECONDS, default=10.0)
    fetch_python: bool = setting(
        BOOLEAN,
        default=False,
        flag=Flag(
            FlagGroup.PROVING, "--fetch-python", "Let uv install the oldest and newest Python if they are missing."
        ),
    )

    @property
    def layout(self) -> Layout:
        return Layout(
            self.root,
            self.root / self.requirements_dir,
            self.root / self.lock_dir,
            self.lock_name,
            self.locks,
            self.exclude_inputs,
        )

    @property
    def asked_extras(self) -> list[str]:
        """The extras that the settings or the flags name."""
        return [*(self.extras or ()), *self.chosen_extras]

    @property
    def index_urls(self) -> list[str]:
        """Every index and page of links that the settings or the flags name."""
        return list(filter(None, [self.index_url, *self.extra_index_url, *self.find_links, *self.absent_on_403]))

    def binary_options(self) -> list[Option]:
        """The only-binary and no-binary settings, as the option lines of a lock."""

        via = (VIA_SETTINGS,)
        options = [Option("--only-binary", value, value, via=via) for value in self.only_binary]
        options += [Option("--no-binary", value, value, via=via) for value in self.no_binary]
        # :all: comes first, so that a name is an exception to it.
        return sorted(options, key=lambda option: option.value != ":all:")

    def is_ignored(self, finding: Finding) -> bool:
        return any(rule.matches(finding) for rule in self.ignore)

    def fails(self, finding: Finding) -> bool:
        """Whether the finding makes the run fail."""
        return finding.fails(strict=self.strict) and not self.is_ignored(finding)

    def why_skipped(self, module: str) -> str | None:
        """The user's reason for leaving a module out, if there is one."""
        return next((rule.reason for rule in self.skip if covers_module(rule.module, module)), None)


DECLARATIONS: dict[str, Declaration] = {
    field.name: field.metadata["declaration"] for field in fields(Settings) if field.metadata
}


PARSERS = {name.replace("_", "-"): declared.type.parse for name, declared in DECLARATIONS.items()}
_PREFIX = "WHEELPROOF_"
_SINGULARS = {"platform": "platforms", "extra": "extras"}  # so that a variable can be named after its flag
_CHOSEN = {
    "python": "chosen_pythons",
    "platforms": "chosen_platforms",
    "extras": "chosen_extras",
    "exclude": "chosen_exclude",
}
_PROJECT_MARKS = ("pyproject.toml", "wheel_test", "setup.py")


def load_settings(project: str | os.PathLike[str] | None, flags: Mapping[str, Any]) -> Settings:
    """The settings of a run. In `flags`, None or an empty list means that a flag or keyword was not given."""
    root = absolute(project) if project else _find_root(Path.cwd())
    if not root.is_dir():
        raise UsageError(f"the project folder {shown(root)} does not exist")
    stored = _stored(root)
    given = {name: value for name, value in flags.items() if value not in (None, (), [])}
    chosen = _parsed(_dashed(_variables()), Path.cwd(), "a WHEELPROOF_ variable")
    chosen |= _parsed(_dashed(given), Path.cwd(), "an option")
    for name, field in _CHOSEN.items():
        chosen[field] = tuple(dict.fromkeys(chosen.pop(name, ())))
    return Settings(root, **(stored | chosen))


def _stored(root: Path) -> dict[str, Any]:
    path = root / "pyproject.toml"
    tools = read_toml(path).get("tool") if path.is_file() else None
    if not isinstance(tools, dict):
        return {}
    return _parsed(tools.get("wheelproof", {}), root, f"{shown(path)}: [tool.wheelproof]")


def _parsed(values: Any, base: Path, origin: str) -> dict[str, Any]:
    try:
        return table(values, base, PARSERS)
    except ValueError as error:
        raise UsageError(f"{origin} is wrong: {error}") from None


def _dashed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in values.items()}


def _variables() -> dict[str, Any]:
    """The settings in the environment. Other WHEELPROOF_ variables are left alone: scripts have their own."""
    found = {}
    for variable, value in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        name = _SINGULARS.get(name, name)
        if not variable.startswith(_PREFIX) or name not in DECLARATIONS or not value:
            continue
        try:
            found[name] = DECLARATIONS[name].type.from_variable(value)
        except ValueError as error:
            raise UsageError(f"{variable} is wrong: {error}") from None
    return found


def _find_root(start: Path) -> Path:
    """The nearest folder that looks like a project, without leaving the repository."""
    for folder in (start, *start.parents):
        if any((folder / name).exists() for name in _PROJECT_MARKS):
            return folder
        has_inputs = folder == start and any(folder.glob("requirements/*.in"))
        if has_inputs or (folder / ".git").exists():
            break
    return start
