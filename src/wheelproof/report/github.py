"""Workflow commands, which GitHub Actions shows as annotations on the lines they name."""

from collections.abc import Callable, Iterator, Mapping

from wheelproof.model.report import Report
from wheelproof.model.text import inert
from wheelproof.report.summary import step_lines, targets_text


def render_annotations(report: Report, locate: Callable[[str], str] = str) -> str:
    """`locate` gives a file's path in the repository."""
    return "".join(f"{line}\n" for line in _commands(report, locate))


def _commands(report: Report, locate: Callable[[str], str]) -> Iterator[str]:
    if report.error is not None:
        yield _command("error", {"title": "wheelproof"}, report.error)
    for finding in report.findings:
        lines = [finding.message]
        lines += [f"targets: {targets_text(finding.targets)}"] if finding.targets else []
        lines += [f"fix: {finding.hint}"] if finding.hint else []
        properties = {"file": finding.file and locate(finding.file), "line": finding.line, "title": finding.code}
        yield _command(finding.severity, properties, "\n".join(lines))
    for step, text in step_lines(report.steps):
        if step.status == "incomplete":
            yield _command("error", {"title": f"{step.name} is incomplete"}, text)


def _command(kind: str, properties: Mapping[str, object], message: str) -> str:
    spelled = (
        f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{kind} {','.join(spelled)}::{_data(message)}"


def _data(text: str) -> str:
    return inert(text).replace("%", "%25").replace("\n", "%0A")
