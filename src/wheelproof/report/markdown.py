"""Markdown for a pull request or a job's summary. All foreign text is in code spans, where nothing is markup."""

import re
from collections.abc import Iterable, Iterator

from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, Report
from wheelproof.model.text import counted, inert
from wheelproof.report.claims import outage_lines, rows_by_project
from wheelproof.report.grid import Cell, grid
from wheelproof.report.wording import (
    change_groups,
    hashes_text,
    joined,
    place,
    skipped_lines,
    status_line,
    step_lines,
    targets_text,
)

_TAG_OPENING = re.compile(r"<(?=[A-Za-z/!?])")
_MOST_ROWS = 200  # GitHub refuses a long comment or summary outright


def render_markdown(report: Report) -> str:
    if report.error is not None:
        return f"## wheelproof could not begin\n\n{_code(report.error)}\n"
    paragraphs = [f"## wheelproof {status_line(report)}"]
    for section in (_claims, _findings, _changes, _grid, _remarks):
        if lines := list(section(report)):
            paragraphs.append("\n".join(_capped(lines)))
    return "\n\n".join(paragraphs) + "\n"


def _capped(lines: list[str]) -> list[str]:
    excess = len(lines) - _MOST_ROWS
    if excess <= 0:
        return lines
    return [*lines[:_MOST_ROWS], "", f"{counted(excess, 'more line')} in the full report."]


def _code(text: str) -> str:
    """Put text in a code span, on one line."""
    text = " ".join(inert(text).split())
    if not text:
        return ""
    # Some readers take HTML or links even inside a code span.
    text = _TAG_OPENING.sub("< ", text)
    text = text.replace("](", "] (")
    backticks = re.findall("`+", text)
    if not backticks:
        return f"`{text}`"
    fence = max(backticks, key=len) + "`"
    return f"{fence} {text} {fence}"


def _cell(text: str | None) -> str:
    """Put text in a code span that cannot end a table's cell."""
    span = _code(text or "")
    return span.replace("\\", "\\\\").replace("|", "\\|")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table_head(*titles: str) -> Iterator[str]:
    yield _row(titles)
    yield "|---" * len(titles) + "|"


def _claims(report: Report) -> Iterator[str]:
    for position, (project, rows) in enumerate(rows_by_project(report.claims).items()):
        if position:
            yield ""
        if project:
            yield f"### {_code(project)}"
            yield ""
        yield from _table_head("Result", "Claim", "Subject", "How", "Detail")
        for row in rows:
            claim = row.first
            outcome = _outcome(claim.status)
            yield _row([outcome, _cell(claim.claim), _cell(row.subject_text), claim.how, _cell(row.detail)])


def _findings(report: Report) -> Iterator[str]:
    for finding in report.findings:
        yield from _finding(finding)
    for entry in report.ignored:
        finding = entry.finding
        yield f"- ignored {_code(finding.code)}: {_code(finding.message)}, because {_code(entry.reason)}"


def _finding(finding: Finding) -> Iterator[str]:
    headline = f"- **{finding.severity}** {_code(finding.code)}"
    if finding.file:
        headline += f" at {_code(place(finding))}"
    yield headline
    for line in finding.message.split("\n"):
        yield f"  - {_code(line)}"
    if finding.targets:
        yield f"  - Targets: {_code(targets_text(finding.targets))}"
    if finding.hint:
        yield f"  - Fix: {_code(finding.hint)}"


def _changes(report: Report) -> Iterator[str]:
    for position, group in enumerate(change_groups(report)):
        if position:
            yield ""
        if group.locks:
            yield f"In {', '.join(map(_code, group.locks))}:"
            yield ""
        yield from _change_table(group.changes)
        if group.changes and group.summaries:
            yield ""
        for summary in group.summaries:
            yield f"- {_code(summary)}"


def _change_table(changes: list[Change]) -> Iterator[str]:
    if changes:
        yield from _table_head("Package", "Old", "New", "Why")
    for change in changes:
        why = joined("; ", change.reason, hashes_text(change))
        yield _row(map(_cell, [change.package, change.old, change.new, why]))


def _grid(report: Report) -> Iterator[str]:
    names, rows = grid(report)
    if rows:
        yield from _table_head("Target", *map(_cell, names))
    for label, statuses in rows.items():
        yield _row([_cell(label), *map(_outcome, statuses)])


def _outcome(cell: Cell | None) -> str:
    if cell in ("failed", "incomplete"):
        return f"**{cell}**"
    return cell or ""


def _remarks(report: Report) -> Iterator[str]:
    for step, text in step_lines(report.steps):
        if step.status == "incomplete":
            yield f"- **Not checked** ({_code(step.name)}): {_code(text)}"
    for line in outage_lines(report.claims):
        yield f"- **Not checked**: {_code(line)}"
    for line in skipped_lines(report):
        yield f"- Skipped {_code(line)}"
    for note in report.notes:
        yield f"- Note: {_code(note)}"
