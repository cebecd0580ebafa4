"""How a workspace's tests are shared out among its members."""

import pytest

from wheelproof.project.settings import load_settings
from wheelproof.project.workspace import find_workspace
from wheelproof.testenv.suites import member_suites

ROOT = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/old"]\n'


def package(name, backend="own"):
    return f'[build-system]\nrequires = []\nbuild-backend = "{backend}"\n[project]\nname = "{name}"\nversion = "1"\n'


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def root(tmp_path):
    write(tmp_path, {"pyproject.toml": ROOT, ".git/HEAD": ""})
    for name in ("a", "b", "old"):
        write(tmp_path / "libs" / name, {"pyproject.toml": package(name), "tests/test_it.py": ""})
    return tmp_path


def suites(root, **options):
    settings = load_settings(root, {"tests": [root / "libs/a/tests", root / "libs/b/tests"], **options})
    return member_suites(find_workspace(root), settings)


def test_members_run_apart_unless_the_roots_testpaths_covers_them(root):
    assert [suite.root for suite in suites(root)] == [root / "libs/a", root / "libs/b"]
    write(root, {"pytest.ini": "[pytest]\ntestpaths = libs\n"})
    assert [suite.root for suite in suites(root)] == [root]


def test_a_named_test_goes_only_to_its_own_member(root):
    named = [f"{root / 'libs' / name / 'tests/test_it.py'}::test_one" for name in "ab"]
    assert [suite.pytest_args for suite in suites(root, pytest_args=named)] == [(named[0],), (named[1],)]
    assert [suite.root for suite in suites(root, pytest_args=named[1:])] == [root / "libs/b"]
