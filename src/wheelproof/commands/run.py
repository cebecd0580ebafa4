"""`run`: lock, move, verify, then test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from wheelproof.commands.arguments import Options, Paths, StrPath, Words, as_list
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.lock import lock_options_from
from wheelproof.commands.session import opened
from wheelproof.commands.verifying import check_jobs, planned_jobs, verify_jobs
from wheelproof.commands.wheels import build_wheel, read_wheels, wheel_paths
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute

if TYPE_CHECKING:
    pass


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
        collector, lock_options = (
            session.collector,
            lock_options_from(session, upgrade, upgrade_packages, refresh_hashes),
        )
        local_packages = read_wheels(session, wheel_paths(as_list(wheels))) if wheels else build_wheel(session)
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
