"""JUnit XML: a case for each step, each finding, and each of the user's own tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wheelproof.model.catalogue import Rule
from wheelproof.model.report import Report
from wheelproof.model.text import inert
from wheelproof.report.summary import place, targets_text

_COUNTED = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def render_junit(report: Report) -> str:
    root = Element("testsuites", name="wheelproof")
    checks = SubElement(root, "testsuite", name=f"wheelproof {report.command}")
    if report.error is not None:
        _case(checks, "wheelproof", "usage", 0, "error", report.error)
    for step in report.steps:
        name = " ".join(filter(None, [step.subject, targets_text(step.targets)])) or step.name
        if step.status != "failed" or not report.findings:  # else its findings are the failures
            outcome = {"incomplete": "error", "skipped": "skipped", "failed": "failure"}.get(step.status)
            _case(checks, f"wheelproof.{step.name}", name, step.duration, outcome, step.reason or "")
    has_failed_tests = any(test.outcome == "failed" for test in report.tests)
    for finding in report.findings:
        if finding.code == Rule.TEST_FAILED.code and finding.file and has_failed_tests:
            continue  # it is among the user's tests below
        lines = [
            finding.message,
            place(finding),
            targets_text(finding.targets),
            finding.hint and f"fix: {finding.hint}",
        ]
        outcome = "failure" if finding.severity == "error" or report.strict else "system-out"
        name = finding.message.partition("\n")[0][:200]
        _case(checks, f"wheelproof.{finding.code}", name, 0, outcome, "\n".join(filter(None, lines)))
    for entry in report.ignored:
        _case(checks, f"wheelproof.{entry.finding.code}", entry.finding.message[:200], 0, "skipped", entry.reason)
    suites: dict[tuple[str, ...], Element] = {}
    for test in report.tests:
        if test.targets not in suites:
            suites[test.targets] = SubElement(root, "testsuite", name=inert(f"pytest {targets_text(test.targets)}"))
        file, _, name = test.name.partition("::")
        outcome = {"failed": "failure", "skipped": "skipped"}.get(test.outcome)
        _case(suites[test.targets], file.removesuffix(".py"), name or file, test.duration, outcome, test.message or "")
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for tag, attribute in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, group: str, name: str, duration: float, outcome: str | None, text: str) -> None:
    case = SubElement(suite, "testcase", classname=inert(group), name=inert(name), time=f"{duration:.3f}")
    if outcome:
        attributes = {"message": inert(text.partition("\n")[0])} if outcome in _COUNTED else {}
        SubElement(case, outcome, attributes).text = inert(text)
