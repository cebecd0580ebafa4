"""What every format for people says of findings, steps and changed pins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.model.findings import Finding, Place, labelled_target, target_order
from wheelproof.model.report import Change, Claim, Report, Step, StepKind
from wheelproof.model.targets import ALIASES
from wheelproof.model.text import counted, some

_ALIAS_BY_TAG = {tag: alias for alias, tag in ALIASES.items()}
_ABOUT_LOCKS = (StepKind.LOCK, StepKind.VERIFY)
_MOST_SUBJECTS = 3
_MOST_SKIP_REASONS = 3  # beside a table of claims
_MOST_HASH_LINES = 5


class StepLine(NamedTuple):
    """The text for a group of like steps, with the first of them."""

    step: Step
    text: str


def place(finding: Finding) -> str:
    if not finding.file:
        return ""
    return str(Place(finding.file, finding.line))


def targets_text(labels: Sequence[str]) -> str:
    """List targets briefly: Pythons that have the same platforms share one mention of them."""
    parts = []
    platforms_by_python: dict[str, list[str]] = {}
    for label in sorted(set(labels), key=target_order):
        if target := labelled_target(label):
            platforms_by_python.setdefault(str(target.python), []).append(str(target.platform))
        else:
            parts.append(label)
    pythons_by_platforms: dict[str, list[str]] = {}
    for python, platforms in platforms_by_python.items():
        pythons_by_platforms.setdefault(", ".join(platforms), []).append(python)
    for shared, pythons in pythons_by_platforms.items():
        parts.append(f"{', '.join(pythons)} {shared}")
    return "; ".join(parts)


def short_target(label: str) -> str:
    """The label with its platform's alias, if it has one."""
    target = labelled_target(label)
    if target is None:
        return label
    tag = str(target.platform)
    return f"{target.python} {_ALIAS_BY_TAG.get(tag, tag)}"


def change_sign(change: Change) -> str:
    """`+` for an added pin, `-` for a removed one, and `~` for any other change."""
    if change.old is not None and change.new is not None:
        return "~"
    if change.new:
        return "+"
    return "-"


def change_text(change: Change) -> str:
    head = f"{change_sign(change)} {change.package}"
    if change.old is None or change.new is None:
        return f"{head} {change.new or change.old}"
    if change.old != change.new:
        return f"{head} {change.old} -> {change.new}"
    return joined(": ", f"{head} {change.new}", hashes_text(change))


def hashes_text(change: Change) -> str:
    if change.hashes_added or change.hashes_removed:
        return f"hashes +{change.hashes_added} -{change.hashes_removed}"
    return ""


def joined(separator: str, *parts: str | None) -> str:
    """Join the parts that are not empty."""
    return separator.join(filter(None, parts))


def step_lines(steps: Sequence[Step]) -> Iterator[StepLine]:
    """Make one line of steps that differ only in their targets or locks. One that did nothing gets none."""
    groups: dict[tuple[object, ...], list[Step]] = {}
    for step in (step for step in steps if not _was_idle(step)):
        file = step.subject if step.name == StepKind.INIT else None  # each is named
        key = step.name, step.status, step.reason, step.cause, file
        groups.setdefault(key, []).append(step)
    for group in groups.values():
        first = group[0]
        head = f"{_subjects_of(group)} {_targets_of(group)}".strip()
        yield StepLine(first, joined(": ", head, first.reason))


def _was_idle(step: Step) -> bool:
    return step.name in (StepKind.MOVE, StepKind.NAMES) and step.status == "passed" and not step.reason


def _subjects_of(group: Sequence[Step]) -> str:
    subjects = dict.fromkeys(step.subject for step in group if step.subject)
    if len(subjects) > _MOST_SUBJECTS:
        return some(subjects, limit=1)
    return ", ".join(subjects)


def _targets_of(group: Sequence[Step]) -> str:
    labels = list({label for step in group for label in step.targets})
    if not labels:
        return ""
    first = group[0]
    if first.status == "passed" and first.name in _ABOUT_LOCKS and len(labels) > 1:
        return f"[{counted(len(labels), 'target')}]"
    return f"[{targets_text(labels)}]"


def skipped_lines(report: Report) -> Iterator[str]:
    """One line for each reason that modules were skipped for, unless those lines would bury the claims."""
    modules: dict[str, list[str]] = {}
    entries = [entry for entry in report.skipped if not entry.module.endswith(".__main__")]  # a script's step has those
    for entry in entries:
        modules.setdefault(entry.reason, []).append(entry.module)
    if report.claims and len(modules) > _MOST_SKIP_REASONS:
        skipped = dict.fromkeys(entry.module for entry in entries)
        yield f"{some(skipped, limit=2)}: --format json gives the reasons"
        return
    for reason, names in modules.items():
        yield f"{some(names)}: {reason}"


def status_line(report: Report) -> str:
    """The report's status, with its counts of findings."""
    counts = Counter(finding.severity for finding in report.findings)
    parts = [counted(counts["error"], "error"), counted(counts["warning"], "warning")]
    if report.ignored:
        parts.append(f"{len(report.ignored)} ignored")
    if any(step.status == "incomplete" for step in report.steps):
        parts.append("not everything could be checked")
    return joined("; ", f"{report.status}: {', '.join(parts)}", _unproved_claims(report.claims))


def _unproved_claims(claims: Sequence[Claim]) -> str:
    """How many claims a pass does not fully vouch for."""
    counts = {
        "only read": sum(claim.status == "passed" and claim.how == "read" for claim in claims),
        "skipped": sum(claim.status == "skipped" for claim in claims),
        "could not be checked": sum(claim.status == "incomplete" for claim in claims),
    }
    parts: list[str] = []
    for words, count in counts.items():
        if count and parts:
            parts.append(f"{count} {words}")
        elif count:
            parts.append(f"{counted(count, 'claim')} {words}")
    return ", ".join(parts)


@dataclass
class ChangeGroup:
    """The changes that the same locks share. `locks` is empty where there is nothing to tell apart."""

    locks: tuple[str, ...]
    changes: list[Change] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)  # each stands for many changes, and starts with their sign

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
    firsts: Counter[str] = Counter()
    for change in (change for change in report.changes if change not in gains):
        new = [lock for lock in change.files if lock in report.new_locks and change.old is None]
        firsts.update(new)
        locks = tuple(lock for lock in change.files if lock not in new)
        if locks or not new:
            groups.setdefault(locks, ChangeGroup(locks)).changes.append(change)
    for count in set(firsts.values()):
        locks = tuple(lock for lock in firsts if firsts[lock] == count)
        groups.setdefault(locks, ChangeGroup(locks)).summaries.append(f"+ {counted(count, 'pin')}")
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
    text = f"~ {counted(len(packages), 'pin')} gained hashes: {some(packages)}"
    if reason:
        return f"{text}  ({reason})"
    return text
