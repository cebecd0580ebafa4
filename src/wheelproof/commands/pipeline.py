"""The public functions. Each returns a Report for whatever it finds, and raises UsageError if it cannot begin.

The steps are imported late, so that a quick command does not pay for the others.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.session import Session, opened
from wheelproof.commands.verifying import check_jobs, planned_jobs, require_jobs, verify_jobs, verify_named
from wheelproof.commands.wheels import build_wheel, read_wheels, wheel_paths
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import parse_requirement
from wheelproof.model.report import Report
from wheelproof.project.planning import named_spec
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute

if TYPE_CHECKING:
    from wheelproof.locking.solve import LockOptions

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Words = str | Sequence[str]


class Options(TypedDict, total=False):
    """Each overrides the setting of the same name, as a flag does."""

    python: Words
    platforms: Words
    engine: Literal["auto", "pip-tools", "uv"]
    strict: bool
    jobs: int
    index_url: str
    extra_index_url: Words
    find_links: Paths
    no_index: bool
    offline: bool
    timeout: float
    cache_dir: StrPath
    constraints: Paths
    pre: bool
    exclude_newer: str | date
    only_binary: Words
    no_binary: Words
    deep: bool
    audit: bool
    min_age: str
    extras: Words
    all_extras: bool
    against: StrPath
    max_size: str | int
    import_timeout: float
    fork: bool
    pytest_args: Sequence[str]


def lock(
    inputs: Paths = (),
    *,
    project: StrPath | None = None,
    wheels: Paths = (),
    output: StrPath | None = None,
    groups: Words = (),
    check: bool = False,
    upgrade: bool = False,
    upgrade_packages: Words = (),
    refresh_hashes: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Regenerate the project's locks, or the one lock of `inputs`, and move them into place together.

    With `check`, write nothing, and report drift from the inputs as `stale`.
    """
    if check and (upgrade or upgrade_packages or refresh_hashes):
        raise UsageError("--check changes nothing, so it cannot go with --upgrade, -P or --refresh-hashes")
    with opened("lock", load_settings(project, options)) as session:
        named, target = _paths(inputs), absolute(output) if output else None
        only = named_spec(session.project, named, target, _words(groups)) if named or target or groups else None
        local_packages = read_wheels(session, wheel_paths(_many(wheels)))
        if session.collector.has_stopped:
            return session.collector.report()
        if check:
            check_jobs(session, require_jobs(session, planned_jobs(session, local_packages, only)), only, quick=True)
        else:
            from wheelproof.commands.locking import regenerate

            regenerate(session, local_packages, only, _lock_options(session, upgrade, upgrade_packages, refresh_hashes))
    return session.collector.report()


def verify(
    locks: Paths = (), *, project: StrPath | None = None, inputs: Paths = (), **options: Unpack[Options]
) -> Report:
    """Check hash-pinned locks or pylock.toml files against the index. By default, every lock of the project."""
    with opened("verify", load_settings(project, options)) as session:
        named = _paths(locks)
        verify_named(session, named, _paths(inputs))
        if not named or set(session.layout.files()) <= set(named):
            point_out_unused(session, ["lock"])
    return session.collector.report()


def test(
    wheels: Paths,
    *,
    project: StrPath | None = None,
    lock: StrPath | None = None,
    lowest: bool = False,
    keep: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Inspect each wheel, install it in an empty environment, import every module, and run the user's tests."""
    from wheelproof.commands.testing import TrialOptions, smoke_test

    if not wheels:
        raise UsageError("name at least one wheel, or a folder of them")
    trial_options = TrialOptions(absolute(lock) if lock else None, lowest, keep)
    with opened("test", load_settings(project, options)) as session:
        paths = wheel_paths(_many(wheels))
        smoke_test(session, read_wheels(session, paths), trial_options, paths)
        point_out_unused(session, ["wheel"])
    return session.collector.report()


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from any file that imports it


def run(
    wheels: Paths = (),
    *,
    project: StrPath | None = None,
    locked: bool = False,
    upgrade: bool = False,
    upgrade_packages: Words = (),
    refresh_hashes: bool = False,
    lock: StrPath | None = None,
    lowest: bool = False,
    keep: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Lock, move, verify and test, stopping after a step that fails. With no wheel, build one from the project.

    With `locked`, write no lock: one that is missing or outdated is `stale`.
    """
    from wheelproof.commands.locking import regenerate
    from wheelproof.commands.testing import TrialOptions, smoke_test

    if locked and (upgrade or upgrade_packages or refresh_hashes):
        raise UsageError("--locked changes nothing, so it cannot go with --upgrade, -P or --refresh-hashes")
    trial_options = TrialOptions(absolute(lock) if lock else None, lowest, keep)
    with opened("run", load_settings(project, options)) as session:
        collector, lock_options = session.collector, _lock_options(session, upgrade, upgrade_packages, refresh_hashes)
        local_packages = read_wheels(session, wheel_paths(_many(wheels))) if wheels else build_wheel(session)
        if not collector.has_stopped:
            if locked:
                check_jobs(session, jobs := planned_jobs(session, local_packages), None, quick=False)
            else:
                jobs = regenerate(session, local_packages, None, lock_options)
            if locked or not collector.has_stopped:
                verify_jobs(session, jobs)
        if collector.has_stopped:
            collector.record("install", "skipped", "an earlier step did not pass, so none of the wheel's code ran")
        else:
            smoke_test(session, local_packages, trial_options)
            point_out_unused(session, ["lock", "wheel"])
    return session.collector.report()


def _lock_options(session: Session, upgrade: bool, packages: Words, refresh_hashes: bool) -> LockOptions:
    from wheelproof.locking.solve import LockOptions

    try:
        requirements = tuple(map(parse_requirement, _words(packages)))
    except ValueError as error:
        raise UsageError(f"-P takes NAME or NAME==VERSION: {error}") from None
    settings = session.settings
    return LockOptions(
        upgrade, requirements, refresh_hashes, settings.pre, settings.exclude_newer, False, session.collector.is_ignored
    )


def _many(value: Paths) -> Sequence[StrPath]:
    return [value] if isinstance(value, str | os.PathLike) else value


def _paths(value: Paths) -> list[Path]:
    return [absolute(path) for path in _many(value)]


def _words(value: Words) -> Sequence[str]:
    return [value] if isinstance(value, str) else value
