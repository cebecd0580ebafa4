"""Comparing a wheel with its sources, its siblings and the release before."""

import pytest
from kit import wheel
from wheelproof.artifacts.modules import Modules
from wheelproof.inspection.contents.reporting import report_gaps

from wheelproof.analysis.gaps import find_gaps
from wheelproof.analysis.references import from_earlier, from_sources
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.origins import Origin
from wheelproof.project.identity import is_source_of

INIT = "demo/__init__.py"


@pytest.fixture
def opened(tmp_path):
    def open_wheel(files, needs=()):
        path = tmp_path / "demo-1.0-py3-none-any.whl"
        path.write_bytes(wheel("demo", needs=needs, files=files).content)
        return Modules(open_archive(read_wheel(path)))

    return open_wheel


def sources(modules, *paths):
    return from_sources(modules, paths, Origin.SDIST, "the sdist")


def severities(modules, *references):
    return {gap.path: gap.severity for gap in find_gaps(modules, references)}


@pytest.mark.parametrize("root", ["", "src/", "bindings/python/"])
def test_a_left_out_subpackage_is_one_finding_in_any_layout(opened, root):
    modules = opened({INIT: ""})
    paths = [root + path for path in (INIT, "demo/sub/__init__.py", "demo/sub/a.py")]
    gaps = find_gaps(modules, [sources(modules, *paths, f"build/lib/{INIT}", "build/lib/demo/old.py")])
    (finding,) = report_gaps(modules, gaps, []).new
    assert finding.severity == "warning"
    assert "demo/sub/" in finding.message


@pytest.mark.parametrize("name", ["tests/a.json", "a.pyx", "a.h", ".gitignore", "README.md", "Makefile", "a.dll"])
def test_what_need_not_ship(opened, name):
    modules = opened({INIT: ""})
    assert severities(modules, sources(modules, INIT, f"demo/{name}")) == {}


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
    modules = opened({INIT: code})
    assert severities(modules, sources(modules, INIT, "demo/forms/a.tpl")) == {"demo/forms/": severity}


def test_the_whole_package_is_an_error_unless_a_companion_has_it(opened):
    modules = opened({}, needs=["oak"])
    assert severities(modules, sources(modules, f"src/{INIT}")) == {"demo/": "error"}
    modules = opened({}, needs=["demo-core"])
    assert severities(modules, sources(modules, f"src/{INIT}")) == {}


def test_another_project_in_the_namespace_is_not_missed(opened):
    modules = opened({"ns/one/__init__.py": ""})
    reference = sources(modules, "ns/one/__init__.py", "ns/one/a.py", "ns/two/__init__.py")
    assert severities(modules, reference) == {"ns/one/a.py": "warning"}


def test_removed_modules_are_one_warning_and_none_if_the_sources_lack_them(opened):
    modules = opened({INIT: ""})
    earlier = from_earlier(modules, [INIT, "demo/a.py", "demo/b/__init__.py"], "release 0.9", requires=())
    (finding,) = report_gaps(modules, find_gaps(modules, [earlier]), []).new
    assert finding.severity == "warning"
    assert severities(modules, sources(modules, INIT), earlier) == {}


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
    assert is_source_of(project.root, opened({INIT: ""}).archive.wheel) is expected


def test_a_launcher_of_the_same_name_does_not_hide_the_package(opened):
    modules = opened({INIT: ""})
    assert severities(modules, sources(modules, "demo.py", f"src/{INIT}", "src/demo/a.py")) == {"demo/a.py": "warning"}
