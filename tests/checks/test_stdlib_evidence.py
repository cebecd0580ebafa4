"""How the script that writes the table of the standard library decides what is certain."""

import importlib

import pytest
from kit import ROOT

ALWAYS = "++++++++"
NEVER = "--------"
UNSEEN = "        "


@pytest.fixture
def decide(monkeypatch):
    """Take what interpreters showed and what typeshed declares, as marks for Linux, macOS and Windows."""
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script = importlib.import_module("generate_stdlib_evidence")

    def by_cell(groups):
        return {cell: mark for cell, mark in zip(script.CELLS, "".join(groups), strict=True) if mark != " "}

    def decided(seen, declared, **options):
        declaring = frozenset(cell for cell, mark in by_cell(declared).items() if mark == "+")
        marks = script.Evidence(by_cell(seen), declaring, **options).marks()
        return ["".join(marks[cell] for cell in script.CELLS if cell.platform == each) for each in script.PLATFORMS]

    return decided


def test_a_name_that_only_these_builds_lack_is_unsure(decide):
    assert decide([NEVER, UNSEEN, NEVER], [ALWAYS, NEVER, NEVER]) == ["????????", NEVER, NEVER]


def test_interpreters_decide_for_pythons_that_typeshed_has_dropped(decide):
    assert decide(["-+++++++", UNSEEN, "-+++++++"], [ALWAYS] * 3) == ["-+++++++"] * 3


def test_a_constant_from_the_headers_needs_typeshed_to_be_lacking(decide):
    linux, macos, windows = decide(["--++++++", UNSEEN, NEVER], [NEVER] * 3, is_configured=True)
    assert "-" not in linux + macos + windows


def test_typeshed_is_not_believed_on_macos_when_it_is_wrong_on_windows(decide):
    _, macos, _ = decide([ALWAYS, UNSEEN, ALWAYS], [ALWAYS, NEVER, NEVER])
    assert "-" not in macos


def test_a_python_with_no_interpreter_follows_the_one_before(decide):
    assert decide([NEVER, UNSEEN, "+++++++ "], [NEVER] * 3) == [NEVER, "????????", ALWAYS]
