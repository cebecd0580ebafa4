"""`run`: lock, move, verify, then test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from wheelproof.artifacts.arguments import wheel_paths
from wheelproof.commands.arguments import Paths, StrPath, Words, as_list
from wheelproof.commands.build_lock import use_build_lock
from wheelproof.commands.drift_step import check_locks
from wheelproof.commands.fixes import fit_fixes
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.lock_jobs import ask_backends, planned_jobs
from wheelproof.commands.options import Options
from wheelproof.commands.session import Session, opened
from wheelproof.commands.verify_step import verify_planned_locks
from wheelproof.commands.wheels import build_wheel, read_wheels
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import LocalPackage
from wheelproof.model.report import Report, StepKind
from wheelproof.project.loading import load_settings
from wheelproof.system.files import absolute

if TYPE_CHECKING:
    from wheelproof.locking.solve import LockOptions

_NOT_INSTALLED = "an earlier step did not pass, so none of the wheel's code ran"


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
    from wheelproof.commands.inspecting import compare_with_source
    from wheelproof.commands.lock_step import lock_options_from
    from wheelproof.commands.testing import smoke_test
    from wheelproof.trials.pairing import TrialOptions

    if locked and (upgrade or upgrade_packages or refresh_hashes):
        raise UsageError("--locked changes nothing, so it cannot go with --upgrade, -P or --refresh-hashes")
    lock_file = absolute(lock) if lock else None
    trial_options = TrialOptions(lock_file, lowest, keep)
    with opened("run", load_settings(project, options)) as session:
        collector = session.collector
        lock_options = lock_options_from(
            session, upgrade=upgrade, packages=upgrade_packages, refresh_hashes=refresh_hashes
        )
        builds = use_build_lock(session, relocking=None if locked else lock_options)
        local_packages = _read_or_build(session, wheels)
        if not collector.has_stopped:
            ask_backends(session, session.layout.specs(), local_packages)
        if not collector.has_stopped:
            _lock_and_verify(session, local_packages, lock_options, locked=locked)
        if builds and not collector.has_stopped:
            builds.relocking = None
            if not wheels and builds.built_with_other_pins():
                local_packages = _build_again(session)
            if lowest:  # no lock has those versions, so none has their build tools
                session.engines.build_lock = None
        if collector.has_stopped:
            collector.record(StepKind.INSTALL, "skipped", _NOT_INSTALLED)
        else:
            tested = smoke_test(session, local_packages, trial_options)
            if not wheels:
                compare_with_source(session, tested)
            point_out_unused(session, ["lock", "wheel"])
        fit_fixes(session, {**options, "wheels": wheels, "project": project})
    return session.collector.report()


def _read_or_build(session: Session, wheels: Paths) -> list[LocalPackage]:
    if not wheels:
        return build_wheel(session)
    return read_wheels(session, wheel_paths(as_list(wheels)))


def _build_again(session: Session) -> list[LocalPackage]:
    """Replace the wheel, because a dependency's sdist has moved a tool that built it."""
    session.collector.wheels.clear()
    return build_wheel(session)


def _lock_and_verify(
    session: Session, wheels: Sequence[LocalPackage], lock_options: LockOptions, *, locked: bool
) -> None:
    from wheelproof.commands.lock_step import write_locks

    if locked:
        jobs = planned_jobs(session, wheels)
        check_locks(session, jobs, quick=False)
    else:
        jobs = write_locks(session, wheels, lock_options)
        if session.collector.has_stopped:
            return
    verify_planned_locks(session, jobs)
