"""Merging stored reports."""

import pytest
from kit import wheel

from wheelproof.commands.report import merge_reports
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.report import Ignored, Report, SkipCause, Step
from wheelproof.project.settings import load_settings
from wheelproof.report.document import render_json
from wheelproof.report.text import render_text
from wheelproof.system.interpreters import detect_host

LINUX = "3.12 manylinux_2_28_x86_64"
WINDOWS = "3.12 win_amd64"
ERROR = Finding("yanked", "error", "oak was yanked")
VERIFIED = Step("verify", "passed", targets=(LINUX, WINDOWS))
INSTALLED = Step("install", "passed", targets=(LINUX,))
LEFT = Step("install", "skipped", "any words", targets=(WINDOWS,), cause=SkipCause.FOREIGN_PLATFORM)
BOTH = 'platforms = ["linux", "windows"]'


def settings_for(folder, text):
    (folder / "pyproject.toml").write_text(f"[tool.wheelproof]\n{text}\n")
    return load_settings(folder, {})


def merged(folder, *reports, settings=""):
    for number, report in enumerate(reports):
        (folder / f"{number}.json").write_text(render_json(report))
    return merge_reports(settings_for(folder, settings), [folder])


@pytest.mark.parametrize(
    ("settings", "steps", "missing"),
    [
        ("", [INSTALLED], []),
        (BOTH, [VERIFIED], []),
        (BOTH, [VERIFIED, INSTALLED], [WINDOWS]),
        (BOTH, [INSTALLED, Step("verify", "failed", targets=(WINDOWS,))], []),
        ("", [INSTALLED, LEFT], [WINDOWS]),
        ("", [LEFT, Step("install", "passed", targets=(WINDOWS,))], []),
        ('python = ["3.9", "3.12"]', [INSTALLED], ["3.9 manylinux_2_28_x86_64"]),
    ],
)
def test_which_targets_are_uncovered(tmp_path, settings, steps, missing):
    report = merged(tmp_path, Report("run", steps=tuple(steps)), settings=settings)
    assert [label for step in report.steps if step.status == "incomplete" for label in step.targets] == missing
    assert not any(step.is_foreign for step in report.steps)


def test_a_job_that_went_wrong_without_a_step_gets_one(tmp_path):
    report = merged(tmp_path, Report("run", error="bad flag"), Report("run", findings=(ERROR,)))
    assert [(step.subject, step.status) for step in report.steps] == [("0.json", "incomplete"), ("1.json", "failed")]


def test_ignored_findings_merge_across_targets(tmp_path):
    reports = [Report("run", ignored=(Ignored(ERROR.on(label), "known"),)) for label in (WINDOWS, LINUX)]
    assert merged(tmp_path, *reports).ignored == (Ignored(ERROR.on(LINUX, WINDOWS), "known"),)


def test_labels_of_another_release_open_and_show(tmp_path):
    step = Step("install", "passed", targets=("pypy", "3.12 plan9", LINUX))
    report = merged(tmp_path, Report("run", steps=(step,)), settings='python = ["3.12"]')
    assert report.ok
    assert f"[3.12 plan9; pypy; {LINUX}]" in render_text(report)


def test_a_folder_with_no_report_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no JSON report"):
        merged(tmp_path)


def test_verifying_a_foreign_target_does_not_stand_in_for_testing_it(project):
    here = str(detect_host().platform.at_floor)
    project.settings(f'platforms = ["{here}", "windows", "macos"]')
    project("run", project.put(wheel("app")), "--json", "r.json").clean()
    project("report", "r.json").stopped(3, "no report")
