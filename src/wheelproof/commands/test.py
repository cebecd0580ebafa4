"""`test`: inspect, install and import wheels."""

from __future__ import annotations

from typing import Unpack

from wheelproof.commands.arguments import Paths, StrPath, as_list
from wheelproof.commands.options import Options
from wheelproof.model.report import Report
from wheelproof.pipeline.locking import use_build_lock
from wheelproof.pipeline.planning import PlanOptions, plan_application, plan_wheels
from wheelproof.pipeline.projects import chosen_lock, gather_for_run, has_wheels, run_plan
from wheelproof.pipeline.relocking import fit_fixes
from wheelproof.pipeline.session import opened, point_out_unused
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute


def test(
    wheels: Paths = (),
    *,
    project: StrPath | None = None,
    lock: StrPath | None = None,
    lowest: bool = False,
    keep: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Inspect each wheel, install it in an empty environment, import every module, and run the user's tests.

    With no wheel, build one from the project. An application has none: its main lock is installed, and its commands
    and tests run from its folder.
    """
    planning = PlanOptions(absolute(lock) if lock else None, lowest, keep)
    with opened("test", load_settings(project, options)) as context:
        if not lock:
            fit_fixes(context, {**options, "wheels": wheels, "project": project})
        use_build_lock(context)
        if wheels or has_wheels(context):
            plan = plan_wheels(context, gather_for_run(context, as_list(wheels), planning), planning)
        else:
            plan = plan_application(context, chosen_lock(context, planning), planning)
        run_plan(context, plan, planning)
        point_out_unused(context, ["wheel"])
    return context.collector.report()


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from any file that imports it
