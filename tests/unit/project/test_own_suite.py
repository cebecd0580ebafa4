"""The project's own suite, run against the installed wheel."""

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.project.settings import Settings
from wheelproof.project.suite import require_suite, suite_requirements


def tools(root, groups="", extras=(), **settings):
    (root / "pyproject.toml").write_text(f"[dependency-groups]\n{groups}")
    package = LocalPackage(name="app", version=None, requires=(), extras=frozenset(extras))
    found = suite_requirements(Settings(root=root, tests=(root / "tests",), **settings), [package])
    return [requirement.bare for requirement in found]


@pytest.mark.parametrize(
    ("groups", "extras", "settings", "expected"),
    [
        ("Tests = ['oak']\ndev = ['pytest', 'elm']", ["test"], {}, ["oak"]),
        ("dev = ['pytest', 'elm']", ["testing"], {}, ["app[testing]"]),
        ("dev = ['pytest-cov', 'elm']", [], {}, ["pytest-cov", "elm"]),
        ("dev = ['elm']", ["dev"], {}, []),
        ("test = ['oak']", [], {"test_groups": ()}, []),
        (
            "test = ['oak']\nci = ['elm']",
            ["all"],
            {"test_groups": ("ci",), "test_extras": ("All",)},
            ["elm", "app[all]"],
        ),
        ("test = ['-e .[fast]']", ["fast"], {}, ["app[fast]"]),
    ],
)
def test_the_tools_are_those_stated_or_else_the_usual(tmp_path, groups, extras, settings, expected):
    assert tools(tmp_path, groups, extras, **settings) == [*expected, "pytest"]


def test_a_wrong_group_extra_or_path_is_named(tmp_path):
    with pytest.raises(UsageError, match="did you mean test"):
        tools(tmp_path, "test = []", test_groups=("tset",))
    with pytest.raises(UsageError, match="no extra tset"):
        tools(tmp_path, test_extras=("tset",))
    with pytest.raises(UsageError, match="absent do not exist"):
        require_suite(Settings(root=tmp_path, tests=(tmp_path / "absent",)))
