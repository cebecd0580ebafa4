"""`run`: lock, move, verify, then test."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

from wheelproof.commands.arguments import Paths, StrPath, Words, as_list, as_words
from wheelproof.commands.options import Options
from wheelproof.dist.folders import require_folder
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report, StepKind
from wheelproof.pipeline.gathering import keep_if_passed
from wheelproof.pipeline.locking import lock_options_from
from wheelproof.pipeline.planning import PlanOptions, plan_application, plan_wheels
from wheelproof.pipeline.projects import (
    chosen_lock,
    gather_and_lock,
    has_wheels,
    lock_application,
    note_members,
    run_plan,
)
from wheelproof.pipeline.relocking import fit_fixes
from wheelproof.pipeline.session import opened, point_out_unused
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute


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
    planning = PlanOptions(absolute(lock) if lock else None, lowest, keep)
    with opened("run", load_settings(project, options)) as context:
        fit_fixes(context, {**options, "wheels": wheels, "project": project})
        if out is not None:
            require_folder(Path(out))
        asked = lock_options_from(
            context, upgrade=upgrade, packages=as_words(upgrade_packages), refresh_hashes=refresh_hashes
        )
        relocking = None if locked else asked

        main = None if wheels or has_wheels(context) else chosen_lock(context, planning)
        releases = [] if main else gather_and_lock(context, as_list(wheels), planning, relocking)
        if main:
            lock_application(context, main, relocking)

        if context.collector.has_stopped:
            subject = "application" if main else "wheel"
            context.step(StepKind.INSTALL).skip(f"an earlier step did not pass, so none of the {subject}'s code ran")
        else:
            run_plan(
                context,
                plan_application(context, main, planning) if main else plan_wheels(context, releases, planning),
                planning,
            )
            point_out_unused(context, ["lock", "wheel"])

        if not wheels:
            note_members(context)
        if out is not None and main:
            context.note("an application has no files to put in --out")
        elif out is not None:
            keep_if_passed(context, releases, Path(out))
    return context.collector.report()
