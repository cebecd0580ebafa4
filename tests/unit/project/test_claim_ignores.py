"""When an ignore entry for a finding of `prove` is called unused."""

import pytest

from wheelproof.formats.requirements import Reader
from wheelproof.model.catalogue import Rule
from wheelproof.model.report import Claim, Step
from wheelproof.project.ignores import unused_ignores
from wheelproof.project.project import Project
from wheelproof.project.settings import load_settings
from wheelproof.system.interpreters import detect_host

LOWEST = Claim("lowest", "dependencies", "ran", "passed")
LINUX = Claim("platform", "linux", "ran", "passed")
STEPS = [Step("verify", "passed"), Step("import", "passed")]


def unused(folder, code, stages, claims=(), findings=()):
    (folder / "pyproject.toml").write_text(f'[tool.wheelproof]\nignore = [{{code = "{code}", reason = "known"}}]\n')
    project = Project(load_settings(folder, {}), Reader(folder), detect_host())
    return [finding.code for finding in unused_ignores(project, stages, STEPS, findings, claims)]


def test_a_claim_that_ran_everywhere_shows_that_an_entry_is_unused(tmp_path):
    assert unused(tmp_path, "lower-bound", ["release"], [LOWEST, LINUX]) == ["unused-ignore"]


def test_an_entry_that_matched_is_in_use(tmp_path):
    found = Rule.LOWER_BOUND.at(None, "oak 1 fails")
    assert not unused(tmp_path, "lower-bound", ["release"], [LOWEST, LINUX], [found])


@pytest.mark.parametrize(
    "doubt",
    [
        Claim("platform", "windows", "read", "passed"),
        Claim("lowest", "[fast]", "unchecked", "skipped"),
        Claim("python", "3.9", "ran", "failed"),
        Claim("extra", "fast", "unchecked", "incomplete"),
    ],
)
def test_a_partial_proof_says_nothing_of_an_entry(tmp_path, doubt):
    assert not unused(tmp_path, "lower-bound", ["release"], [LOWEST, LINUX, doubt])


@pytest.mark.parametrize("code", [rule.code for rule in Rule if rule.stage == "release"])
def test_run_leaves_the_entries_for_prove_alone(tmp_path, code):
    assert not unused(tmp_path, code, ["lock", "wheel"])


@pytest.mark.parametrize("code", ["yanked", "import-failed"])
def test_prove_leaves_the_entries_for_run_alone(tmp_path, code):
    assert not unused(tmp_path, code, ["release"], [LOWEST, LINUX])
