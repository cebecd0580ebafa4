"""Merging reports where a target has no runner."""

import pytest

from wheelproof.model.report import Report, SkipCause, Step
from wheelproof.project.matrix import without_runner
from wheelproof.report.merging import JobReport, merge

LINUX = "3.12 manylinux_2_28_x86_64"
MAINFRAME = "3.12 manylinux_2_28_s390x"
WINDOWS = "3.12 win_amd64"


def merged(expected, left):
    steps = (
        Step("install", "passed", "", targets=(LINUX,)),
        Step("install", "skipped", "", targets=left, cause=SkipCause.FOREIGN_PLATFORM),
    )
    jobs = [JobReport("job.json", Report("run", steps=steps))]
    return merge(jobs, expected, str, strict=False, unrunnable=without_runner(expected))


def test_a_target_with_no_runner_is_complete_and_said_not_to_have_run():
    report = merged([LINUX, MAINFRAME], left=(MAINFRAME,))
    assert report.exit_code == 0
    assert MAINFRAME in report.notes[0]


@pytest.mark.parametrize("lost", [MAINFRAME, WINDOWS])
def test_a_target_whose_job_is_lost_stays_incomplete(lost):
    report = merged([LINUX, lost], left=(WINDOWS,))
    assert [step.targets for step in report.steps if step.status == "incomplete"] == [(lost,)]


@pytest.mark.parametrize(
    ("target", "verified", "exit_code"),
    [(MAINFRAME, "passed", 0), (MAINFRAME, "incomplete", 3), (WINDOWS, "passed", 3)],
)
def test_a_job_that_could_install_nothing_is_excused_only_for_that(target, verified, exit_code):
    steps = (
        Step("verify", verified, "", targets=(target,)),
        Step("install", "incomplete", "nothing was installed"),
        Step("install", "skipped", "", targets=(target,), cause=SkipCause.FOREIGN_PLATFORM),
    )
    jobs = [JobReport("job.json", Report("run", steps=steps))]
    assert merge(jobs, [], str, strict=False, unrunnable=without_runner([target])).exit_code == exit_code
