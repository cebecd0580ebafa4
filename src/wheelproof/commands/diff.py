"""`diff`: the pins that differ between two locks."""

from wheelproof.commands.session import opened
from wheelproof.locking.changes import changes_between
from wheelproof.locking.unreadable import unreadable_lines
from wheelproof.model.report import Report, StepKind
from wheelproof.model.text import counted
from wheelproof.project.history import read_file_or_revision
from wheelproof.project.settings import Settings


def diff(settings: Settings, old: str, new: str) -> Report:
    """Report the changes between two locks, each of them a file or `REV:path` in git."""
    with opened("diff", settings) as session:
        old_lock = read_file_or_revision(session.project, session.runner, old)
        new_lock = read_file_or_revision(session.project, session.runner, new)
        with session.step(StepKind.DIFF, f"{old} {new}") as step:
            # A line that cannot be read would show as a removal.
            step.add(unreadable_lines(old_lock))
            step.add(unreadable_lines(new_lock))
            changes = list(changes_between(old_lock, new_lock))
            session.collector.changes += changes
            step.reason = counted(len(changes), "change")
    return session.collector.report()
