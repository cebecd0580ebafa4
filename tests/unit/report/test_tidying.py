"""Merging, ordering and redacting the parts of a report."""

from dataclasses import replace

import pytest

from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, PytestResult, Report, SkippedModule, Step
from wheelproof.report.tidying import tidied

OLD = "3.9 win_amd64"
NEW = "3.10 win_amd64"
ERROR = Finding("yanked", "error", "oak was yanked", package="oak", module="oak.bark.moss")
WARNING = Finding("sdist-only", "warning", "oak has no wheel")


def test_tidying_merges_orders_and_redacts():
    change = Change("oak", "1", "2", "secret", files=("b",))
    raw = Report(
        "run",
        findings=(WARNING, ERROR.on(NEW), ERROR.on(OLD)),
        steps=(Step("run", "incomplete", "secret"), Step("report", "passed"), Step("lock", "passed")),
        changes=(change, replace(change, files=("a",))),
        skipped=(SkippedModule("oak", "secret", (NEW,)), SkippedModule("oak", "secret", (OLD,))),
        tests=(PytestResult("secret", "failed", message="secret"),),
        notes=("secret", "secret"),
    )
    report = tidied(raw, lambda text: text.replace("secret", "***"))
    assert report.findings == (ERROR.on(OLD, NEW), WARNING)
    assert [step.name for step in report.steps] == ["lock", "run", "report"]
    assert [change.files for change in report.changes] == [("a", "b")]
    assert report.skipped == (SkippedModule("oak", "***", (OLD, NEW)),)
    assert report.notes == ("***",)
    assert "secret" not in repr(report)


@pytest.mark.parametrize("difference", [{"hashes_removed": 1}, {"reason": "now applies everywhere"}])
def test_a_pin_that_two_locks_amend_differently_is_reported_for_each(difference):
    gain = Change("oak", "1", "1", hashes_added=1, files=("a",))
    other = replace(gain, files=("b",), **difference)
    report = tidied(Report("lock", changes=(other, gain, replace(gain, files=("c",)))), str)
    assert report.changes == (replace(gain, files=("a", "c")), other)
