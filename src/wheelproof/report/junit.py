"""JUnit XML: a case for each step, each claim, each finding, and each of the user's own tests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import Claim, PytestResult, Report, Step
from wheelproof.model.text import inert
from wheelproof.report.wording import joined, place, targets_text

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'
_TAG_BY_STATUS = {"incomplete": "error", "skipped": "skipped", "failed": "failure"}
_COUNTER_BY_TAG = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_LONGEST_NAME = 200


class _Case(NamedTuple):
    """A test case. `tag` is the element that holds `text`, and a plain pass has none."""

    group: str
    name: str
    tag: str | None
    text: str
    duration: float = 0.0
    where: str = ""  # tells it from another case of the same name


def render_junit(report: Report) -> str:
    root = Element("testsuites", name="wheelproof")
    checks = SubElement(root, "testsuite", name=f"wheelproof {report.command}")
    for case in _distinct(list(_checks(report))):
        _add_case(checks, case)
    _add_pytest_suites(root, report.tests)
    for element in (root, *root):
        _add_counts(element)
    indent(root)
    return f"{_DECLARATION}\n{tostring(root, encoding='unicode')}\n"


def _distinct(cases: Sequence[_Case]) -> Iterator[_Case]:
    """Give each case a name of its own, since readers keep only one of those that share a class and a name."""
    counts = Counter((case.group, case.name) for case in cases)
    taken: set[tuple[str, str]] = set()
    for case in cases:
        stem = case.name
        if counts[case.group, case.name] > 1 and case.where:
            stem += f" ({case.where})"
        name = stem
        number = 1
        while (case.group, name) in taken:
            number += 1
            name = f"{stem} ({number})"
        taken.add((case.group, name))
        yield case._replace(name=name)


def _checks(report: Report) -> Iterator[_Case]:
    if report.error is not None:
        yield _Case("wheelproof", "usage", "error", report.error)
    for step in report.steps:
        if step.status == "failed" and report.findings:
            continue  # its findings are the failures
        yield _step_case(step)
    yield from map(_claim_case, report.claims)
    has_failed_tests = any(test.outcome == "failed" for test in report.tests)
    for finding in report.findings:
        if finding.code == Rule.TEST_FAILED.code and finding.file and has_failed_tests:
            continue  # it is among the user's tests
        yield _finding_case(finding, strict=report.strict)
    for entry in report.ignored:
        name = entry.finding.message[:_LONGEST_NAME]
        yield _Case(f"wheelproof.{entry.finding.code}", name, "skipped", entry.reason, where=place(entry.finding))


def _step_case(step: Step) -> _Case:
    name = joined(" ", step.subject, targets_text(step.targets))
    return _Case(
        group=f"wheelproof.{step.name}",
        name=name or step.name,
        tag=_TAG_BY_STATUS.get(step.status),
        text=step.reason or "",
        duration=step.duration,
    )


def _claim_case(claim: Claim) -> _Case:
    return _Case(
        group=f"wheelproof.claim.{claim.claim}",
        name=joined(" ", claim.package, claim.subject, f"({claim.how})"),
        tag=_TAG_BY_STATUS.get(claim.status),
        text=claim.reason or "",
    )


def _finding_case(finding: Finding, *, strict: bool) -> _Case:
    fix = finding.hint and f"fix: {finding.hint}"
    return _Case(
        group=f"wheelproof.{finding.code}",
        name=_first_line(finding.message)[:_LONGEST_NAME],
        tag="failure" if finding.fails(strict=strict) else "system-out",
        text=joined("\n", finding.message, place(finding), targets_text(finding.targets), fix),
        where=place(finding),
    )


def _pytest_case(test: PytestResult) -> _Case:
    file, _, name = test.name.partition("::")
    return _Case(
        group=file.removesuffix(".py"),
        name=name or file,
        tag=_TAG_BY_STATUS.get(test.outcome),
        text=test.message or "",
        duration=test.duration,
        where=targets_text(test.targets),
    )


def _add_pytest_suites(root: Element, tests: Sequence[PytestResult]) -> None:
    suites: dict[tuple[str, ...], Element] = {}
    cases = _distinct(list(map(_pytest_case, tests)))
    for test, case in zip(tests, cases, strict=True):
        if test.targets not in suites:
            name = inert(f"pytest {targets_text(test.targets)}")
            suites[test.targets] = SubElement(root, "testsuite", name=name)
        _add_case(suites[test.targets], case)


def _add_case(suite: Element, case: _Case) -> None:
    element = SubElement(
        suite,
        "testcase",
        classname=inert(case.group),
        name=inert(case.name),
        time=f"{case.duration:.3f}",
    )
    if case.tag is None:
        return
    detail = SubElement(element, case.tag)
    detail.text = inert(case.text)
    if case.tag in _COUNTER_BY_TAG:
        detail.set("message", inert(_first_line(case.text)))


def _add_counts(element: Element) -> None:
    for tag, counter in {"testcase": "tests", **_COUNTER_BY_TAG}.items():
        found = element.findall(f".//{tag}")
        element.set(counter, str(len(found)))


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
