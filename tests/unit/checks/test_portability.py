"""What is left of a prediction once the wheel has run."""

from dataclasses import replace

import pytest
from kit import wheel

from wheelproof.model.findings import Finding
from wheelproof.model.report import Report
from wheelproof.report.merging import JobReport, merge

RAN = "3.10 manylinux_2_28_x86_64"
READ = "3.9 manylinux_2_28_x86_64"
PREDICTED = Finding("not-portable", "error", "no Self", module="app", file="app/a.py", line=1).on(READ, RAN)
FAILED = Finding("import-failed", "error", "raised", module="app", file="app/a.py", line=1).on(RAN)
OPENS = "open(os.path.join(os.path.dirname(__file__), 'x.json'))"


def found(project, source):
    files = {
        "app/__init__.py": "",
        "app/a.py": f"import os\n{source}\n",
        "app/_patch.py": "import builtins\nbuiltins.open = str",
    }
    package = wheel("app", files=files, needs=["fir; extra == 'x'"], extras=["x"])
    report = project("test", project.put(package)).report
    return [(finding["code"], finding["line"]) for finding in report["findings"]]


def test_a_failure_on_another_line_is_another_cause(project):
    assert found(project, f"def f(): {OPENS}\n1 / 0") == [("file-missing", 2), ("import-failed", 3)]


@pytest.mark.parametrize(("first", "expected"), [("app._patch", []), ("fir", [("file-missing", 3)])])
def test_one_import_settles_what_is_the_same_everywhere_unless_it_was_skipped(project, first, expected):
    assert found(project, f"import {first}\n{OPENS}") == expected


def across_jobs(*findings):
    jobs = [JobReport(finding.code, Report(command="test", findings=(finding,))) for finding in findings]
    return list(merge(jobs, [], str, strict=False).findings)


def test_a_failure_in_one_job_stands_for_a_prediction_in_another():
    assert across_jobs(PREDICTED, FAILED) == [FAILED.on(READ, RAN)]


def test_a_warning_in_one_job_does_not_stand_for_an_error_in_another():
    warning = replace(FAILED, severity="warning")
    assert across_jobs(PREDICTED, warning) == [PREDICTED, warning]
