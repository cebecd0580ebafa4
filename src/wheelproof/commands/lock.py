"""`lock`: regenerate the locks, or check them for drift."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from wheelproof.commands.arguments import Options, Paths, StrPath, Words, as_list, as_paths, as_words
from wheelproof.commands.session import Session, opened
from wheelproof.commands.verifying import check_jobs, planned_jobs, require_jobs
from wheelproof.commands.wheels import read_wheels, wheel_paths
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import parse_requirement
from wheelproof.model.report import Report
from wheelproof.project.planning import named_spec
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute

if TYPE_CHECKING:
    from wheelproof.locking.solve import LockOptions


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
        named, target = as_paths(inputs), absolute(output) if output else None
        only = named_spec(session.project, named, target, as_words(groups)) if named or target or groups else None
        local_packages = read_wheels(session, wheel_paths(as_list(wheels)))
        if session.collector.has_stopped:
            return session.collector.report()
        if check:
            check_jobs(session, require_jobs(session, planned_jobs(session, local_packages, only)), only, quick=True)
        else:
            from wheelproof.commands.locking import regenerate

            regenerate(
                session, local_packages, only, lock_options_from(session, upgrade, upgrade_packages, refresh_hashes)
            )
    return session.collector.report()


def lock_options_from(session: Session, upgrade: bool, packages: Words, refresh_hashes: bool) -> LockOptions:
    from wheelproof.locking.solve import LockOptions

    try:
        requirements = tuple(map(parse_requirement, as_words(packages)))
    except ValueError as error:
        raise UsageError(f"-P takes NAME or NAME==VERSION: {error}") from None
    settings = session.settings
    return LockOptions(
        upgrade, requirements, refresh_hashes, settings.pre, settings.exclude_newer, False, session.collector.is_ignored
    )
