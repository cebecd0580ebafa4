"""The wording that every format for people shares."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wheelproof.model.findings import Finding, Place, target_order
from wheelproof.model.report import Change, Report, Step, StepStatus
from wheelproof.model.targets import ALIASES
from wheelproof.model.text import counted, some
from wheelproof.report.collector import STEP_ORDER

_WORST_FIRST: tuple[StepStatus, ...] = ("failed", "incomplete", "passed", "skipped")
_SHORT = {tag: alias for alias, tag in ALIASES.items()}


def place(finding: Finding) -> str:
    return str(Place(finding.file, finding.line)) if finding.file else ""


def targets_text(targets: Sequence[str]) -> str:
    """Pythons that have the same platforms share one mention of them."""
    platforms: dict[str, list[str]] = {}
    for target in sorted(set(targets), key=target_order):
        python, _, platform = target.partition(" ")
        platforms.setdefault(python, []).append(platform)
    pythons: dict[str, list[str]] = {}
    for python, names in platforms.items():
        pythons.setdefault(", ".join(names), []).append(python)
    return "; ".join(f"{', '.join(versions)} {names}" for names, versions in pythons.items())


def short_target(target: str) -> str:
    python, _, platform = target.partition(" ")
    return f"{python} {_SHORT.get(platform, platform)}"


def change_text(change: Change) -> str:
    if change.old is None or change.new is None:
        return f"{'+' if change.new else '-'} {change.package} {change.new or change.old}"
    if change.old != change.new:
        return f"~ {change.package} {change.old} -> {change.new}"
    return ": ".join(filter(None, [f"~ {change.package} {change.new}", hashes_text(change)]))


def hashes_text(change: Change) -> str:
    is_rehashed = change.hashes_added or change.hashes_removed
    return f"hashes +{change.hashes_added} -{change.hashes_removed}" if is_rehashed else ""


def step_lines(steps: Sequence[Step]) -> Iterator[tuple[Step, str]]:
    """Steps that differ only in their targets make one line, and so do all the locks that had one outcome."""
    groups: dict[tuple[object, ...], list[Step]] = {}
    for step in steps:
        groups.setdefault((step.name, step.status, step.reason), []).append(step)
    for group in groups.values():
        first = group[0]
        subjects = dict.fromkeys(step.subject for step in group if step.subject)
        head = some(subjects, 1 if len(subjects) > 3 else 3)
        if targets := sorted({target for step in group for target in step.targets}):
            is_brief = first.status == "passed" and first.name in ("lock", "verify") and len(targets) > 1
            head += f" [{counted(len(targets), 'target') if is_brief else targets_text(targets)}]"
        yield first, ": ".join(filter(None, [head.strip(), first.reason]))


def skipped_lines(report: Report) -> Iterator[str]:
    modules: dict[str, list[str]] = {}
    for entry in report.skipped:
        modules.setdefault(entry.reason, []).append(entry.module)
    return (f"{some(names)}: {reason}" for reason, names in modules.items())


def grid(report: Report) -> tuple[list[str], dict[str, list[StepStatus | None]]]:
    """The steps' names, and for each target the worst status under each."""
    cells: dict[str, dict[str, list[StepStatus]]] = {}
    for step in report.steps:
        for target in step.targets:
            cells.setdefault(target, {}).setdefault(step.name, []).append(step.status)
    for step in report.steps:
        if not step.targets and (step.status != "skipped" and step.name in ("build", "inspect", "compare")):
            for row in cells.values():
                row.setdefault(step.name, []).append(step.status)
    present = dict.fromkeys(name for row in cells.values() for name in row)
    names = [name for name in STEP_ORDER if name in present] + [name for name in present if name not in STEP_ORDER]
    return names, {
        target: [min(cells[target].get(name, ()), key=_WORST_FIRST.index, default=None) for name in names]
        for target in sorted(cells, key=target_order)
    }


def verdict(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    parts = [counted(counts["error"], "error"), counted(counts["warning"], "warning")]
    parts += [f"{len(report.ignored)} ignored"] if report.ignored else []
    parts += ["not everything could be checked"] if any(step.status == "incomplete" for step in report.steps) else []
    return f"{report.status}: {', '.join(parts)}"
