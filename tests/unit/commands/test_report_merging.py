"""Reading stored reports, and merging them."""

import json

import pytest

from wheelproof.commands.matrix import matrix
from wheelproof.commands.report import merge_reports
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.report import FOREIGN, Ignored, Report, SkipCause, Step
from wheelproof.project.settings import load_settings
from wheelproof.report.document import read_report, render_json
from wheelproof.report.text import render_text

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


def stored(folder, **changes):
    document = json.loads(render_json(Report("run"))) | changes
    (folder / "a.json").write_text(json.dumps(document))
    return read_report(folder / "a.json")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"reason": FOREIGN}, SkipCause.FOREIGN_PLATFORM),
        ({"reason": FOREIGN, "cause": None}, None),
        ({"reason": "other words"}, None),
        ({"cause": "foreign-platform"}, SkipCause.FOREIGN_PLATFORM),
        ({"cause": "from-a-later-release"}, None),
    ],
)
def test_the_reason_gives_the_cause_only_where_the_key_is_absent(tmp_path, keys, cause):
    report = stored(tmp_path, steps=[{"name": "install", "status": "skipped", **keys}])
    assert report.steps[0].cause is cause


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"schema": 2}, "its schema is 2"),
        ({"status": "failed"}, "its status is 'failed'"),
        ({"ignored": [{}]}, "it lacks 'reason'"),
        ({"notes": [3]}, "wrong type"),
        ({"steps": [{"name": "a", "status": "skipped", "cause": 3}]}, "wrong type"),
    ],
)
def test_a_bad_document_is_refused(tmp_path, changes, words):
    with pytest.raises(UsageError, match=words):
        stored(tmp_path, **changes)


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


def test_each_target_gets_a_runner(tmp_path):
    jobs = matrix(settings_for(tmp_path, f'python = ["3.12"]\n{BOTH}'))["include"]
    assert {f"{job['python']} {job['platform']}": job["os"] for job in jobs} == {
        LINUX: "ubuntu-latest",
        WINDOWS: "windows-latest",
    }
