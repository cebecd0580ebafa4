"""What `init` finds in a project, and what it makes of that."""

import subprocess
import textwrap
import tomllib
from datetime import date

import pytest
from kit.programs import require_git

from wheelproof.commands.init import init
from wheelproof.model.targets import Python
from wheelproof.project.identity import metadata_of
from wheelproof.project.settings import load_settings
from wheelproof.project.suite import find_tests
from wheelproof.scaffold.adoption import allowed_pythons, newest_released
from wheelproof.scaffold.carrying import carried_settings
from wheelproof.scaffold.repository import repository_of
from wheelproof.scaffold.suite_tools import SuiteTools, find_tools
from wheelproof.scaffold.survey import native_build
from wheelproof.system.process import Runner

PACKAGE = '[build-system]\nrequires = []\n[project]\nname = "demo"\nversion = "1"\n'


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
        return tmp_path

    return write


@pytest.fixture
def runner():
    runner = Runner()
    yield runner
    runner.close()


def git(folder, *words):
    require_git()
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@a.example", *words], cwd=folder, check=True)


def initialised(root):
    """Run `init`, and return the settings that it wrote, once they have loaded."""
    assert init(load_settings(root, {"python": ["3.12"]})).status == "passed"
    load_settings(root, {})
    return tomllib.loads((root / "pyproject.toml").read_text())["tool"]["wheelproof"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[tool.poetry]\nname = "demo"\n[tool.poetry.dependencies]\npython = "^3.10"'},
        {"setup.cfg": "[metadata]\nname = demo\n[options]\npython_requires = >=3.10"},
        {"setup.py": "import setuptools\nsetuptools.setup(name='demo', version=read(), python_requires='>=3.10')"},
    ],
)
def test_metadata_is_read_from_any_tools_table(write, files):
    metadata = metadata_of(write(files))
    assert metadata.name == "demo"
    assert Python(10).satisfies(metadata.requires_python)
    assert not Python(9).satisfies(metadata.requires_python)


@pytest.mark.parametrize(
    ("files", "builder"),
    [
        ({"pyproject.toml": '[build-system]\nbuild-backend = "maturin"'}, "maturin"),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "maturin"\n[tool.cibuildwheel]'}, "cibuildwheel"),
        ({"setup.py": "setup(ext_modules=cythonize('a.pyx'))"}, "cibuildwheel"),
        ({"setup.py": "setup(ext_modules=[])"}, None),
        ({"setup.py": "print 'old'"}, None),
    ],
)
def test_native_builds(write, files, builder):
    assert getattr(native_build(write(files)), "builder", None) == builder


def test_the_newest_python_follows_the_calendar():
    assert newest_released(date(2024, 9, 1)) == 12
    assert newest_released(date(2024, 11, 1)) == 13
    assert newest_released(date(2031, 1, 1)) == 19


@pytest.mark.parametrize(
    ("stated", "classified", "expected"),
    [
        (">=3.60", [], ["3.60"]),
        (">=3.60", [61], ["3.60", "3.61"]),
        (">=3.9,<=3.10.4", [], ["3.9", "3.10.4"]),
        ("", [6, 9], ["3.9"]),
    ],
)
def test_allowed_pythons(stated, classified, expected):
    assert list(map(str, allowed_pythons(stated, classified, Python(11, 2), lambda python: False))) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tests/unit/test_a.py": ""}, ["tests"]),
        ({"tests/data.py": ""}, []),
        ({"test_a.py": "", "a.py": ""}, ["test_a.py"]),
        ({"pytest.ini": "[pytest]\ntestpaths = qa gone\npython_files = check_*.py", "qa/check_a.py": ""}, ["qa"]),
        ({"pytest.ini": "[pytest]\ntestpaths = demo", "demo/__init__.py": "", "demo/test_a.py": ""}, []),
        ({"manage.py": "", "tests/test_a.py": ""}, []),
    ],
)
def test_where_the_tests_are(write, files, expected):
    root = write(files)
    assert find_tests(root, root / "wheel_test", is_installed=True) == [root / name for name in expected]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("pyproject.toml", '[dependency-groups]\ndev = ["pytest"]\ntests = ["oak"]', {"groups": ("tests",)}),
        ("pyproject.toml", '[dependency-groups]\nall = ["pytest", "oak"]\nci = ["pytest"]', {"groups": ("ci",)}),
        ("pyproject.toml", '[project.optional-dependencies]\ndev = ["pytest-cov"]', {"extras": ("dev",)}),
        ("pyproject.toml", '[project.optional-dependencies]\ny = ["PyYAML"]\nz = ["oak"]', {"extras": ("y",)}),
        ("pyproject.toml", '[tool.poetry.group.test.dependencies]\noak = "1.2"', {"groups": ("test",)}),
        ("pyproject.toml", '[tool.uv]\ndev-dependencies = ["pytest"]', {"groups": ("dev",)}),
        ("pyproject.toml", '[tool.pdm.dev-dependencies]\nCI = ["pytest"]', {"groups": ("ci",)}),
        ("pyproject.toml", '[tool.hatch.envs.hatch-test]\ndependencies = ["oak"]', {"copied": ("oak",)}),
        ("tox.ini", "[testenv]\ndeps =\n pytest>7\n py38: oak", {"copied": ("pytest>7",), "left_out": ("py38: oak",)}),
        ("tox.ini", "[testenv]\rdeps =\r pytest>7\r", {"copied": ("pytest>7",)}),
        ("requirements-test.txt", "-e .\noak  # why", {"copied": ("-e .", "oak")}),
        ("requirements/dev.txt", "pytest==8.0 \\\n  --hash=sha256:00", {"copied": ("pytest",)}),
        ("pyproject.toml", "dependency-groups = 3\n[tool]\npoetry = []", {}),
    ],
)
def test_where_the_tests_tools_are(write, name, text, expected):
    tools = find_tools(write({name: text}), imported={"yaml"})
    assert tools == SuiteTools(tools.origin, file=tools.file, **expected)


def test_the_default_branch_is_not_the_feature_branch(tmp_path, runner):
    git(tmp_path, "init", "-b", "master")
    git(tmp_path, "commit", "--allow-empty", "-m1")
    git(tmp_path, "switch", "-c", "feature")
    assert repository_of(tmp_path, runner).default_branch == "master"
    git(tmp_path, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/2")
    assert repository_of(tmp_path, runner).default_branch == "release/2"


def test_a_repository_that_ignores_the_project_is_not_its_own(write, runner):
    root = write({".gitignore": "scratch\n", "scratch/demo/setup.py": ""})
    git(root, "init")
    assert repository_of(root / "scratch/demo", runner).root == root / "scratch/demo"


def test_workflows_go_to_the_repositorys_root(write):
    root = write({"libs/demo/pyproject.toml": PACKAGE, "libs/demo/tests/test_a.py": ""})
    git(root, "init", "-b", "trunk")
    assert initialised(root / "libs/demo")["tests"] == ["tests"]
    assert any("trunk" in path.read_text() for path in root.glob(".github/workflows/*"))
    assert not (root / "libs/demo/.github").exists()
    assert not (root / "libs/demo/wheel_test/test_smoke.py").exists()


def test_an_application_gets_a_main_lock_and_one_for_its_tests(write):
    root = write({"requirements.txt": "oak", "app.py": "", "tests/test_a.py": ""})
    assert initialised(root)["locks"] == {
        "main": {"inputs": ["requirements.txt"]},
        "test": {"inputs": ["requirements/test.in"], "constrained-by": ["main"]},
    }
    assert [path.name for path in root.glob("requirements/*")] == ["test.in"]


def test_poetrys_group_is_named_and_not_copied(write):
    root = write({"pyproject.toml": PACKAGE + '[tool.poetry.group.test.dependencies]\noak = "1"', "test_a.py": ""})
    assert initialised(root)["test-groups"] == ["test"]
    assert "oak" not in (root / "requirements/wheel.in").read_text()


@pytest.mark.parametrize(("table", "is_copied"), [("dependency-groups", False), ("tool.pdm.dev-dependencies", True)])
def test_an_applications_test_lock_gets_a_copy_of_a_group_that_it_cannot_name(write, table, is_copied):
    root = write({"pyproject.toml": f'[{table}]\ntest = ["oak"]', "requirements.txt": "elm", "test_a.py": ""})
    assert ("groups" in initialised(root)["locks"]["test"]) != is_copied
    assert ("oak" in (root / "requirements/test.in").read_text()) == is_copied


def test_an_application_with_another_tools_lock_gets_no_second_one(write):
    root = write({"pyproject.toml": "[tool.poetry]\npackage-mode = false\n", "poetry.lock": ""})
    assert "locks" not in initialised(root)
    assert not (root / "requirements").exists()


def test_poetrys_sources_are_carried_over(write):
    text = """
        [tool.poetry]
        source = [
            { name = "a", url = "https://a.example/simple" },
            { name = "b", url = "https://b.example/simple", priority = "supplemental" },
            { name = "c", url = "https://c.example/simple", priority = "explicit" },
        ]
    """
    carried = carried_settings(write({"pyproject.toml": text}))
    expected = {"index-url": "https://a.example/simple", "extra-index-url": ["https://b.example/simple"]}
    assert carried.settings == expected
    assert carried.left_behind == []


def test_a_workspace_takes_its_members_pythons_and_native_code(write):
    root = write(
        {
            "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n',
            "libs/demo/pyproject.toml": f'{PACKAGE}requires-python = ">=3.12"\n[tool.cibuildwheel]\n',
        }
    )
    notes = "\n".join(init(load_settings(root, {"python": ["3.12"]})).notes)
    assert "found a workspace" in notes
    assert "needs Python >=3.12" in notes
    assert "found native code" in notes
