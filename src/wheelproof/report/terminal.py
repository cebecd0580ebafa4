"""Colour and layout for a terminal. Foreign text goes in as rich's Text, so it is never read as markup."""

from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from wheelproof.model.findings import Finding
from wheelproof.model.report import FOREIGN, Report
from wheelproof.model.text import inert
from wheelproof.report.summary import (
    change_text,
    grid,
    place,
    short_target,
    skipped_lines,
    step_lines,
    targets_text,
    verdict,
)

_STYLES = {
    "passed": "green",
    "failed": "red",
    "error": "red",
    "incomplete": "yellow",
    "warning": "yellow",
    "skipped": "dim",
}
_CELLS = {"passed": "ok", "failed": "FAIL", "incomplete": "?", "skipped": "-", None: ""}
_ROUTINE = ("build", "verify", "inspect", "install")
_CHANGES = {"+": "green", "-": "red", "~": "cyan"}


def render_terminal(report: Report, width: int) -> str:
    console = Console(force_terminal=True, width=width, highlight=False)
    sections = [list(part(report)) for part in (_findings, _changes, _steps, _grid)]
    with console.capture() as captured:
        for section in filter(None, sections):
            for item in section:
                console.print(item)
            console.print()
        console.print(_text(verdict(report), f"bold {_STYLES[report.status]}"))
    return captured.get()


def _text(text: str, style: str = "") -> Text:
    return Text(inert(text), style, overflow="fold")


def _indented(text: Text, depth: int) -> Padding:
    return Padding(text, (0, 0, 0, depth), expand=False)


def _findings(report: Report) -> Iterator[RenderableType]:
    groups: dict[tuple[str, str, str | None], list[Finding]] = {}
    for finding in report.findings:
        groups.setdefault((finding.severity, finding.code, finding.hint), []).append(finding)
    for position, ((severity, code, hint), findings) in enumerate(groups.items()):
        yield _text("\n" * bool(position) + f"{severity}[{code}]", f"bold {_STYLES[severity]}")
        for finding in findings:
            if finding.file:
                yield _indented(_text(place(finding), "bold"), 2)
            yield _indented(_text(finding.message), 4)
            if finding.targets:
                yield _indented(_text(f"on {targets_text(finding.targets)}", "dim"), 4)
        if hint:
            yield _indented(_text("fix: ", "cyan") + _text(hint), 2)
    for entry in report.ignored:
        yield _text(f"ignored[{entry.finding.code}] {entry.finding.message} ({entry.reason})", "dim")


def _changes(report: Report) -> Iterator[RenderableType]:
    if report.changes:
        table = Table.grid(padding=(0, 2))
        for change in report.changes:
            table.add_row(_text(line := change_text(change), _CHANGES[line[0]]), _text(change.reason or "", "dim"))
        yield table


def _steps(report: Report) -> Iterator[RenderableType]:
    """The grid shows what failed, is foreign or went as usual, so only what adds to it gets a line."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    for step, text in step_lines(report.steps):
        is_routine = step.status == "passed" and step.name in _ROUTINE and step.name != report.command
        if step.reason != FOREIGN and step.status != "failed" and not is_routine:
            label = step.name if step.status == "passed" else f"{step.name} {step.status}"
            table.add_row(_text(label, _STYLES[step.status]), _text(text))
    for line in skipped_lines(report):
        table.add_row(_text("skipped", "dim"), _text(line, "dim"))
    for note in report.notes:
        table.add_row(_text("note", "cyan"), _text(note))
    if table.rows:
        yield table


def _grid(report: Report) -> Iterator[RenderableType]:
    names, rows = grid(report)
    if rows:
        table = Table(
            "target", *(Column(_text(name)) for name in names), box=box.SIMPLE_HEAD, show_edge=False, padding=0
        )
        for target, statuses in rows.items():
            cells = (_text(_CELLS[status], _STYLES.get(status or "", "")) for status in statuses)
            table.add_row(_text(short_target(target)), *cells)
        yield table
