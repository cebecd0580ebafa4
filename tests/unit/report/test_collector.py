"""How a step gets its status, and how results become a report."""

import pytest

from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, IgnoreRule
from wheelproof.model.report import FOREIGN, SkipCause, StepKind
from wheelproof.report.collector import Collector

OLD = "3.9 win_amd64"
NEW = "3.10 win_amd64"
ERROR = Finding("yanked", "error", "oak was yanked", package="oak", module="oak.bark.moss")
WARNING = Finding("sdist-only", "warning", "oak has no wheel")


def outcomes(collector):
    return [(step.status, step.reason, step.targets) for step in collector.report().steps]


@pytest.mark.parametrize(
    ("finding", "strict", "status"),
    [(ERROR, False, "failed"), (WARNING, False, "passed"), (WARNING, True, "failed")],
)
def test_findings_decide_a_step(finding, strict, status):
    collector = Collector("verify", strict)
    with collector.step(StepKind.VERIFY) as step:
        step.add([finding])
    assert collector.report().steps[0].status == collector.report().status == status
    assert collector.has_stopped == (status != "passed")
    assert type(collector.report().steps[0].name) is str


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
        step.mark_incomplete("slow", OLD)
        raise Unavailable("down")
    assert outcomes(collector) == [
        ("failed", "yanked; also not fully checked: slow", (OLD,)),
        ("incomplete", "down", (NEW,)),
    ]


def test_only_a_foreign_skip_has_a_cause():
    collector = Collector("test")
    with collector.step(StepKind.PYTEST) as step:
        step.skip("no tests")
    collector.step(StepKind.INSTALL, targets=[OLD]).skip(FOREIGN, SkipCause.FOREIGN_PLATFORM)
    assert [(step.status, step.cause) for step in collector.report().steps] == [
        ("skipped", SkipCause.FOREIGN_PLATFORM),
        ("skipped", None),
    ]
