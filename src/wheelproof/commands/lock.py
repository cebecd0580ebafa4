"""`lock`: regenerate the locks, or check them for drift."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from wheelproof.artifacts.arguments import wheel_paths
from wheelproof.commands.arguments import Paths, StrPath, Words, as_list, as_paths, as_words
from wheelproof.commands.build_lock import use_build_lock
from wheelproof.commands.drift_step import check_locks
from wheelproof.commands.fixes import fit_fixes
from wheelproof.commands.lock_jobs import ask_backends, planned_jobs, require_jobs
from wheelproof.commands.lock_step import lock_options_from, write_locks
from wheelproof.commands.main_lock_step import check_main_file
from wheelproof.commands.options import Options
from wheelproof.commands.session import Session, opened
from wheelproof.commands.wheels import read_wheels
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import Report
from wheelproof.project.layout import LockSpec
from wheelproof.project.main_lock import has_own_locks, main_file, tool_lock_paths
from wheelproof.project.planning import named_spec, wanted_specs
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute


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
        lock_options = None
        if not check:
            lock_options = lock_options_from(
                session, upgrade=upgrade, packages=upgrade_packages, refresh_hashes=refresh_hashes
            )
        use_build_lock(session, relocking=lock_options)
        output_path = absolute(output) if output else None
        local_packages = read_wheels(session, wheel_paths(as_list(wheels)))
        named = LockSpec("", tuple(as_paths(inputs)), groups=tuple(as_words(groups or ())), output=output_path)
        session.named = named
        if not session.collector.has_stopped:
            ask_backends(session, wanted_specs(session.layout, named), local_packages)
        if session.collector.has_stopped:
            return session.collector.report()
        only = named_spec(session.project, named.inputs, named.output, named.groups)
        if check:
            _check(session, local_packages, only)
        else:
            assert lock_options
            write_locks(session, local_packages, lock_options, only)
        given = {"inputs": inputs, "output": output, "groups": groups, "wheels": wheels, "project": project}
        fit_fixes(session, {**options, **given})
    return session.collector.report()


def _check(session: Session, wheels: Sequence[LocalPackage], only: LockSpec | None) -> None:
    """Compare with their inputs the locks that `run` would write, and the one that an application runs with."""
    path = None
    if not wheels and not only:
        path = main_file(session.project)
    has_ours = not path or has_own_locks(session.project)
    if has_ours:
        jobs = planned_jobs(session, wheels, only)
        require_jobs(session, jobs)
        check_locks(session, jobs, only, quick=True)
    if path and (not has_ours or path in tool_lock_paths(session.layout.root)):
        check_main_file(session, path)
