"""`verify`: check locks against the index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from wheelproof.commands.arguments import Options, Paths, StrPath, as_paths
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.session import opened
from wheelproof.commands.verifying import verify_named
from wheelproof.model.report import Report
from wheelproof.project.settings import load_settings

if TYPE_CHECKING:
    pass


def verify(
    locks: Paths = (), *, project: StrPath | None = None, inputs: Paths = (), **options: Unpack[Options]
) -> Report:
    """Check hash-pinned locks or pylock.toml files against the index. By default, every lock of the project."""
    with opened("verify", load_settings(project, options)) as session:
        named = as_paths(locks)
        verify_named(session, named, as_paths(inputs))
        if not named or set(session.layout.files()) <= set(named):
            point_out_unused(session, ["lock"])
    return session.collector.report()
