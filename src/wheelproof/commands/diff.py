"""`diff`: what differs between two locks."""

from wheelproof.locks.diff import differences
from wheelproof.model.report import Report, StepKind
from wheelproof.model.text import counted
from wheelproof.pipeline.session import opened
from wheelproof.project.history import read_file_or_revision
from wheelproof.project.settings import Settings


def diff(settings: Settings, old: str, new: str) -> Report:
    """Report the changes between two locks, each of them a file or `REV:path` in git."""
    with opened("diff", settings) as context:
        old_lock = read_file_or_revision(context.project, context.runner, old)
        new_lock = read_file_or_revision(context.project, context.runner, new)
        with context.step(StepKind.DIFF, f"{old} {new}") as step:
            # A line that cannot be read would show as a removal.
            step.add([*old_lock.unreadable_lines, *new_lock.unreadable_lines])
            changes = differences(old_lock, new_lock)
            context.collector.changes += changes
            step.reason = counted(len(changes), "change")
    return context.collector.report()
