"""The output formats, and merging the reports of several jobs."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from kit import wheel
from markdown_it import MarkdownIt

from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, Ignored, PytestResult, Report, SkippedModule, Step
from wheelproof.report.document import read_report, render_json
from wheelproof.report.github import render_annotations
from wheelproof.report.junit import render_junit
from wheelproof.report.markdown import render_markdown
from wheelproof.report.terminal import render_terminal
from wheelproof.report.text import render_text
from wheelproof.system.interpreters import detect_host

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
    report = read_report(Path(__file__).parents[1] / "stored/report-1.json")
    assert (report.status, report.findings[0].code, report.changes[0].new) == ("failed", "module-missing", "1.0")


def test_verifying_a_foreign_target_does_not_stand_in_for_testing_it(project):
    here = str(detect_host().platform.at_floor)
    project.settings(f'platforms = ["{here}", "windows", "macos"]')
    project("run", project.put(wheel("app")), "--json", "r.json").clean()
    project("report", "r.json").stopped(3, "no report")
