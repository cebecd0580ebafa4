"""Plain text, for pipes and logs. Editors can follow its `path:line:` prefixes."""

from collections.abc import Iterator

from wheelproof.model.findings import Finding
from wheelproof.model.report import Report, Step, StepKind
from wheelproof.model.text import inert
from wheelproof.report.claims import outage_lines, rows_by_project, table_lines
from wheelproof.report.wording import (
    change_groups,
    change_text,
    joined,
    place,
    skipped_lines,
    status_line,
    step_lines,
    targets_text,
)

_TABLE_WIDTH = 80
_BEFORE_CLAIMS = (StepKind.BUILD, StepKind.INSPECT)


def render_text(report: Report, *, quiet: bool = False) -> str:
    """Write the report as plain text. `quiet` leaves only the findings, and what could not be checked."""
    if quiet:
        lines = [*_findings(report), *_steps(report, only_incomplete=True), *_outages(report)]
        return inert("".join(f"{line}\n" for line in lines))
    sections = [
        [*_findings(report), *_ignored(report)],
        list(_changes(report)),
        list(_remarks(report)),
        *_claim_tables(report),
        [*_steps(report, only_incomplete=False), *_outages(report), status_line(report)],
    ]
    paragraphs = ["\n".join(section) for section in sections if section]
    return inert("\n\n".join(paragraphs) + "\n")


def _findings(report: Report) -> Iterator[str]:
    for finding in report.findings:
        yield _headline(finding, finding.severity)
        for line in finding.message.split("\n")[1:]:
            yield f"  | {line}"
        if finding.targets:
            yield f"  targets: {targets_text(finding.targets)}"
        if finding.hint:
            yield f"  fix: {finding.hint}"


def _ignored(report: Report) -> Iterator[str]:
    for entry in report.ignored:
        yield _headline(entry.finding, "ignored")
        yield f"  reason: {entry.reason}"


def _headline(finding: Finding, label: str) -> str:
    first_line, _, _ = finding.message.partition("\n")
    return joined(": ", place(finding), f"{label}[{finding.code}] {first_line}")


def _changes(report: Report) -> Iterator[str]:
    for group in change_groups(report):
        margin = ""
        if group.locks:
            yield f"in {group.heading}:"
            margin = "  "
        for change in group.changes:
            line = margin + change_text(change)
            if change.reason:
                line += f"  ({change.reason})"
            yield line
        for summary in group.summaries:
            yield margin + summary


def _remarks(report: Report) -> Iterator[str]:
    for line in skipped_lines(report):
        yield f"skipped {line}"
    for note in report.notes:
        yield f"note: {note}"


def _claim_tables(report: Report) -> Iterator[list[str]]:
    for project, rows in rows_by_project(report.claims).items():
        lines = [project, *map(str, table_lines(rows, _TABLE_WIDTH))]
        yield list(filter(None, lines))


def _outages(report: Report) -> Iterator[str]:
    for line in outage_lines(report.claims):
        yield f"incomplete: {line}"


def _is_routine(step: Step) -> bool:
    return step.status == "passed" and step.name in _BEFORE_CLAIMS


def _steps(report: Report, *, only_incomplete: bool) -> Iterator[str]:
    for step, text in step_lines(report.steps):
        if report.claims and _is_routine(step):
            continue
        if step.status == "incomplete" or not only_incomplete:
            yield f"{step.name:<8} {step.status:<10} {text}".rstrip()
