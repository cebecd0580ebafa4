"""How a step gets its status, and how results become a report."""

from dataclasses import replace

import pytest

from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, IgnoreRule, target_order
from wheelproof.model.report import Change, PytestResult, Report, SkipCause, SkippedModule, Step, StepKind
from wheelproof.report.collector import Collector
from wheelproof.report.tidying import tidied

OLD = "3.9 win_amd64"
NEW = "3.10 win_amd64"
ERROR = Finding("yanked", "error", "oak was yanked", package="oak", module="oak.bark.moss")
WARNING = Finding("sdist-only", "warning", "oak has no wheel")


def outcomes(collector):
    return [(step.status, step.reason, step.targets) for step in collector.steps]


@pytest.mark.parametrize(
    ("finding", "strict", "status"),
    [(ERROR, False, "failed"), (WARNING, False, "passed"), (WARNING, True, "failed")],
)
def test_findings_decide_a_step(finding, strict, status):
    collector = Collector("verify", strict)
    with collector.step(StepKind.VERIFY) as step:
        step.add([finding])
    assert collector.steps[0].status == collector.report().status == status
    assert collector.has_stopped == (status != "passed")
    assert type(collector.steps[0].name) is str


def test_a_defect_on_one_target_skips_the_others():
    collector = Collector("lock")
    with collector.step(StepKind.LOCK, "a.txt", [OLD, NEW]):
        raise Defect(ERROR.on(OLD))
    assert outcomes(collector) == [("failed", "yanked", (OLD,)), ("skipped", "another target failed", (NEW,))]


def test_an_ignored_defect_is_no_pass():
    collector = Collector("lock", ignore=[IgnoreRule("yanked", "known")])
    with collector.step(StepKind.LOCK, targets=[OLD]):
        raise Defect(ERROR)
    report = collector.report()
    assert (report.status, report.findings, report.ignored[0].reason) == ("incomplete", (), "known")


def test_an_outage_of_one_target_comes_before_that_of_the_step():
    collector = Collector("verify")
    with collector.step(StepKind.VERIFY, targets=[OLD, NEW]) as step:
        step.add([ERROR.on(OLD)])
        step.mark_target_incomplete(OLD, "slow")
        raise Unavailable("down")
    assert outcomes(collector) == [
        ("failed", "yanked; also not fully checked: slow", (OLD,)),
        ("incomplete", "down", (NEW,)),
    ]


def test_only_a_foreign_skip_has_a_cause():
    collector = Collector("test")
    with collector.step(StepKind.PYTEST) as step:
        step.skip("no tests")
    collector.record_foreign([OLD])
    assert [(step.status, step.cause) for step in collector.steps] == [
        ("skipped", None),
        ("skipped", SkipCause.FOREIGN_PLATFORM),
    ]


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        (IgnoreRule("yanked", "why"), True),
        (IgnoreRule("stale", "why"), False),
        (IgnoreRule("yanked", "why", package="oak"), True),
        (IgnoreRule("yanked", "why", package="elm"), False),
        (IgnoreRule("yanked", "why", module="*.bark"), True),
        (IgnoreRule("yanked", "why", module="oak.bar"), False),
    ],
)
def test_what_an_ignore_entry_matches(rule, matches):
    assert rule.matches(ERROR) == matches


def test_targets_sort_by_python_after_unknown_labels():
    assert sorted([NEW, OLD, "pypy", "3.12 linux"], key=target_order) == ["3.12 linux", "pypy", OLD, NEW]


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
