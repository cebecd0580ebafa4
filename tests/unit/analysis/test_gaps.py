"""Comparing a wheel with its sources, its siblings and the release before."""

import contextlib

import pytest
from kit import wheel

from wheelproof.analysis.gaps import find_gaps
from wheelproof.analysis.references import ReferenceKind, from_earlier, from_sources, from_tree
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.contents import gap_findings
from wheelproof.dist.archive import open_archive
from wheelproof.dist.source_tree import open_source_tree
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.project.identity import is_source_of
from wheelproof.system.process import Runner

INIT = "demo/__init__.py"


@pytest.fixture
def opened(tmp_path):
    def open_wheel(files, needs=()):
        path = tmp_path / "demo-1.0-py3-none-any.whl"
        path.write_bytes(wheel("demo", needs=needs, files=files).content)
        return Wheel(open_archive(read_wheel(path)))

    return open_wheel


def sources(built, *paths):
    return from_sources(built, paths, ReferenceKind.SDIST, "the sdist")


def severities(built, *references):
    return {gap.path: gap.severity for gap in find_gaps(built, references)}


@pytest.mark.parametrize("root", ["", "src/", "bindings/python/"])
def test_a_left_out_subpackage_is_one_finding_in_any_layout(opened, root):
    built = opened({INIT: ""})
    paths = [root + path for path in (INIT, "demo/sub/__init__.py", "demo/sub/a.py")]
    gaps = find_gaps(built, [sources(built, *paths, f"build/lib/{INIT}", "build/lib/demo/old.py")])
    (finding,) = gap_findings(built, gaps)
    assert finding.severity == "warning"
    assert "demo/sub/" in finding.message


@pytest.mark.parametrize("name", ["tests/a.json", "a.pyx", "a.h", ".gitignore", "README.md", "Makefile", "a.dll"])
def test_what_need_not_ship(opened, name):
    built = opened({INIT: ""})
    assert severities(built, sources(built, INIT, f"demo/{name}")) == {}


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("load('forms/a.tpl')", "error"),
        ("Path(__file__).glob('forms/*.tpl')", "error"),
        ("PackageLoader('demo', 'forms')", "error"),
        ("# load('a.tpl')", "warning"),
        ("load('other/a.tpl')", "warning"),
        ("glob('*.tpl')", "warning"),
    ],
)
def test_a_file_that_the_code_names_is_an_error(opened, code, severity):
    built = opened({INIT: code})
    assert severities(built, sources(built, INIT, "demo/forms/a.tpl")) == {"demo/forms/": severity}


def test_the_whole_package_is_an_error_unless_a_companion_has_it(opened):
    built = opened({}, needs=["oak"])
    assert severities(built, sources(built, f"src/{INIT}")) == {"demo/": "error"}
    built = opened({}, needs=["demo-core"])
    assert severities(built, sources(built, f"src/{INIT}")) == {}


def test_a_metapackage_is_doubted_if_the_checkout_has_its_code(opened, tmp_path):
    built = opened({}, needs=["oak"])

    def findings():
        with contextlib.closing(Runner()) as runner:
            tree = from_tree(built, open_source_tree(tmp_path, runner))
        return gap_findings(built, find_gaps(built, [tree]))

    assert not findings()
    (tmp_path / "demo.py").touch()
    [finding] = findings()
    assert "demo.py" in finding.message


def test_another_project_in_the_namespace_is_not_missed(opened):
    built = opened({"ns/one/__init__.py": ""})
    reference = sources(built, "ns/one/__init__.py", "ns/one/a.py", "ns/two/__init__.py")
    assert severities(built, reference) == {"ns/one/a.py": "warning"}


def test_removed_modules_are_one_warning_and_none_if_the_sources_lack_them(opened):
    built = opened({INIT: ""})
    earlier = from_earlier(built, [INIT, "demo/a.py", "demo/b/__init__.py"], "release 0.9", requires=())
    (finding,) = gap_findings(built, find_gaps(built, [earlier]))
    assert finding.severity == "warning"
    assert severities(built, sources(built, INIT), earlier) == {}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("pyproject.toml", "[project]\nname = 'Demo'", True),
        ("pyproject.toml", "[project]\nname = 'demo'\nversion = '2.0'", False),
        ("pyproject.toml", "[tool.poetry]\nname = 'other'", False),
        ("setup.cfg", "[metadata]\nname = demo", True),
        ("setup.py", "setup(name='demo')", True),
    ],
)
def test_a_folder_is_known_by_its_name_and_version(opened, project, name, text, expected):
    project.write(name, text)
    assert is_source_of(project.root, opened({INIT: ""}).package) is expected


def test_a_launcher_of_the_same_name_does_not_hide_the_package(opened):
    built = opened({INIT: ""})
    assert severities(built, sources(built, "demo.py", f"src/{INIT}", "src/demo/a.py")) == {"demo/a.py": "warning"}
