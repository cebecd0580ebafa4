"""Markdown for a pull request or a job's summary. All foreign text is in code spans, where nothing is markup."""

import re
from collections.abc import Iterator

from wheelproof.model.report import Report
from wheelproof.model.text import counted, inert
from wheelproof.report.summary import grid, hashes_text, place, skipped_lines, step_lines, targets_text, verdict

_CELLS = {"passed": "passed", "failed": "**failed**", "incomplete": "**incomplete**", "skipped": "skipped", None: ""}
_MOST_ROWS = 200  # GitHub refuses a long comment or summary outright


def render_markdown(report: Report) -> str:
    if report.error is not None:
        return f"## wheelproof could not begin\n\n{_code(report.error)}\n"
    sections = [
        [f"## wheelproof {verdict(report)}"],
        *(list(part(report)) for part in (_findings, _changes, _grid, _rest)),
    ]
    return "\n\n".join("\n".join(_capped(section)) for section in sections if section) + "\n"


def _capped(lines: list[str]) -> list[str]:
    cut = len(lines) - _MOST_ROWS
    return [*lines[:_MOST_ROWS], "", f"{counted(cut, 'more line')} in the full report."] if cut > 0 else lines


def _code(text: str | None, *, cell: bool = False) -> str:
    """`<` and `](` are broken up too, for the readers that take HTML or links even inside a code span."""
    text = " ".join(inert(text or "").split())
    text = re.sub(r"<(?=[A-Za-z/!?])", "< ", text).replace("](", "] (")
    if not text:
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    text = text.replace("\\", "\\\\").replace("|", "\\|") if cell else text
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def _findings(report: Report) -> Iterator[str]:
    for finding in report.findings:
        first, *rest = finding.message.split("\n")
        yield f"- **{finding.severity}** {_code(finding.code)}" + (
            f" at {_code(place(finding))}" if finding.file else ""
        )
        yield from (f"  - {_code(line)}" for line in (first, *rest))
        if finding.targets:
            yield f"  - Targets: {_code(targets_text(finding.targets))}"
        if finding.hint:
            yield f"  - Fix: {_code(finding.hint)}"
    for entry in report.ignored:
        yield f"- ignored {_code(entry.finding.code)}: {_code(entry.finding.message)}, because {_code(entry.reason)}"


def _changes(report: Report) -> Iterator[str]:
    if report.changes:
        yield from ("| Package | Old | New | Why |", "|---|---|---|---|")
    for change in report.changes:
        cells = (change.package, change.old, change.new, "; ".join(filter(None, [change.reason, hashes_text(change)])))
        yield f"| {' | '.join(_code(text, cell=True) for text in cells)} |"


def _grid(report: Report) -> Iterator[str]:
    names, rows = grid(report)
    if rows:
        yield f"| Target | {' | '.join(_code(name, cell=True) for name in names)} |"
        yield "|---" * (len(names) + 1) + "|"
    for target, statuses in rows.items():
        yield f"| {_code(target, cell=True)} | {' | '.join(_CELLS[status] for status in statuses)} |"


def _rest(report: Report) -> Iterator[str]:
    for step, text in step_lines(report.steps):
        if step.status == "incomplete":
            yield f"- **Not checked** ({_code(step.name)}): {_code(text)}"
    yield from (f"- Skipped {_code(line)}" for line in skipped_lines(report))
    yield from (f"- Note: {_code(note)}" for note in report.notes)
