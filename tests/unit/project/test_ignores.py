"""An ignore entry is unused only if the run could have met its finding."""

from dataclasses import replace

import pytest

from wheelproof.formats.requirements import Reader
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, IgnoreRule
from wheelproof.model.report import Claim, SkipCause, Step
from wheelproof.model.targets import Platform, Python
from wheelproof.project.ignores import unused_ignores
from wheelproof.project.project import Project
from wheelproof.project.settings import load_settings
from wheelproof.system.interpreters import detect_host

VERIFIED = Step("verify", "passed")
IMPORTED = Step("import", "passed")
LEFT = Step("install", "skipped", cause=SkipCause.FOREIGN_PLATFORM)
LINUX = Platform.parse("linux")
LOWEST = Claim("lowest", "dependencies", "ran", "passed")
ON_LINUX = Claim("platform", "linux", "ran", "passed")
STEPS = [Step("verify", "passed"), Step("import", "passed")]


def unused(folder, code, steps, findings=(), areas=("lock", "wheel"), **changes):
    settings = replace(load_settings(folder, {}), ignore=(IgnoreRule(code, "known"),), **changes)
    project = Project(settings, Reader(folder), detect_host())
    return [finding.code for finding in unused_ignores(project, areas, steps, findings)]


@pytest.mark.parametrize(
    ("code", "steps", "keywords"),
    [
        ("yanked", [VERIFIED, LEFT], {}),
        ("yanked", [VERIFIED], {"platforms": (LINUX,), "chosen_platforms": (LINUX,)}),
        ("vulnerable", [VERIFIED], {"audit": True}),
        ("import-failed", [IMPORTED], {}),
        ("test-failed", [IMPORTED, Step("pytest", "passed")], {}),
    ],
)
def test_an_entry_that_could_have_matched_is_reported(tmp_path, code, steps, keywords):
    assert unused(tmp_path, code, steps, **keywords) == ["unused-ignore"]


@pytest.mark.parametrize(
    ("code", "steps", "keywords"),
    [
        ("yanked", [VERIFIED], {"findings": [Finding("yanked", "error", "oak was yanked")]}),
        ("yanked", [VERIFIED], {"areas": ["wheel"]}),
        ("yanked", [VERIFIED], {"python": (Python(9),), "chosen_pythons": (Python(12),)}),
        ("yanked", [VERIFIED], {"platforms": (Platform.parse("windows"),), "chosen_platforms": (LINUX,)}),
        ("yanked", [VERIFIED, Step("lock", "incomplete")], {}),
        ("yanked", [Step("verify", "skipped")], {}),
        ("vulnerable", [VERIFIED], {}),
        ("import-failed", [IMPORTED, LEFT], {}),
        ("test-failed", [IMPORTED], {}),
    ],
)
def test_any_other_entry_is_left_alone(tmp_path, code, steps, keywords):
    assert unused(tmp_path, code, steps, **keywords) == []


def unused_after_proof(folder, code, areas, claims=(), findings=()):
    (folder / "pyproject.toml").write_text(f'[tool.wheelproof]\nignore = [{{code = "{code}", reason = "known"}}]\n')
    project = Project(load_settings(folder, {}), Reader(folder), detect_host())
    return [finding.code for finding in unused_ignores(project, areas, STEPS, findings, claims)]


def test_a_claim_that_ran_everywhere_shows_that_an_entry_is_unused(tmp_path):
    assert unused_after_proof(tmp_path, "lower-bound", ["release"], [LOWEST, ON_LINUX]) == ["unused-ignore"]


def test_an_entry_that_matched_is_in_use(tmp_path):
    found = Rule.LOWER_BOUND.at(None, "oak 1 fails")
    assert not unused_after_proof(tmp_path, "lower-bound", ["release"], [LOWEST, ON_LINUX], [found])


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
    assert not unused_after_proof(tmp_path, "lower-bound", ["release"], [LOWEST, ON_LINUX, doubt])


@pytest.mark.parametrize("code", [rule.code for rule in Rule if rule.area == "release"])
def test_run_leaves_the_entries_for_prove_alone(tmp_path, code):
    assert not unused_after_proof(tmp_path, code, ["lock", "wheel"])


@pytest.mark.parametrize("code", ["yanked", "import-failed"])
def test_prove_leaves_the_entries_for_run_alone(tmp_path, code):
    assert not unused_after_proof(tmp_path, code, ["release"], [LOWEST, ON_LINUX])
