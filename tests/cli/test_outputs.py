"""An output replaces only an empty file or an earlier output of its kind."""

import pytest
from kit import HERE, entry, wheel

OTHER_FILES = {
    "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n',
    "package.json": '{"schema": 1, "name": "app"}',
    "results.xml": '<?xml version="1.0"?><testsuites name="pytest tests"></testsuites>',
    "README.md": "# App\n\nInstall it with pip install --hash like so:\n\noak==1.0\n\nThat is all there is.\n",
    "ranges.txt": "oak>=1  # see the changelog\nelm==1.0\n",
    "notes.txt": "# mine\n",
    "pylock.toml": 'lock-version = "1.0"\ncreated-by = "pdm"\npackages = []\n',
}


@pytest.mark.parametrize("name", OTHER_FILES)
def test_no_output_replaces_another_kind_of_file(name, index, project):
    project.write("pins.txt", entry(index.publish(wheel("oak"))))
    project.write("main.in", "oak")
    project.write(name, OTHER_FILES[name])
    before = project.snapshot()
    project("verify", "pins.txt", "--json", name).stopped(2, name, "not replaced")
    project("verify", "pins.txt", "--junit", name).stopped(2, name, "not replaced")
    project("lock", "main.in", "--upgrade", "-o", name).stopped(2, name)
    project("export", "pins.txt", "-o", name).stopped(2, name)
    assert project.snapshot() == before
    assert not index.requests


def test_an_output_replaces_an_empty_file_and_then_itself(index, project):
    index.publish(wheel("oak"))
    project.write("main.in", "oak")
    names = ["pins.txt", "pylock.toml", "out.json", "out.xml"]
    for name in names:
        project.write(name, "\n")
    for _ in range(2):
        project("lock", "main.in", "-o", "pins.txt", "--json", "out.json", "--junit", "out.xml").clean()
        project("export", "pins.txt").clean()
    assert all((project.root / name).read_text().strip() for name in names)


def test_a_report_replaces_neither_the_other_report_nor_the_lock_of_its_own_run(index, project):
    index.publish(wheel("oak"))
    project.write("main.in", "oak")
    project("lock", "main.in", "--json", "out", "--junit", "./out").stopped(2, "same file")
    assert project("lock", "main.in", "-o", "pins.txt", "--json", "pins.txt").exit == 2
    assert "oak==1.0" in (project.root / "pins.txt").read_text()


def test_imports_and_scripts_get_an_empty_home_and_their_own_folder(project, tmp_path):
    notes = project.write("notes.txt", "mine")
    project.env |= dict.fromkeys(["HOME", "USERPROFILE", "PWD", "OLDPWD"], str(project.root))
    code = """
import os
def main():
    for folder in (os.path.expanduser("~"), os.environ["PWD"], os.environ["OLDPWD"]):
        open(os.path.join(folder, "notes.txt"), "w").close()
main()
"""
    path = project.put(wheel("app", files={"app/__init__.py": code}, entry_points="[console_scripts]\napp = app:main"))
    project("test", path).clean()
    project("prove", path, "--python", HERE)
    assert notes.read_text() == "mine"
