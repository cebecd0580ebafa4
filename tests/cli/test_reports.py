"""The output formats, and merging the reports of several jobs."""

import json
import os
import sys

import pytest
from kit import entry, wheel


@pytest.fixture
def yanked(index, project):
    project.write("pins.txt", entry(index.publish(wheel("oak", yanked="100% broken"))))


def test_text_and_quiet_text(project, yanked):
    lines = project.plain("verify", "pins.txt", "--python", "3.12", "--platform", "windows").out.splitlines()
    assert lines[:2] == ["pins.txt:1: error[yanked] oak 1.0 was yanked: 100% broken", "  targets: 3.12 win_amd64"]
    assert lines[-1] == "failed: 1 error, 0 warnings"
    assert len(project.plain("verify", "pins.txt", "-q").out.splitlines()) == 3


def test_github_actions_is_noticed(project, yanked):
    summary = project.write("summary.md", "earlier\n")
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    assert (
        "::error file=pins.txt,line=1,title=yanked::oak 1.0 was yanked: 100%25"
        in project.plain("verify", "pins.txt").out
    )
    assert summary.read_text().startswith("earlier\n## wheelproof failed")
    project("verify", "pins.txt").only("yanked")  # still one JSON document


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_grid_unless_colour_is_off(project, yanked, no_color):
    program = "import pty, sys; pty.spawn([sys.executable, '-m', 'wheelproof', 'verify', 'pins.txt'])"
    project.env |= {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": no_color}
    screen = project.call(sys.executable, "-c", program).out
    assert ("\x1b[" in screen, "FAIL" in screen, "pins.txt:1: error" in screen) == (
        not no_color,
        not no_color,
        bool(no_color),
    )


def test_jobs_merge_into_one_verdict_that_misses_no_target(index, project):
    project.settings('python = ["3.9", "3.12"]\nplatforms = ["linux", "windows"]')
    project.write("pins.txt", entry(index.publish(wheel("oak", python=">=3.10"))))
    jobs = json.loads(project.plain("matrix").out)["include"]
    for number, job in enumerate(jobs):
        project(
            "verify",
            "pins.txt",
            "--python",
            job["python"],
            "--platform",
            job["platform"],
            "--json",
            f"out/{number}/r.json",
        )
    assert len(project("report", "out").only("python-excluded")["targets"]) == 2
    outcome = project("report", "out/2/r.json", "out/3/r.json")
    outcome.stopped(3, "no report")
    assert outcome.report["steps"][-1]["targets"] == ["3.9 manylinux_2_28_x86_64", "3.9 win_amd64"]
    project("report", "out/2/r.json", "out/3/r.json", "--python", "3.12").clean()
    project("report", "pins.txt").stopped(2, "not a wheelproof report")
