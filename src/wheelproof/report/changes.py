"""A report's pin changes as people read them: under the locks that they are in, with new hashes summed up."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wheelproof.model.report import Change, Report, StepKind
from wheelproof.model.text import counted, some

_MOST_HASH_LINES = 5


@dataclass
class ChangeGroup:
    """The changes that the same locks share. `locks` is empty where there is nothing to tell apart."""

    locks: tuple[str, ...]
    changes: list[Change] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)  # each stands for many changes

    @property
    def heading(self) -> str:
        return ", ".join(self.locks)


def change_groups(report: Report) -> list[ChangeGroup]:
    """Group the changes by lock. A diff is of one pair of locks, and is there to show every difference."""
    if not report.changes:
        return []
    if report.command == StepKind.DIFF:
        return [ChangeGroup((), list(report.changes))]
    gains = _hash_gains(report.changes)
    groups: dict[tuple[str, ...], ChangeGroup] = {}
    for change in report.changes:
        if change not in gains:
            group = groups.setdefault(change.files, ChangeGroup(change.files))
            group.changes.append(change)
    for (lock, reason), packages in _packages_by_lock_and_reason(gains).items():
        group = groups.setdefault((lock,), ChangeGroup((lock,)))
        group.summaries.append(_summary(packages, reason))
    return [groups[locks] for locks in sorted(groups)]


def _hash_gains(changes: Sequence[Change]) -> list[Change]:
    """The pins that stayed and gained hashes, if they are too many to list. A lost hash always gets its own line."""
    gains = []
    for change in changes:
        has_stayed = change.old == change.new
        if has_stayed and change.files and change.hashes_added and not change.hashes_removed:
            gains.append(change)
    if len(gains) <= _MOST_HASH_LINES:
        return []
    return gains


def _packages_by_lock_and_reason(changes: Sequence[Change]) -> dict[tuple[str, str | None], list[str]]:
    packages: dict[tuple[str, str | None], list[str]] = {}
    for change in changes:
        for lock in change.files:
            packages.setdefault((lock, change.reason), []).append(change.package)
    return packages


def _summary(packages: list[str], reason: str | None) -> str:
    text = f"{counted(len(packages), 'pin')} gained hashes: {some(packages)}"
    if reason:
        return f"{text}  ({reason})"
    return text
