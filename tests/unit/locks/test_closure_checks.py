from dataclasses import replace

import pytest
from kit.evidence import LINUX, WINDOWS, asked, by_pin, inputs, known, pin, said

from wheelproof.locks.closure import walk
from wheelproof.locks.closure_checks import as_stale, check_closure, check_unused
from wheelproof.model.locks import Lock
from wheelproof.model.pins import Via

ON_WINDOWS = "; sys_platform == 'win32'"
MISSING = "dependency-missing: "
CONFLICT = "dependency-conflict: "


def closure_findings(given, evidence, **lock_fields):
    pins = by_pin(*evidence)
    return list(check_closure(Lock("lock", **lock_fields), walk(given, pins, LINUX), pins))


@pytest.mark.parametrize(
    ("given", "evidence", "expected", "where"),
    [
        (
            inputs("a", "b"),
            [known("a", "z"), known("b", "z")],
            MISSING + "a 1 needs z (b too), but z is not pinned",
            "a.lock",
        ),
        (inputs("a[x]"), [known("a", "z; extra == 'x'")], MISSING + "a[x] 1 needs z, but z is not pinned", "a.lock"),
        (
            inputs("a"),
            [known("a", "z; os_name != 'nt'")],
            MISSING + 'a 1 needs z where os_name != "nt", but z is not pinned',
            "a.lock",
        ),
        (inputs("a", "z"), [known("a", "z")], "stale: in.txt:3 needs z, but z is not pinned", "in.txt"),
        (inputs("app", app=["z"]), [], "stale: app needs z, but z is not pinned", "lock"),
        (inputs("a"), [known("a", "b>1"), known("b")], CONFLICT + "a 1 needs b>1, but the lock pins b 1", "a.lock"),
        (inputs("a>1", "a>2"), [known("a")], "stale: in.txt:3 needs a>1, but the lock pins a 1", "a.lock"),
        (inputs("app>1", app=[]), [], "stale: in.txt:3 needs app>1, but the wheel at hand is app 1", "in.txt"),
        (
            inputs("a", constraints=["a>1"]),
            [known("a")],
            "stale: in.txt:3 allows only a>1, but the lock pins a 1",
            "a.lock",
        ),
    ],
)
def test_one_cause_is_one_finding(given, evidence, expected, where):
    findings = closure_findings(given, evidence)
    assert said(findings) == [expected]
    assert findings[0].file == where


def test_a_pin_for_another_target_is_named():
    findings = closure_findings(inputs("z"), [], pins=(pin("z", marker="os_name == 'nt'"),))
    assert said(findings) == ["stale: in.txt:3 needs z, but its pin applies only where os_name == 'nt'"]


def test_a_lock_that_breaks_its_own_constraint_is_in_conflict_and_can_be_called_stale():
    (finding,) = closure_findings(inputs("a", constraints=["a>1"]), [known("a")], constraints=(asked("a>1"),))
    assert finding.code == "dependency-conflict"
    assert (as_stale(finding).code, as_stale(finding).message) == ("stale", finding.message)


def unused(given, *evidence):
    pins = by_pin(*evidence)
    by_target = {LINUX: pins, WINDOWS: pins}
    findings = check_unused(Lock("lock", tuple(pins)), given, by_target)
    return {finding.package: finding.targets for finding in findings}


UNREAD = replace(known("a"), metadata=None)


@pytest.mark.parametrize(
    ("given", "evidence", "expected"),
    [
        (inputs("a"), [known("a"), known("b")], ["b"]),
        (inputs("a"), [known("a", "b"), known("b")], []),
        (None, [known("b")], []),
        (replace(inputs(), is_partial=True), [known("b")], []),
        (inputs("a"), [known("b")], []),
        (inputs("a"), [UNREAD, known("b")], []),
        (inputs("a"), [UNREAD, known("b", via=(Via("gone"),))], ["b"]),
        (inputs(), [known("a", optional=True), known("b", version=None)], []),
    ],
)
def test_a_pin_is_unused_only_on_evidence(given, evidence, expected):
    assert list(unused({LINUX: given, WINDOWS: given}, *evidence)) == expected


def test_a_pin_for_another_platform_is_not_unused():
    evidence = [known("a", "b" + ON_WINDOWS), known("b")]
    linux_only = {LINUX: inputs("a"), WINDOWS: None}
    assert unused(linux_only, *evidence) == {}
    assert unused({LINUX: inputs("a"), WINDOWS: inputs("a")}, *evidence) == {}
