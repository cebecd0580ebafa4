"""Telling the project's unshipped code from the helpers of its tests."""

from types import SimpleNamespace

import pytest

from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.testenv.unshipped import find_unshipped

LAZY = "def run():\n    import {}\n"


def verdict(tmp_path, layout, file, source="", shipped="", **settings):
    root = tmp_path / "root"
    site = tmp_path / "site"
    files = {root / layout / "demo/__init__.py": "", root / file: source, site / "demo/__init__.py": shipped}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    settings.setdefault("tests", (root / "tests",))
    found = find_unshipped(Project(Settings(root=root, **settings), reader=None, host=None), {"demo"}, site)
    if found.hidden:
        return "hidden"
    if found.doubtful.keys() - {"src"}:
        return "doubtful"
    return "helper"


@pytest.mark.parametrize(
    ("layout", "file", "expected"),
    [
        ("src", "src/other/__init__.py", "hidden"),
        ("src", "src/other.py", "hidden"),
        ("src", "src/namespace/other.py", "hidden"),
        ("src", "src/testing_helpers.py", "helper"),
        ("src", "src/tools/__init__.py", "doubtful"),
        ("src", "other.py", "helper"),
        (".", "_demo.cpython-311-x86_64-linux-gnu.so", "hidden"),
        (".", "demo_cli/__init__.py", "hidden"),
        (".", "demo_testing/__init__.py", "helper"),
        (".", "other/__init__.py", "doubtful"),
        (".", "scripts/release.py", "helper"),
        (".", "integration/test_it.py", "helper"),
        (".", "tests/other.py", "helper"),
        (".", "conftest.py", "helper"),
    ],
)
def test_a_module_is_judged_by_where_it_is(tmp_path, layout, file, expected):
    assert verdict(tmp_path, layout, file) == expected


@pytest.mark.parametrize(
    ("shipped", "expected"),
    [
        (LAZY.format("helpers"), "hidden"),
        (LAZY.format("os, helpers.text"), "hidden"),
        ("from . import helpers", "helper"),
        ("'import helpers'", "helper"),
        ("try:\n    import helpers\nexcept ImportError:\n    pass", "helper"),
        ("if TYPE_CHECKING:\n    import helpers", "helper"),
    ],
)
def test_what_the_wheel_imports_is_no_helper(tmp_path, shipped, expected):
    assert verdict(tmp_path, "src", "helpers.py", shipped=shipped) == expected


def test_a_module_that_uses_pytest_is_a_helper(tmp_path):
    assert verdict(tmp_path, "src", "src/other.py", source="import pytest") == "helper"


def test_a_skipped_module_is_a_helper(tmp_path):
    rule = SimpleNamespace(module="other", reason="only for the tests")
    assert verdict(tmp_path, "src", "src/other.py", skip=(rule,)) == "helper"
