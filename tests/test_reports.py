"""The output formats, and merging the reports of several jobs."""

import json
import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from kit import entry, wheel
from markdown_it import MarkdownIt

from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, Ignored, PytestResult, Report, SkippedModule, Step
from wheelproof.report.document import read_report, render_json
from wheelproof.report.github import render_annotations
from wheelproof.report.junit import render_junit
from wheelproof.report.markdown import render_markdown
from wheelproof.report.terminal import render_terminal
from wheelproof.report.text import render_text
from wheelproof.system.host import detect_host

ROUGH = "a `b` | <img src=x> [c](d) [red]\x1b[2J\x00\u202e\n::error::e\r::stop-commands::f ##[error]g %0A"
FINDING = Finding("yanked", "error", ROUGH, ROUGH, ROUGH, None, ("3.12 win_amd64",), ROUGH, 3)
REPORT = Report(
    "run",
    (FINDING,),
    (Ignored(FINDING, ROUGH),),
    (Step("verify", "incomplete", ROUGH, 0.5, ROUGH, ("3.12 win_amd64",)),),
    (Change(ROUGH, "1", None, ROUGH),),
    (SkippedModule(ROUGH, ROUGH),),
    (PytestResult(ROUGH, "failed", 0.1, ROUGH),),
    notes=(ROUGH,),
)


@pytest.mark.parametrize(
    "render", [render_text, render_markdown, render_json, render_junit, lambda r: render_terminal(r, 80)]
)
def test_foreign_text_is_never_a_command(render):
    text = re.sub(r"\x1b\[[\d;]*m", "", render(REPORT))
    assert not re.search(r"(?m)[\x00\x1b\r\u202e]|##\[|^\s*::", text)


def test_foreign_text_is_never_markup():
    html = MarkdownIt("commonmark").enable("table").render(render_markdown(REPORT))
    assert not re.search("<(img|a) ", html) and html.count("<td>") == 6
    assert "<img src=x>" in ElementTree.fromstring(render_junit(REPORT)).find(".//failure").text
    assert "[red]" in render_terminal(REPORT, 200)
    assert [line.count("::") > 0 and line.split()[0] for line in render_annotations(REPORT).splitlines()] == [
        "::error"
    ] * 2


def test_json_reads_back_whole(tmp_path):
    (tmp_path / "a.json").write_text(render_json(REPORT))
    assert read_report(tmp_path / "a.json") == REPORT


def test_a_stored_report_of_schema_1_opens():
    report = read_report(Path(__file__).parent / "stored/report-1.json")
    assert (report.status, report.findings[0].code, report.changes[0].new) == ("failed", "module-missing", "1.0")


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


def test_verifying_a_foreign_target_does_not_stand_in_for_testing_it(project):
    here = str(detect_host().platform.at_floor)
    project.settings(f'platforms = ["{here}", "windows", "macos"]')
    project("run", project.put(wheel("app")), "--json", "r.json").clean()
    project("report", "r.json").stopped(3, "no report")
