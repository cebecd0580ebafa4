"""Files that the code opens beside itself."""

import pytest
from kit import wheel
from kit.imports import app_wheel

from wheelproof.analysis.opened_files import missing_files, undecodable_files
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.targets import Target

HEAD = "import os, pkgutil, sys\nfrom pathlib import Path\nHERE = Path(__file__).resolve().parent\n"
READ = "(HERE / 'x.json').read_text()"
OPENS = [
    READ,
    "open(os.path.join(os.path.dirname(os.path.abspath(__file__)), 'x.json'))",
    "open(os.path.dirname(__file__) + '/x.json', 'rb')",
    "open(f'{HERE}/x.json', mode='r')",
    "Path(__file__).with_name('x.json').open()",
    "Path(__file__).parents[1].joinpath('app', 'x.json').read_bytes()",
    "def load():\n    path = HERE / 'x.json'\n    with open(path) as file: pass",
    f"class A:\n    HERE = 1\n    def load(self): return {READ}",
    "from importlib import resources\nresources.files('app').joinpath('x.json').read_text()",
    "from importlib.resources import files\n(files(__package__) / 'x.json').read_text()",
    "import importlib.resources, app\nimportlib.resources.read_text(app, 'x.json')",
    "pkgutil.get_data(__name__, 'x.json')",
    f"try:\n    {READ}\nexcept ValueError:\n    pass",
    f"def load(): {READ}\ndef again(): {READ}",
]
ALLOWS_FOR_ABSENCE = [
    "open(HERE / 'x.json', 'w')",
    "def load(mode): open(HERE / 'x.json', mode)",
    f"def save(): (HERE / 'x.json').write_text('')\ndef load(): {READ}",
    f"def save(folder): open(folder / 'x.json', 'w')\ndef load(): {READ}",
    f"def fetch(get): get(to=HERE / 'x.json')\ndef load(): {READ}",
    "(HERE / 'cache').mkdir()\nopen(HERE / 'cache' / 'x.json')",
    f"if (HERE / 'x.json').exists():\n    {READ}",
    f"def load():\n    if not (HERE / '.git').is_dir():\n        return\n    {READ}",
    f"try:\n    {READ}\nexcept (KeyError, OSError):\n    pass",
    f"import contextlib\nwith contextlib.suppress(FileNotFoundError):\n    {READ}",
    f"def load(): {READ}\ntry:\n    load()\nexcept OSError:\n    pass",
    f"def generate(): {READ}\nif __name__ == '__main__':\n    generate()",
    f"if sys.platform == 'win32':\n    {READ}",
    f"def load(HERE): {READ}",
    f"def move(to):\n    global HERE\n    HERE = to\ndef load(): {READ}",
    "def open(path): pass\nopen(HERE / 'x.json')",
    "pkgutil.get_data('other', 'x.json')",
    "open('x.json')",
    "open(__file__)\nos.listdir(HERE)",
]


@pytest.fixture
def wheel_of(tmp_path):
    def build(files, **options):
        package = wheel("app", files={"app/__init__.py": "", **files}, **options)
        (tmp_path / package.filename).write_bytes(package.content)
        return Wheel(open_archive(read_wheel(tmp_path / package.filename)))

    return build


def findings(built):
    missing = missing_files(built, lambda module: None)
    return [*missing.at_import, *missing.later]


@pytest.mark.parametrize("code", OPENS)
def test_an_opened_file_must_be_in_the_wheel(code, wheel_of):
    [finding] = findings(wheel_of({"app/a.py": HEAD + code}))
    assert (finding.code, finding.severity, finding.file) == ("file-missing", "error", "app/a.py")
    assert "app/x.json" in finding.message
    assert not findings(wheel_of({"app/a.py": HEAD + code, "app/x.json": ""}))


@pytest.mark.parametrize("code", ALLOWS_FOR_ABSENCE)
def test_code_that_may_not_need_the_file_is_left_alone(code, wheel_of):
    assert not findings(wheel_of({"app/a.py": HEAD + code}))


def test_a_folder_may_come_from_another_module(wheel_of):
    files = {"app/paths.py": HEAD, "app/a.py": f"from .paths import HERE\ndef load():\n    {READ}"}
    missing = missing_files(wheel_of(files), lambda module: None)
    assert not missing.at_import
    assert [(finding.module, finding.line) for finding in missing.later] == [("app.a", 3)]


@pytest.mark.parametrize("path", ["../README.md", "../../README.md"])
def test_a_path_that_leaves_the_package(path, wheel_of):
    [finding] = findings(wheel_of({"app/a.py": f"{HEAD}open(HERE / '{path}')"}))
    assert "README.md, which is outside its package" in finding.message


def test_a_dependency_or_the_data_folder_may_bring_the_file(wheel_of):
    code = f"{HEAD}open(HERE / '../oak/x.json')\nopen(HERE / '../../../../share/y.json')"
    assert len(findings(wheel_of({"app/a.py": code}))) == 2
    assert not findings(wheel_of({"app/a.py": code, "app-1.0.data/data/share/y.json": ""}, needs=["oak"]))


def test_under_a_condition_it_is_a_warning(wheel_of):
    [finding] = findings(wheel_of({"app/a.py": f"{HEAD}def load(full):\n    if full:\n        {READ}"}))
    assert finding.severity == "warning"


def test_tests_and_skipped_modules_are_left_out(wheel_of):
    built = wheel_of({"app/tests/test_a.py": HEAD + READ, "app/a.py": HEAD + READ})
    assert not missing_files(built, lambda module: module == "app.a").at_import


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        (f"def load(): {READ}", True),
        ("def load(): open(HERE / 'x.json', 'rt')", True),
        ("def load(): (HERE / 'x.json').open()", True),
        ("def load(): open(HERE / 'x.json', 'rb')", False),
        ("def load(): open(HERE / 'x.json', encoding='utf-8')", False),
        ("def load(): (HERE / 'x.json').read_text('utf-8')", False),
        ("def load(): (HERE / 'plain.txt').read_text()", False),
        (f"def load():\n    if sys.platform != 'win32': {READ}", False),
        (f"def load():\n    try: {READ}\n    except UnicodeError: pass", False),
    ],
)
def test_a_file_that_windows_cannot_decode(tmp_path, source, is_found):
    files = {"app/__init__.py": HEAD + source, "app/x.json": "\u0141".encode(), "app/plain.txt": "L"}
    targets = [Target.parse(text) for text in ("3.14 windows", "3.15 windows", "3.14 linux")]
    findings = undecodable_files(app_wheel(tmp_path, files), targets, lambda _: None)
    assert [finding.targets for finding in findings] == [("3.14 win_amd64",)] * is_found
