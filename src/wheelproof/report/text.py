"""Plain text, for pipes and logs. Editors can follow its `path:line:` prefixes."""

from collections.abc import Iterator

from wheelproof.model.findings import Finding
from wheelproof.model.report import Report
from wheelproof.model.text import inert
from wheelproof.report.summary import change_text, place, skipped_lines, step_lines, targets_text, verdict


def render_text(report: Report, *, quiet: bool = False) -> str:
    """`quiet` leaves only the findings, and what could not be checked."""
    findings = [line for finding in report.findings for line in _finding(finding, finding.severity)]
    steps = [
        f"{step.name:<8} {step.status:<10} {text}".rstrip()
        for step, text in step_lines(report.steps)
        if not quiet or step.status == "incomplete"
    ]
    if quiet:
        return inert("".join(f"{line}\n" for line in (*findings, *steps)))
    ignored = [f"{next(_finding(e.finding, 'ignored'))}\n  reason: {e.reason}" for e in report.ignored]
    changes = [change_text(change) + (f"  ({change.reason})" if change.reason else "") for change in report.changes]
    remarks = [f"skipped {line}" for line in skipped_lines(report)] + [f"note: {note}" for note in report.notes]
    sections = [[*findings, *ignored], changes, remarks, [*steps, verdict(report)]]
    return inert("\n\n".join("\n".join(section) for section in sections if section) + "\n")


def _finding(finding: Finding, label: str) -> Iterator[str]:
    first, *rest = finding.message.split("\n")
    yield f"{place(finding)}{': ' if finding.file else ''}{label}[{finding.code}] {first}"
    yield from (f"  | {line}" for line in rest)
    if finding.targets:
        yield f"  targets: {targets_text(finding.targets)}"
    if finding.hint:
        yield f"  fix: {finding.hint}"
