"""`verify`: check locks against the index."""

from __future__ import annotations

from typing import Unpack

from wheelproof.commands.arguments import Paths, StrPath, as_paths
from wheelproof.commands.fixes import fit_fixes
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.options import Options
from wheelproof.commands.session import opened
from wheelproof.commands.verify_step import verify_locks
from wheelproof.locks.selection import covers_project, relocking_arguments, select_locks
from wheelproof.model.report import Report
from wheelproof.project.settings import load_settings


def verify(  # type: ignore[misc]  # `locks` names files here, so the setting of that name cannot be given
    locks: Paths = (), *, project: StrPath | None = None, inputs: Paths = (), **options: Unpack[Options]
) -> Report:
    """Check hash-pinned locks or pylock.toml files against the index. By default, every lock of the project."""
    with opened("verify", load_settings(project, options)) as session:
        named = as_paths(locks)
        named_inputs = as_paths(inputs)
        jobs = select_locks(session.project, named, named_inputs)
        verify_locks(session, jobs)
        if covers_project(session.project.layout, named):
            point_out_unused(session, ["lock"])
        relocking = relocking_arguments(session.layout, named, named_inputs)
        fit_fixes(session, {**options, **relocking, "project": project})
    return session.collector.report()
