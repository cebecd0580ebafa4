"""Every setting, declared once.

A declaration gives the key in [tool.wheelproof], the WHEELPROOF_* variable, the flag and the library's keyword.
`scripts/generate_options.py` writes the typed `Options` from these, and docs/settings.md describes them.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from wheelproof.model.findings import Finding, IgnoreRule, covers_module
from wheelproof.project import tables, values
from wheelproof.project.declaration import Declaration, Flag, FlagGroup, setting

if TYPE_CHECKING:
    from wheelproof.model.locks import Option
    from wheelproof.model.platforms import Platform
    from wheelproof.model.pythons import Python
    from wheelproof.project.layout import Layout, LockSpec


@dataclass(frozen=True)
class Settings:
    root: Path
    # Flags narrow a check or add to a lock, where settings say what the project covers, so the two are kept apart.
    chosen_pythons: tuple[Python, ...] = ()
    chosen_platforms: tuple[Platform, ...] = ()
    chosen_extras: tuple[str, ...] = ()
    chosen_exclude: tuple[str, ...] = ()

    python: tuple[Python, ...] = setting(
        values.PYTHONS,
        default=(),
        flag=Flag(FlagGroup.TARGETS, "--python VERSION", "3.11, 3.11.2 or 3.14t. Repeatable."),
    )
    platforms: tuple[Platform, ...] = setting(
        values.PLATFORMS,
        default=(),
        flag=Flag(FlagGroup.TARGETS, "--platform NAME", "linux, macos, windows or a wheel platform tag. Repeatable."),
    )
    strict: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.OUTPUT, "--strict/--no-strict", "Let warnings fail the run."),
    )
    ignore: tuple[IgnoreRule, ...] = setting(tables.IGNORES, default=())

    # Indexes
    index_url: str | None = setting(
        values.URL,
        flag=Flag(FlagGroup.INDEX, "-i --index-url URL", "The index. [default: the one pip would use]"),
    )
    extra_index_url: tuple[str, ...] = setting(
        values.URLS,
        default=(),
        flag=Flag(FlagGroup.INDEX, "--extra-index-url URL", "A further index. Repeatable."),
    )
    find_links: tuple[str, ...] = setting(
        values.URLS,
        default=(),
        flag=Flag(FlagGroup.INDEX, "-f --find-links DIR|URL", "A folder or page of files. Repeatable."),
    )
    no_index: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.INDEX, "--no-index", "Use only --find-links."),
    )
    sources: tuple[tuple[str, str], ...] = setting(tables.SOURCES, default=())
    absent_on_403: tuple[str, ...] = setting(values.URLS, default=())
    offline: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.INDEX, "--offline", "Answer from the cache, and make no request."),
    )
    timeout: float | None = setting(
        values.SECONDS,
        flag=Flag(FlagGroup.INDEX, "--timeout SECONDS", "For a request that stalls or drips. [default: pip's, or 30]"),
    )
    cache_dir: Path | None = setting(
        values.PATH,
        flag=Flag(FlagGroup.INDEX, "--cache-dir DIR", "Where pages, metadata and files are kept."),
    )
    jobs: int | None = setting(
        values.COUNT,
        flag=Flag(FlagGroup.INDEX, "-j --jobs N", "How much to do side by side."),
    )

    # Locking
    requirements_dir: Path = setting(values.PATH, default=Path("requirements"))
    lock_dir: Path = setting(values.PATH, default=Path("wheel_test"))
    lock_name: str = setting(values.LOCK_NAME, default="{name}_lock_{python}.txt")
    locks: tuple[LockSpec, ...] = setting(tables.LOCKS, default=())
    engine: str = setting(
        values.ENGINE,
        default="auto",
        flag=Flag(FlagGroup.RESOLVING, "--engine", "[default: auto]"),
    )
    extras: tuple[str, ...] | None = setting(
        values.NAMES,
        flag=Flag(FlagGroup.RESOLVING, "--extra NAME", "An extra of the wheel. Repeatable."),
    )
    all_extras: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.RESOLVING, "--all-extras", "Every extra of the wheel."),
    )
    pre: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.RESOLVING, "--pre", "Allow pre-releases."),
    )
    exclude_newer: datetime | None = setting(
        values.MOMENT,
        flag=Flag(FlagGroup.RESOLVING, "--exclude-newer DATE|7d", "Leave out files that were uploaded since."),
    )
    constraints: tuple[Path, ...] = setting(
        values.PATHS,
        default=(),
        flag=Flag(FlagGroup.RESOLVING, "-c --constraint FILE", "Constrain every lock."),
    )
    only_binary: tuple[str, ...] = setting(
        values.NAMES,
        default=(),
        flag=Flag(FlagGroup.RESOLVING, "--only-binary NAMES", "Use only wheels for these, or :all:."),
    )
    no_binary: tuple[str, ...] = setting(
        values.NAMES,
        default=(),
        flag=Flag(FlagGroup.RESOLVING, "--no-binary NAMES", "Use only sdists for these, or :all:."),
    )
    overrides: tuple[str, ...] = setting(values.OVERRIDES, default=())
    exclude: tuple[str, ...] | None = setting(
        values.NAMES,
        flag=Flag(FlagGroup.LOCKING, "--unsafe-package --no-emit-package NAME", "Leave a package out. Repeatable."),
    )
    strip_extras: bool | None = setting(
        values.BOOLEAN,
        flag=Flag(FlagGroup.LOCKING, "--strip-extras/--no-strip-extras", "Keep extras for a pip older than 23.3."),
    )
    lock_build: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.LOCKING, "--lock-build", "Lock the build requirements too, and build with those alone."),
    )
    exclude_inputs: tuple[str, ...] = setting(values.NAMES, default=())

    # Verifying
    deep: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.VERIFYING, "--deep", "Download what each target would install, and compare the bytes."),
    )
    audit: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(FlagGroup.VERIFYING, "--audit", "Report known vulnerabilities."),
    )
    min_age: datetime | None = setting(
        values.MOMENT,
        flag=Flag(FlagGroup.VERIFYING, "--min-age 7d", "Report files that are younger than this."),
    )

    # Testing
    against: str | None = setting(
        values.RELEASE,
        flag=Flag(
            FlagGroup.TESTING, "--against latest|WHEEL", "Report what an earlier release had and this one lacks."
        ),
    )
    max_size: int | None = setting(
        values.SIZE,
        flag=Flag(FlagGroup.TESTING, "--max-size SIZE", "The wheel's size budget, such as 50MB."),
    )
    auditwheel: bool = setting(values.BOOLEAN, default=False)
    import_timeout: float = setting(
        values.SECONDS,
        default=60.0,
        flag=Flag(FlagGroup.TESTING, "--import-timeout SECONDS", "For each module. [default: 60]"),
    )
    fork: bool = setting(
        values.BOOLEAN,
        default=True,
        flag=Flag(FlagGroup.TESTING, "--fork/--no-fork", "--no-fork starts a process for each module, as on Windows."),
    )
    test_timeout: float = setting(values.SECONDS, default=3600.0)
    api_modules: tuple[str, ...] = setting(values.MODULES, default=())
    api_modules_file: str | None = setting(values.TEXT)
    skip: tuple[tables.SkipRule, ...] = setting(tables.SKIPS, default=())
    commands: tuple[tuple[str, ...], ...] = setting(values.COMMANDS, default=())
    tests: tuple[Path, ...] = setting(
        values.PATHS,
        default=(),
        flag=Flag(FlagGroup.SUITE, "--tests PATH", "Run the project's own tests against the wheel. Repeatable."),
    )
    test_groups: tuple[str, ...] | None = setting(
        values.NAMES,
        flag=Flag(FlagGroup.SUITE, "--test-group NAME", "A dependency group with the tests' tools. Repeatable."),
    )
    test_extras: tuple[str, ...] | None = setting(
        values.NAMES,
        flag=Flag(FlagGroup.SUITE, "--test-extra NAME", "An extra with the tests' tools. Repeatable."),
    )
    pytest_args: tuple[str, ...] = setting(values.ARGUMENTS, default=())

    # Proving
    publish: bool = setting(values.BOOLEAN, default=True)
    max_extra_size: int = setting(values.SIZE, default=500 * 10**6)
    script_timeout: float = setting(values.SECONDS, default=10.0)
    fetch_python: bool = setting(
        values.BOOLEAN,
        default=False,
        flag=Flag(
            FlagGroup.PROVING, "--fetch-python", "Let uv install the oldest and newest Python if they are missing."
        ),
    )

    @property
    def layout(self) -> Layout:
        from wheelproof.project.layout import Layout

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
        from wheelproof.model.locks import VIA_SETTINGS, Option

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
