"""The wording that the formats share, and the parts that each adds."""

import json
from xml.etree import ElementTree

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, PytestResult, Report, SkipCause, Step
from wheelproof.report.explanations import explanation
from wheelproof.report.github import render_annotations
from wheelproof.report.grid import grid
from wheelproof.report.junit import render_junit
from wheelproof.report.markdown import render_markdown
from wheelproof.report.terminal import render_terminal
from wheelproof.report.wording import change_text, short_target, step_lines, targets_text

OLD = "3.9 win_amd64"
NEW = "3.10 win_amd64"


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        ([NEW, OLD], "3.9, 3.10 win_amd64"),
        ([NEW, OLD, "3.9 win32"], "3.9 win32, win_amd64; 3.10 win_amd64"),
        ([OLD, "pypy"], "pypy; 3.9 win_amd64"),
    ],
)
def test_targets_are_listed_briefly(labels, text):
    assert targets_text(labels) == text


@pytest.mark.parametrize(("label", "text"), [(OLD, "3.9 windows"), ("3.9 win32", "3.9 win32"), ("pypy", "pypy")])
def test_a_platform_is_shortened_to_its_alias(label, text):
    assert short_target(label) == text


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (Change("oak", None, "1"), "+ oak 1"),
        (Change("oak", "1", None), "- oak 1"),
        (Change("oak", "1", "2"), "~ oak 1 -> 2"),
        (Change("oak", "1", "1"), "~ oak 1"),
        (Change("oak", "1", "1", hashes_added=2), "~ oak 1: hashes +2 -0"),
    ],
)
def test_changes(change, text):
    assert change_text(change) == text


def test_like_steps_make_one_line():
    steps = [Step("lock", "passed", "fresh", subject=name, targets=(OLD, NEW)) for name in "abcd"]
    assert [line.text for line in step_lines(steps)] == ["a and 3 more [2 targets]: fresh"]


def test_the_grid_has_the_worst_status_and_shares_steps_about_the_wheel():
    steps = (
        Step("import", "passed", targets=(NEW, OLD)),
        Step("import", "failed", targets=(OLD,)),
        Step("pytest", "passed", targets=(NEW,)),
        Step("build", "passed"),
        Step("move", "passed"),
    )
    names, rows = grid(Report("run", steps=steps))
    assert names == ["build", "import", "pytest"]
    assert list(rows.items()) == [(OLD, ["passed", "failed", None]), (NEW, ["passed", "passed", "passed"])]


@pytest.mark.parametrize(("cause", "has_line"), [(SkipCause.FOREIGN_PLATFORM, False), (None, True)])
def test_a_terminal_leaves_a_foreign_step_to_the_grid(cause, has_line):
    step = Step("install", "skipped", "elsewhere", targets=(OLD,), cause=cause)
    assert ("elsewhere" in render_terminal(Report("run", steps=(step,)), 100)) == has_line


def test_junit_counts_a_failed_test_once():
    report = Report(
        "test",
        findings=(Finding("test-failed", "error", "test_a failed", file="a.py"),),
        steps=(Step("pytest", "failed"), Step("import", "passed")),
        tests=(PytestResult("a.py::test_a", "failed"), PytestResult("a.py::test_b", "passed")),
    )
    root = ElementTree.fromstring(render_junit(report))
    assert (root.get("tests"), root.get("failures")) == ("3", "1")


@pytest.mark.parametrize("render", [render_annotations, render_junit, render_markdown])
def test_wrong_usage_is_shown(render):
    assert "bad flag" in render(Report("run", error="bad flag"))


def test_long_markdown_is_cut():
    report = Report("run", notes=tuple(map(str, range(203))))
    assert render_markdown(report).endswith("- Note: `199`\n\n3 more lines in the full report.\n")


def test_one_finding_is_explained_in_each_form():
    assert explanation("yanked", "text").startswith("yanked (error)\n  The file")
    assert explanation("yanked", "markdown").startswith("### `yanked` (error)\n\nThe file")
    assert json.loads(explanation("yanked", "json")) in json.loads(explanation(None, "json"))
    with pytest.raises(UsageError, match="did you mean yanked"):
        explanation("yankd", "text")
