"""`diff`: the pins that differ between two locks."""

import os
from pathlib import Path

from wheelproof.commands.session import Session, opened
from wheelproof.formats.lockfile import read_lock
from wheelproof.locking.changes import changes_between
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import Lock
from wheelproof.model.report import Report
from wheelproof.model.text import counted
from wheelproof.project.settings import Settings
from wheelproof.system.excerpts import last_lines
from wheelproof.system.files import absolute


def diff(settings: Settings, old: str, new: str) -> Report:
    with opened("diff", settings) as session:
        sides = _side(session, old), _side(session, new)
        with session.step("diff", f"{old} {new}") as step:
            # A line that cannot be read would show as a removal.
            step.add(problem for lock in sides for problem in lock.problems if problem.code == Rule.LOCK_INVALID.code)
            session.collector.changes += changes_between(*sides)
            step.reason = counted(len(session.collector.changes), "change")
    return session.collector.report()


def _side(session: Session, name: str) -> Lock:
    """A file, or `REV:path` from git. The path is tried from the current folder, then from the repository's top."""
    revision, colon, path = name.partition(":")
    if not colon or os.path.exists(name) or os.path.splitdrive(name)[0] or name.startswith("-"):
        return read_lock(absolute(name), session.project.reader)
    for spelling in (f"{revision}:./{path}", name):
        finished = session.runner.run(
            ["git", "cat-file", "blob", spelling], timeout=60, cwd=Path.cwd(), confidential=True
        )
        if finished.status == 0:
            return read_lock(absolute(path), session.project.reader, finished.data)
    raise UsageError(f"cannot read {name}: {last_lines(finished.stderr, 1)}")
