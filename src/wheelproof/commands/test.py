"""`test`: inspect, install and import wheels."""

from __future__ import annotations

from typing import Unpack

from wheelproof.artifacts.arguments import wheel_paths
from wheelproof.commands.application import chosen_lock, try_application
from wheelproof.commands.arguments import Paths, StrPath, as_list
from wheelproof.commands.build_lock import use_build_lock
from wheelproof.commands.fixes import fit_fixes
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.options import Options
from wheelproof.commands.session import opened
from wheelproof.commands.testing import smoke_test
from wheelproof.commands.wheels import read_wheels
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report
from wheelproof.project.kinds import is_application
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute
from wheelproof.trials.pairing import TrialOptions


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

    An application has no wheel: its main lock is installed, and its commands and tests run from its folder.
    """

    settings = load_settings(project, options)
    if not wheels and not is_application(settings.root):
        raise UsageError("name at least one wheel, or a folder of them")
    trial_options = TrialOptions(absolute(lock) if lock else None, lowest, keep)
    with opened("test", settings) as session:
        if not lowest:  # no lock has those versions, so none has their build tools
            use_build_lock(session)
        if wheels:
            paths = wheel_paths(as_list(wheels))
            smoke_test(session, read_wheels(session, paths), trial_options, paths)
        else:
            try_application(session, chosen_lock(session, trial_options), trial_options)
        point_out_unused(session, ["wheel"])
        if not lock:
            fit_fixes(session, {**options, "wheels": wheels, "project": project})
    return session.collector.report()


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from any file that imports it
