"""Holding a run's builds to the build lock, where the settings ask for one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wheelproof.commands.session import Session

if TYPE_CHECKING:
    from wheelproof.locking.locked_builds import LockedBuilds
    from wheelproof.locking.solve import LockOptions


def use_build_lock(session: Session, relocking: LockOptions | None = None) -> LockedBuilds | None:
    """Make the builds that follow use locked tools alone. A run that is about to write the locks gives `relocking`."""
    if not session.settings.lock_build:
        return None
    # This imports the engines, which a run without the setting may not need.
    from wheelproof.locking.locked_builds import LockedBuilds

    builds = LockedBuilds(session.builder(), relocking)
    session.engines.build_lock = builds
    return builds
