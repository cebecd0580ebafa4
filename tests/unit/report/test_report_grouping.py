from functools import partial
from xml.etree import ElementTree

import pytest

from wheelproof.model.findings import Finding
from wheelproof.model.report import Change, PytestResult, Report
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
