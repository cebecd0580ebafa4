"""`run`: lock, move, verify, then test."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from wheelproof.artifacts.arguments import wheel_paths
from wheelproof.artifacts.keeping import require_folder
from wheelproof.commands.arguments import Paths, StrPath, Words, as_list
from wheelproof.commands.build_lock import use_build_lock
from wheelproof.commands.build_step import RunFiles, build_projects, own_targets, record_unbuilt
from wheelproof.commands.fixes import fit_fixes
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.inspecting import compare_with_source
from wheelproof.commands.keeping import keep_if_passed
from wheelproof.commands.lock_jobs import ask_backends
from wheelproof.commands.lock_step import lock_and_verify, lock_options_from
from wheelproof.commands.options import Options
from wheelproof.commands.session import Session, opened
from wheelproof.commands.testing import smoke_test
from wheelproof.commands.wheels import read_wheels
from wheelproof.locks.solve import LockOptions
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import Report, StepKind
from wheelproof.project.kinds import is_application
from wheelproof.project.settings import load_settings
from wheelproof.project.suite import tests_left_out
from wheelproof.system.files import absolute, file_digest, shown
from wheelproof.trials.pairing import TrialOptions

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
    out: StrPath | None = None,
    **options: Unpack[Options],
) -> Report:
    """Lock, move, verify and test, stopping after a step that fails. With no wheel, build one from the project.

    With `locked`, write no lock: one that is missing or outdated is `stale`. `out` gets the files if they pass.
    """

    if locked and (upgrade or upgrade_packages or refresh_hashes):
        raise UsageError("--locked changes nothing, so it cannot go with --upgrade, -P or --refresh-hashes")
    lock_file = absolute(lock) if lock else None
    trial_options = TrialOptions(lock_file, lowest, keep)
    with opened("run", load_settings(project, options)) as session:
        if out is not None:
            require_folder(Path(out))
        lock_options = lock_options_from(
            session, upgrade=upgrade, packages=upgrade_packages, refresh_hashes=refresh_hashes
        )
        if wheels or _has_wheels(session):
            digests = _check_wheels(session, wheels, lock_options, trial_options, locked=locked)
        else:
            from wheelproof.commands.application import check_application

            check_application(session, lock_options, trial_options, locked=locked)
            digests = None
        if not wheels:
            _note_members(session)
        fit_fixes(session, {**options, "wheels": wheels, "project": project})
        if out is not None:
            _keep(session, digests, Path(out))
    return session.collector.report()


def _has_wheels(session: Session) -> bool:
    """Whether there is anything to build. A workspace may have applications alone."""
    root = session.settings.root
    workspace = session.project.own_workspace
    if workspace and not workspace.packages:
        return (root / "setup.py").is_file()
    return not is_application(root)


def _note_members(session: Session) -> None:
    """Say what a run at a workspace's root did not check."""
    workspace = session.project.own_workspace
    if not workspace:
        return

    notes = session.collector.notes
    for member in workspace.members:
        if not member.is_package and member.folder != workspace.root:
            command = f"wheelproof run --project {shown(member.folder)}"
            notes.append(f"{member.name} is not a package; to run it with only its own dependencies: `{command}`")
    if left_out := tests_left_out(session.project):
        notes.append(f"the tests in {', '.join(map(shown, left_out))} did not run: add them to the `tests` setting")


def _keep(session: Session, digests: Mapping[Path, str] | None, folder: Path) -> None:
    if digests is None:
        session.collector.notes.append("an application has no files to put in --out")
    else:
        keep_if_passed(session, digests, folder)


def _check_wheels(
    session: Session, wheels: Paths, lock_options: LockOptions, trial_options: TrialOptions, *, locked: bool
) -> dict[Path, str]:
    """Run every step on the wheels, named or built. Returns the SHA-256 of each file, as it was checked."""
    files = _prepare(session, wheels, lock_options, trial_options, locked=locked)
    if session.collector.has_stopped:
        session.collector.record(StepKind.INSTALL, "skipped", _NOT_INSTALLED)
    else:
        _test(session, files.wheels, trial_options, are_built=not wheels)
        point_out_unused(session, ["lock", "wheel"])
    return files.digests


def _prepare(
    session: Session, wheels: Paths, lock_options: LockOptions, trial_options: TrialOptions, *, locked: bool
) -> RunFiles:
    """Read or build the wheels, and bring the locks into line with them."""

    collector = session.collector
    builds = use_build_lock(session, relocking=None if locked else lock_options)
    files = _read_or_build(session, wheels, trial_options)
    if not collector.has_stopped:
        ask_backends(session, session.layout.specs(), files.wheels)
    if not collector.has_stopped:
        lock_and_verify(session, files.wheels, lock_options, locked=locked)
    if builds and not collector.has_stopped:
        builds.relocking = None
        if not wheels and builds.built_with_other_pins():  # a dependency's sdist has moved a tool
            collector.wheels.clear()
            files = _read_or_build(session, wheels, trial_options)
        if trial_options.lowest:  # no lock has those versions, so none has their build tools
            session.resolvers.build_lock = None
    return files


def _read_or_build(session: Session, wheels: Paths, trial_options: TrialOptions) -> RunFiles:

    if not wheels:
        return build_projects(session, own_targets(session, trial_options.lock))
    given = read_wheels(session, wheel_paths(as_list(wheels)))
    return RunFiles(given, {wheel.path: file_digest(wheel.path) for wheel in given if wheel.path})


def _test(session: Session, wheels: Sequence[LocalPackage], trial_options: TrialOptions, *, are_built: bool) -> None:

    tested = smoke_test(session, wheels, trial_options)
    if are_built:
        compare_with_source(session, tested)
        record_unbuilt(session, wheels, own_targets(session, trial_options.lock))
