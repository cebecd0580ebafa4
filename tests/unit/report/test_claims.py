"""Claims in each format, in merged reports, and while they are being checked."""

import logging
from xml.etree import ElementTree

import pytest
from rich.text import Text

from wheelproof.commands.report import merge_reports
from wheelproof.model.report import Claim, Report, SkippedModule, Step
from wheelproof.project.settings import load_settings
from wheelproof.report.activity import Activity, under_way
from wheelproof.report.document import read_report, render_json
from wheelproof.report.github import render_annotations
from wheelproof.report.junit import render_junit
from wheelproof.report.markdown import render_markdown
from wheelproof.report.terminal import render_terminal
from wheelproof.report.text import render_text
from wheelproof.report.tidying import tidied


def claim(kind="python", subject="3.9", how="ran", status="passed", reason=None, package="demo"):
    return Claim(kind, subject, how, status, reason, package)


def proof(*claims, **fields):
    return Report("prove", claims=claims, **fields)


def on_terminal(report):
    return Text.from_ansi(render_terminal(report, 80)).plain


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


MIXED = proof(
    claim(reason="4 modules"),
    claim(subject="3.10", how="read"),
    claim(subject="3.11", how="read"),
    claim("lowest", "dependencies", status="failed", reason="lower-bound"),
    claim("extra", "fast", "unchecked", "incomplete", "the index is down"),
    claim("contents", "files", "unchecked", "incomplete", "the index is down"),
    steps=(Step("inspect", "passed", subject="demo.whl"),),
)


OUTAGE = "demo (extra fast; contents files): the index is down"


for_people = pytest.mark.parametrize("render", [render_text, on_terminal])


@for_people
def test_like_subjects_share_a_row(render):
    assert list(filter(None, words(render(MIXED)))) == [
        "demo",
        "claim subject how detail",
        "ok python 3.9 ran 4 modules",
        "ok python 3.10, 3.11 read",
        "FAIL lowest dependencies ran lower-bound",
        "? extra fast unchecked could not be checked",
        "? contents files unchecked could not be checked",
        f"incomplete: {OUTAGE}",
        "failed: 0 errors, 0 warnings; 2 claims only read, 2 could not be checked",
    ]


@for_people
def test_long_and_hostile_cells_stay_within_80_columns(render):
    wheels = [claim("upload", f"demo-{n}{'x' * 70}.whl", "read", reason="a\x1b[2J\nb " * 20) for n in range(40)]
    text = render(proof(*wheels))
    assert max(map(len, text.splitlines())) <= 80
    assert "and 39" in text
    assert "\x1b" not in text


@for_people
def test_each_project_has_its_own_table(render):
    lines = words(render(proof(claim(), claim(package="other"))))
    assert lines.index("demo") < lines.index("other")
    assert lines.count("ok python 3.9 ran") == 2
    assert lines[-1] == "passed: 0 errors, 0 warnings"


@for_people
def test_many_skipped_modules_take_one_line(render):
    skipped = tuple(SkippedModule(f"demo.m{n}", f"it needs p{n}") for n in range(30))
    text = render(proof(claim(), skipped=skipped))
    assert "demo.m0, demo.m1 and 28 more" in text
    assert "it needs" not in text


@for_people
@pytest.mark.parametrize("count", [1, 30])
def test_a_main_module_is_left_to_its_script(render, count):
    names = ["demo.__main__", *(f"demo.m{n}" for n in range(count))]
    text = render(proof(claim(), skipped=tuple(SkippedModule(name, f"reason {n}") for n, name in enumerate(names))))
    assert "demo.m0" in text
    assert "main" not in text


def test_quiet_and_annotations_give_an_outage_once():
    assert render_text(MIXED, quiet=True) == f"incomplete: {OUTAGE}\n"
    assert render_annotations(MIXED) == f"::error title=prove is incomplete::{OUTAGE}\n"


def test_markdown_has_the_table():
    lines = render_markdown(MIXED).splitlines()
    assert "| passed | `python` | `3.10, 3.11` | read |  |" in lines
    assert "| **failed** | `lowest` | `dependencies` | ran | `lower-bound` |" in lines
    assert f"- **Not checked**: `{OUTAGE}`" in lines


def test_junit_has_a_case_for_each_claim():
    root = ElementTree.fromstring(render_junit(MIXED))
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("7", "1", "2")
    assert root.find(".//testcase[@name='demo 3.10 (read)']").get("classname") == "wheelproof.claim.python"


def test_claims_are_redacted():
    report = tidied(proof(claim(subject="hunter2", reason="a hunter2")), lambda text: text.replace("hunter2", "***"))
    assert report.claims == (claim(subject="***", reason="a ***"),)


def test_claims_survive_json(tmp_path):
    path = tmp_path / "report.json"
    path.write_text(render_json(MIXED))
    assert read_report(path) == MIXED


def merged(folder, *reports):
    settings = '[project]\nname = "demo"\nversion = "1"\n[tool.wheelproof]\npython = ["3.11"]\nplatforms = ["linux"]\n'
    (folder / "pyproject.toml").write_text(settings)
    for number, report in enumerate(reports):
        (folder / f"{number}.json").write_text(render_json(report))
    return merge_reports(load_settings(folder, {}), [folder])


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (claim(), claim(how="read")),
        (claim(how="read"), claim(how="unchecked", status="skipped")),
        (claim(how="read", status="failed"), claim()),
        (claim(how="unchecked", status="incomplete"), claim()),
    ],
)
def test_merging_keeps_the_worst_outcome_and_the_best_evidence(tmp_path, winner, loser):
    for first, second in [(winner, loser), (loser, winner)]:
        report = merged(tmp_path, proof(first), proof(second))
        assert (report.claims, report.steps, report.status) == ((winner,), (), winner.status)


def test_a_merged_proof_can_be_merged_again(tmp_path):
    once = merged(tmp_path, proof(claim(subject="3.10")), proof(claim()))
    assert [each.subject for each in once.claims] == ["3.9", "3.10"]
    assert merged(tmp_path, once, once) == once


def test_a_proof_does_not_cover_the_targets_of_other_jobs(tmp_path):
    assert merged(tmp_path, proof(claim()), Report("run")).status == "incomplete"


def test_progress_names_what_is_still_under_way(caplog):
    caplog.set_level(logging.INFO, "wheelproof")
    with under_way("lowest"):
        with under_way("upload"):
            pass
        logging.getLogger("wheelproof").info("trying\noak 2")
    activity = Activity()
    shown = []
    for record in caplog.records:
        activity.follow(record)
        shown.append(str(activity))
    assert shown == ["0/1 lowest", "0/2 lowest, upload", "1/2 lowest", "1/2 lowest | trying oak 2", "trying oak 2"]
