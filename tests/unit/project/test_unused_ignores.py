"""An ignore entry is unused only if the run could have met its finding."""

from dataclasses import replace

import pytest

from wheelproof.formats.requirements import Reader
from wheelproof.model.findings import Finding, IgnoreRule
from wheelproof.model.report import SkipCause, Step
from wheelproof.model.targets import Platform, Python
from wheelproof.project.ignores import unused_ignores
from wheelproof.project.project import Project
from wheelproof.project.settings import load_settings
from wheelproof.system.interpreters import detect_host

VERIFIED = Step("verify", "passed")
IMPORTED = Step("import", "passed")
LEFT = Step("install", "skipped", cause=SkipCause.FOREIGN_PLATFORM)
LINUX = Platform.parse("linux")


def unused(folder, code, steps, findings=(), stages=("lock", "wheel"), **changes):
    settings = replace(load_settings(folder, {}), ignore=(IgnoreRule(code, "known"),), **changes)
    project = Project(settings, Reader(folder), detect_host())
    return [finding.code for finding in unused_ignores(project, stages, steps, findings)]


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
        ("yanked", [VERIFIED], {"stages": ["wheel"]}),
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
