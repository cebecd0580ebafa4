"""Workflow commands, which GitHub Actions shows as annotations on the lines they name."""

from collections.abc import Callable, Iterator, Mapping

from wheelproof.model.findings import Finding
from wheelproof.model.report import Report
from wheelproof.model.text import inert
from wheelproof.report.claims import outage_lines
from wheelproof.report.wording import step_lines, targets_text


def render_annotations(report: Report, locate: Callable[[str], str] = str) -> str:
    """Write an annotation for each finding, and for each step or claim that is incomplete.

    `locate` gives a file's path in the repository.
    """
    return "".join(f"{line}\n" for line in _commands(report, locate))


def _commands(report: Report, locate: Callable[[str], str]) -> Iterator[str]:
    if report.error is not None:
        yield _command("error", {"title": "wheelproof"}, report.error)
    for finding in report.findings:
        yield _annotation(finding, locate)
    for step, text in step_lines(report.steps):
        if step.status == "incomplete":
            yield _command("error", {"title": f"{step.name} is incomplete"}, text)
    for line in outage_lines(report.claims):
        yield _command("error", {"title": "prove is incomplete"}, line)


def _annotation(finding: Finding, locate: Callable[[str], str]) -> str:
    lines = [finding.message]
    if finding.targets:
        lines.append(f"targets: {targets_text(finding.targets)}")
    if finding.hint:
        lines.append(f"fix: {finding.hint}")
    properties = {
        "file": finding.file and locate(finding.file),
        "line": finding.line,
        "title": finding.code,
    }
    return _command(finding.severity, properties, "\n".join(lines))


def _command(kind: str, properties: Mapping[str, object], message: str) -> str:
    pairs = []
    for key, value in properties.items():
        if value:
            pairs.append(f"{key}={_escape_property(str(value))}")
    return f"::{kind} {','.join(pairs)}::{_escape_data(message)}"


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")


def _escape_data(text: str) -> str:
    return inert(text).replace("%", "%25").replace("\n", "%0A")
