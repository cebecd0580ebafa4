"""What `init` makes of a uv workspace."""

import tomllib

import pytest

from wheelproof.commands.init import init
from wheelproof.pipeline.session import opened
from wheelproof.project.settings import load_settings
from wheelproof.project.suite import member_requirements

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


def initialised(folder):
    """The settings that `init` writes, and its notes."""
    report = init(load_settings(folder, {"python": ["3.12"]}))
    return tomllib.loads((folder / "pyproject.toml").read_text())["tool"]["wheelproof"], "\n".join(report.notes)


@pytest.mark.parametrize("testpaths", [[], ["libs"], ["libs/*/tests"]])
def test_the_tests_are_the_members_and_not_an_excluded_projects(root, testpaths):
    write(root, {"pyproject.toml": f"{ROOT}[tool.pytest.ini_options]\ntestpaths = {testpaths}\n"})
    settings, notes = initialised(root)
    assert settings["tests"] == ["libs/a/tests", "libs/b/tests"]
    assert "left out libs/old" in notes


def test_a_second_init_names_the_tests_of_a_new_member(root):
    initialised(root)
    write(root / "libs/c", {"pyproject.toml": package("c"), "tests/test_it.py": ""})
    _, notes = initialised(root)
    assert "add libs/c/tests to `tests`" in notes


def test_only_tools_that_a_run_would_miss_are_copied(root):
    unusual = '[dependency-groups]\nbase = ["oak"]\nchecks = ["pytest-elm", {include-group = "base"}]\n'
    write(root, {"libs/a/pyproject.toml": package("a") + unusual})
    write(root, {"libs/b/pyproject.toml": package("b") + '[dependency-groups]\ntest = ["pytest-ash"]\n'})
    initialised(root)
    lines = (root / "requirements/wheel.in").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == ["pytest-elm", "oak"]


def test_a_run_finds_a_members_group_in_uvs_table(root):
    write(root, {"libs/a/pyproject.toml": package("a") + '[tool.uv]\ndev-dependencies = ["pytest-elm"]\n'})
    initialised(root)
    assert "pytest-elm" not in (root / "requirements/wheel.in").read_text()
    with opened("run", load_settings(root, {})) as session:
        assert [tool.name for tool in member_requirements(session.project, wheels=())] == ["pytest-elm"]


def test_a_member_takes_the_roots_tools_and_uv_settings(root):
    shared = '[tool.uv]\nfind-links = ["vendor"]\n[dependency-groups]\ndev = ["pytest-elm"]\n'
    write(root, {"pyproject.toml": ROOT + shared, "vendor/README": ""})
    settings, notes = initialised(root / "libs/a")
    assert settings["find-links"] == ["../../vendor"]
    assert "pytest-elm" in (root / "libs/a/requirements/wheel.in").read_text()
    assert "a member of the workspace" in notes


def test_each_native_member_gets_its_own_builder(root):
    write(root, {"libs/a/pyproject.toml": package("a", "maturin"), "libs/c/pyproject.toml": package("c", "mesonpy")})
    initialised(root)
    release = (root / ".github/workflows/wheelproof-release.yml").read_text()
    assert (
        'working-directory: "libs/a"\n          args: "--release --find-interpreter --out ../../wheelhouse"' in release
    )
    assert 'package-dir: "libs/c"\n          output-dir: "wheelhouse"' in release
    assert 'PACKAGE: "libs/b"\n        run: pipx run build --outdir' in release
    assert release.count("build --sdist") == 2


def test_the_roots_cibuildwheel_table_makes_no_member_native(root):
    write(root, {"pyproject.toml": ROOT + "[tool.cibuildwheel]\n"})
    initialised(root)
    assert "cibuildwheel" not in (root / ".github/workflows/wheelproof-release.yml").read_text()
