"""Choosing a lock's format, and what each format's reader makes of it."""

from pathlib import Path

import pytest
from packaging.version import Version

from wheelproof.formats.locks import format_of, pylock, read_lock, requirements
from wheelproof.formats.locks.pylock import write_pylock
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock
from wheelproof.model.origins import FolderOrigin, GitOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.releases import SDIST, IndexFile, IndexSource
from wheelproof.model.targets import Python

DIGEST = "sha256:" + "0a" * 32
PACKAGE = 'lock-version = "1.0"\ncreated-by = "hand"\n[[packages]]\nname = "oak"\n'


def read(path, text):
    return read_lock(path, Reader(path.parent), text.encode())


@pytest.mark.parametrize(("name", "module"), [("pylock.dev.toml", pylock), ("pins", requirements)])
def test_the_name_picks_the_format(name, module):
    assert format_of(Path(name), b"") is module


def test_a_pylocks_repository_keeps_its_origin(tmp_path):
    vcs = 'vcs = { type = "git", url = "https://git.example/oak", commit-id = "abc", subdirectory = "lib" }'
    lock = read(tmp_path / "pylock.toml", PACKAGE + vcs)
    assert lock.pins[0].origin == GitOrigin("git+https://git.example/oak", "https://git.example/oak", "abc", "lib")
    assert [(problem.code, problem.line) for problem in lock.problems] == [("unverified", 3)]


def test_a_pylocks_directory_keeps_its_origin(tmp_path):
    lock = read(tmp_path / "pylock.toml", PACKAGE + 'directory = { path = "oak", editable = true }')
    assert lock.pins[0].origin == FolderOrigin(str(tmp_path / "oak"), "oak", is_editable=True)
    assert [problem.code for problem in lock.problems] == ["unverified"]


def test_a_written_pylock_reads_back(tmp_path):
    pin = Pin("oak", Version("1"), frozenset([DIGEST]), 'os_name == "nt"')
    source = IndexSource("https://index.example/", "index")
    files = [
        IndexFile("oak", pin.version, name, kind, source, source.url, name, pin.hashes)
        for name, kind in [("oak-1-py3-none-any.whl", "py3-none-any"), ("oak-1.tar.gz", SDIST)]
    ]
    text = write_pylock(Lock("pins.txt", requires_python="==3.12.*"), {pin: files}, tmp_path)
    lock = read(tmp_path / "pylock.toml", text)
    [found] = lock.pins
    assert (found.version, found.hashes, found.marker) == (pin.version, pin.hashes, pin.marker)
    assert [file.url for file in found.listed] == [file.url for file in files]
    assert lock.header.python == Python(12)


def test_a_hashed_constraint_pins_a_range_and_offers_the_rest(tmp_path):
    (tmp_path / "c.txt").write_text(f"oak==1 --hash={DIGEST}\nelm==2 --hash={DIGEST}\n")
    lock = read(tmp_path / "pins.txt", "-c c.txt\noak>=1\n")
    assert [(str(pin), pin.optional) for pin in lock.pins] == [("oak 1", False), ("elm 2", True)]
    assert list(map(str, lock.constraints)) == ["oak==1", "elm==2", "oak>=1"]


def test_only_a_named_source_tree_becomes_a_pin(tmp_path):
    lock = read(tmp_path / "pins.txt", "-e .\noak @ git+https://git.example/oak\n")
    assert [(pin.name, pin.is_faulty) for pin in lock.pins] == [("oak", True)]
    assert [problem.line for problem in lock.problems] == [1, 2]


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("Pipfile.lock", '{\n  "_meta": {},\n  "default": {}\n}\n', "JSON"),
        ("conda-lock.yml", "# generated\nversion: 1\npackage:\n- name: oak\n", "YAML"),
        ("conda-linux-64.lock", "# platform: linux-64\n@EXPLICIT\nfile:///oak.conda\n", "conda"),
        ("Cargo.lock", 'version = 4\n\n[[package]]\nname = "oak"\n', "TOML"),
        ("pyproject.toml", '[project]\nname = "oak"\n', "TOML"),
    ],
)
def test_another_format_is_one_error(tmp_path, name, text, kind):
    [problem] = read_lock(Path(name), Reader(tmp_path, None), text.encode()).problems
    assert problem.code == "lock-invalid"
    assert kind in problem.message
