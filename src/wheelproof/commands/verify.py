"""`verify`: check locks against the index."""

from __future__ import annotations

from typing import Unpack

from wheelproof.commands.arguments import Paths, StrPath, as_paths
from wheelproof.commands.options import Options
from wheelproof.locks.selection import covers_project, relocking_arguments, select_locks
from wheelproof.model.report import Report
from wheelproof.pipeline.relocking import fit_fixes
from wheelproof.pipeline.session import opened, point_out_unused
from wheelproof.pipeline.verifying import verify_locks
from wheelproof.project.settings import load_settings


def verify(  # type: ignore[misc]  # `locks` names files here, so the setting of that name cannot be given
    locks: Paths = (), *, project: StrPath | None = None, inputs: Paths = (), **options: Unpack[Options]
) -> Report:
    """Check hash-pinned locks or pylock.toml files against the index. By default, every lock of the project."""
    with opened("verify", load_settings(project, options)) as context:
        named = as_paths(locks)
        named_inputs = as_paths(inputs)
        jobs = select_locks(context.project, named, named_inputs)
        verify_locks(context, jobs)
        if covers_project(context.layout, named):
            point_out_unused(context, ["lock"])
        relocking = relocking_arguments(context.layout, named, named_inputs)
        fit_fixes(context, {**options, **relocking, "project": project})
    return context.collector.report()
