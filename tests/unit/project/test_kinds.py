"""Telling applications, packages and workspaces apart."""

import pytest

from wheelproof.project.kinds import Kind, kind_of

PROJECT = '[project]\nname = "demo"\nversion = "1"\n'
BACKEND = '[build-system]\nrequires = ["hatchling"]\n'


@pytest.mark.parametrize(
    ("pyproject", "files", "kind"),
    [
        (PROJECT + BACKEND + "[tool.uv]\npackage = false", {}, Kind.APPLICATION),
        (BACKEND + "[tool.poetry]\npackage-mode = false", {}, Kind.APPLICATION),
        (PROJECT + "[tool.pdm]\ndistribution = false", {}, Kind.APPLICATION),
        ("[tool.ruff]", {"setup.cfg": "[flake8]"}, Kind.APPLICATION),
        (PROJECT, {"main.py": ""}, Kind.APPLICATION),
        (PROJECT, {"manage.py": "", "demo/__init__.py": ""}, Kind.APPLICATION),
        (PROJECT, {"web/__init__.py": "", "jobs/__init__.py": ""}, Kind.APPLICATION),
        (PROJECT, {"uv.lock": 'source = { virtual = "." }', "demo.py": ""}, Kind.APPLICATION),
        (PROJECT + BACKEND, {"main.py": ""}, Kind.PACKAGE),
        (PROJECT, {"src/demo/__init__.py": "", "main.py": ""}, Kind.PACKAGE),
        (PROJECT, {"other/__init__.py": "", "tests/__init__.py": ""}, Kind.PACKAGE),
        (PROJECT, {"demo/__init__.py": "", "stray/__init__.py": ""}, Kind.PACKAGE),
        (PROJECT + '[project.scripts]\ndemo = "main:run"', {"main.py": ""}, Kind.PACKAGE),
        ("", {"setup.py": ""}, Kind.PACKAGE),
        ("", {"setup.cfg": "[metadata]\nname = demo"}, Kind.PACKAGE),
        ('[tool.poetry]\nname = "demo"', {}, Kind.PACKAGE),
        ('[tool.uv]\npackage = false\nworkspace.members = ["packages/*"]', {}, Kind.WORKSPACE),
    ],
)
def test_the_kind_follows_the_files(tmp_path, pyproject, files, kind):
    for name, text in {"pyproject.toml": pyproject, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert kind_of(tmp_path).kind is kind
