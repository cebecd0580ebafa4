"""What every output format must do with foreign text and with long lists."""

import re
from functools import partial
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, Ignored, PytestResult, Report, SkippedModule, Step
from wheelproof.report.document import read_report, render_json
from wheelproof.report.github import render_annotations
from wheelproof.report.junit import render_junit
from wheelproof.report.markdown import render_markdown
from wheelproof.report.terminal import render_terminal
from wheelproof.report.text import render_text

LOCKS = [f"lock{number}.txt" for number in range(10)]
GAINS = tuple(Change(f"{lock}-{n}", "1", "1", hashes_added=2, files=(lock,)) for lock in LOCKS for n in range(17))
NOTABLE = (
    Change("moved", "1", "2", files=(LOCKS[0],)),
    Change("swapped", "1", "1", hashes_added=1, hashes_removed=1, files=(LOCKS[0],)),
)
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


@pytest.mark.parametrize("render", [render_text, render_markdown, partial(render_terminal, width=120)])
def test_new_hashes_are_one_line_for_each_lock(render):
    text = render(Report("lock", changes=GAINS + NOTABLE))
    assert text.count("17 pins gained hashes") == len(LOCKS)
    assert text.index(LOCKS[0]) < text.index("moved") < text.index("swapped") < text.index(LOCKS[1])
    assert len(text.splitlines()) < 50


def test_a_diff_lists_every_change():
    assert render_text(Report("diff", changes=GAINS)).count("hashes +2") == len(GAINS)


def test_junit_cases_have_distinct_names():
    findings = tuple(Finding("yanked", "error", "gone", file=file) for file in ("a.txt", "b.txt", "b.txt"))
    tests = tuple(PytestResult("t.py::test", "passed", targets=(f"3.{minor} win32",)) for minor in (11, 12))
    root = ElementTree.fromstring(render_junit(Report("run", findings, tests=tests)))
    names = [case.get("name") for case in root.iter("testcase")]
    assert names == ["gone (a.txt)", "gone (b.txt)", "gone (b.txt) (2)", "test (3.11 win32)", "test (3.12 win32)"]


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
