"""Colour and layout for a terminal. Foreign text goes in as rich's Text, so it is never read as markup."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from wheelproof.model.findings import Finding
from wheelproof.model.report import Report, Step, StepKind
from wheelproof.model.text import inert
from wheelproof.report.claims import GAP, MARKS, TableLine, outage_lines, rows_by_project, table_lines
from wheelproof.report.grid import Cell, grid
from wheelproof.report.wording import (
    change_groups,
    change_sign,
    change_text,
    place,
    short_target,
    skipped_lines,
    status_line,
    step_lines,
    targets_text,
)

_STYLES = {
    "passed": "green",
    "failed": "red",
    "error": "red",
    "incomplete": "yellow",
    "warning": "yellow",
    "skipped": "dim",
    "read": "cyan",
    "no wheel": "yellow",
}
_STYLE_BY_HOW = {"ran": "green", "read": "cyan", "unchecked": "yellow"}
_ROUTINE = (StepKind.BUILD, StepKind.VERIFY, StepKind.INSPECT, StepKind.READ, StepKind.INSTALL)
_STYLE_BY_SIGN = {"+": "green", "-": "red", "~": "cyan"}


def render_terminal(report: Report, width: int) -> str:
    console = Console(force_terminal=True, width=width, highlight=False)
    with console.capture() as captured:
        for section in _sections(report, width):
            items = list(section)
            for item in items:
                console.print(item)
            if items:
                console.print()
        console.print(_text(status_line(report), f"bold {_STYLES[report.status]}"))
    return captured.get()


def _sections(report: Report, width: int) -> Iterator[Iterable[RenderableType]]:
    for section in (_findings, _changes, _steps, _grid):
        yield section(report)
    for project, rows in rows_by_project(report.claims).items():
        yield _claim_table(project, table_lines(rows, width))
    yield _outages(report)


def _text(text: str, style: str = "") -> Text:
    return Text(inert(text), style, overflow="fold")


def _indented(text: Text, depth: int) -> Padding:
    return Padding(text, (0, 0, 0, depth), expand=False)


def _findings(report: Report) -> Iterator[RenderableType]:
    groups: dict[tuple[str, str, str | None], list[Finding]] = {}
    for finding in report.findings:
        key = finding.severity, finding.code, finding.hint
        groups.setdefault(key, []).append(finding)
    gap = ""
    for (severity, code, hint), findings in groups.items():
        yield _text(f"{gap}{severity}[{code}]", f"bold {_STYLES[severity]}")
        for finding in findings:
            yield from _finding(finding)
        if hint:
            yield _indented(_text("fix: ", "cyan") + _text(hint), depth=2)
        gap = "\n"
    for entry in report.ignored:
        yield _text(f"ignored[{entry.finding.code}] {entry.finding.message} ({entry.reason})", "dim")


def _finding(finding: Finding) -> Iterator[RenderableType]:
    if finding.file:
        yield _indented(_text(place(finding), "bold"), depth=2)
    yield _indented(_text(finding.message), depth=4)
    if finding.targets:
        yield _indented(_text(f"on {targets_text(finding.targets)}", "dim"), depth=4)


def _changes(report: Report) -> Iterator[RenderableType]:
    for group in change_groups(report):
        if group.locks:
            yield _text(group.heading, "bold")
        table = Table.grid(padding=(0, 2))
        for change in group.changes:
            style = _STYLE_BY_SIGN[change_sign(change)]
            table.add_row(_text(change_text(change), style), _text(change.reason or "", "dim"))
        if table.rows:
            yield table
        for summary in group.summaries:
            yield _text(summary, _STYLE_BY_SIGN[summary[0]])


def _steps(report: Report) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    for step, text in step_lines(report.steps):
        if _adds_to_grid(step, report.command):
            table.add_row(_step_label(step), _text(text))
    for line in skipped_lines(report):
        table.add_row(_text("skipped", "dim"), _text(line, "dim"))
    for note in report.notes:
        table.add_row(_text("note", "cyan"), _text(note))
    if table.rows:
        yield table


def _adds_to_grid(step: Step, command: str) -> bool:
    """Whether a step deserves a line. The grid already shows what failed, is foreign or went as usual."""
    if step.is_foreign or step.status == "failed":
        return False
    is_routine = step.status == "passed" and step.name in _ROUTINE and step.name != command
    return not is_routine


def _step_label(step: Step) -> Text:
    label = step.name
    if step.status != "passed":
        label += f" {step.status}"
    return _text(label, _STYLES[step.status])


def _grid(report: Report) -> Iterator[RenderableType]:
    names, rows = grid(report)
    if not rows:
        return
    columns = [Column(_text(name)) for name in names]
    table = Table("target", *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    for label, statuses in rows.items():
        table.add_row(_text(short_target(label)), *map(_cell, statuses))
    yield table


def _claim_table(project: str, lines: Iterable[TableLine]) -> Iterator[RenderableType]:
    if project:
        yield _text(project, "bold")
    yield from map(_claim_line, lines)


def _claim_line(line: TableLine) -> Text:
    claim = line.claim
    if claim is None:
        return _text(str(line), "dim")
    cells = line.cells
    style = _STYLES[claim.status]
    parts = [
        _text(cells.mark, f"bold {style}"),
        _text(cells.claim),
        _text(cells.subject),
        _text(cells.how, _STYLE_BY_HOW[claim.how]),
        _text(cells.detail, "dim" if claim.status == "passed" else style),
    ]
    text = Text(GAP).join(parts)
    text.rstrip()
    return text


def _outages(report: Report) -> Iterator[RenderableType]:
    for line in outage_lines(report.claims):
        yield _text("incomplete: ", _STYLES["incomplete"]) + _text(line)


def _cell(status: Cell | None) -> Text:
    if status is None:
        return _text("")
    return _text(MARKS.get(status, status), _STYLES.get(status, ""))
