"""The tests' tools, in groups, extras and the tables of uv, Poetry and PDM."""

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.origins import FolderOrigin, GitOrigin
from wheelproof.project.settings import Settings
from wheelproof.project.suite import require_suite, suite_requirements

POETRY = "[tool.poetry.group.test.dependencies]\n"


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


def table_tools(root, text, groups=None):
    (root / "pyproject.toml").write_text(text)
    *found, _ = suite_requirements(Settings(root=root, tests=(root / "tests",), test_groups=groups))
    return found


@pytest.mark.parametrize(
    ("text", "groups", "expected"),
    [
        (POETRY + "oak = {version = '1.2', extras = ['tall']}", None, ["oak[tall]==1.2"]),
        (POETRY + "oak = '*'\n[tool.poetry.group.ci]\ninclude-groups = ['test']", ("CI",), ["oak"]),
        ("[tool.poetry.dev-dependencies]\npytest-oak = '*'", None, ["pytest-oak"]),
        ("[tool.uv]\ndev-dependencies = ['oak']\n[dependency-groups]\ndev = ['elm']", ("dev",), ["elm", "oak"]),
        ("[tool.uv]\ndev-dependencies = ['oak']", None, []),
        ("[tool.pdm.dev-dependencies]\ntest = ['oak>=1']\nlint = ['elm']", None, ["oak>=1"]),
        ("[tool]\npoetry = []", None, []),
    ],
)
def test_a_tools_group_is_read(tmp_path, text, groups, expected):
    assert list(map(str, table_tools(tmp_path, text, groups))) == expected


@pytest.mark.parametrize(
    "text",
    [
        POETRY + "oak = {path = 'oak', develop = true}",
        "[tool.pdm.dev-dependencies]\ntest = ['-e file:///${PROJECT_ROOT}/oak#egg=oak']",
        "[tool.pdm.dev-dependencies]\ntest = ['file:///${PROJECT_ROOT}/oak#egg=oak']",
        "[tool.pdm.dev-dependencies]\ntest = ['-e oak @ file:///${PROJECT_ROOT}/oak']",
    ],
)
def test_a_folder_is_not_looked_for_on_the_index(tmp_path, text):
    [oak] = table_tools(tmp_path, text)
    assert isinstance(oak.origin, FolderOrigin)
    assert (oak.name, tmp_path / oak.origin.path) == ("oak", tmp_path / "oak")


def test_a_repository_keeps_its_revision(tmp_path):
    [oak] = table_tools(tmp_path, POETRY + "oak = {git = 'https://git.example/oak', tag = 'v1'}")
    assert isinstance(oak.origin, GitOrigin)
    assert oak.origin.revision == "v1"


def test_a_mistake_is_named(tmp_path):
    with pytest.raises(UsageError, match="did you mean test"):
        table_tools(tmp_path, POETRY + "oak = '*'", ("tset",))
    with pytest.raises(UsageError, match=r"tool\.poetry\.group\.test\.dependencies\.oak must be"):
        table_tools(tmp_path, POETRY + "oak = 3")
