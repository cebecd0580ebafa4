"""Holding a run's builds to the build lock, where the settings ask for one."""

from __future__ import annotations

from wheelproof.commands.session import Session
from wheelproof.locks.locked_builds import LockedBuilds
from wheelproof.locks.solve import LockOptions


def use_build_lock(session: Session, relocking: LockOptions | None = None) -> LockedBuilds | None:
    """Make the builds that follow use locked tools alone. A run that is about to write the locks gives `relocking`."""
    if not session.settings.lock_build:
        return None
    # This imports the resolvers, which a run without the setting may not need.

    builds = LockedBuilds(session.builder(), relocking)
    session.resolvers.build_lock = builds
    return builds
