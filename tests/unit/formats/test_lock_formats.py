"""Choosing a lock's format, and what each format's reader makes of it."""

from pathlib import Path

import pytest
from packaging.version import Version

from wheelproof.formats.locks import format_of, pylock, read_lock, requirements
from wheelproof.formats.locks.header import read_header, stated_requirements
from wheelproof.formats.locks.pylock import write_pylock
from wheelproof.formats.metadata import classify
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock
from wheelproof.model.origins import FolderOrigin, GitOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.releases import OTHER, SDIST, IndexFile, IndexSource
from wheelproof.model.targets import Platform, Python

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
    ("uv_name", "ours"),
    [
        ("linux", "linux"),
        ("aarch64-apple-darwin", "macosx_14_0_arm64"),
        ("i686-pc-windows-msvc", "win32"),
        ("x86_64-manylinux_2_17", "manylinux_2_17_x86_64"),
        ("x86_64-unknown-linux-musl", "musllinux_1_2_x86_64"),
        ("aarch64-unknown-linux-gnu", "manylinux_2_28_aarch64"),
    ],
)
def test_uvs_header_names_the_target(uv_name, ours):
    header = read_header(Path("pins.txt"), f"# uv pip compile -p 3.9 --python-platform {uv_name}\n")
    assert (header.python, header.platforms) == (Python(9), (Platform.parse(ours),))


@pytest.mark.parametrize(
    ("filename", "expected"),
    [
        ("red_oak-1.0-2-py3-none-any.whl", ("1.0", "py3-none-any")),
        ("Red.Oak-1.0.TAR.GZ", ("1.0", SDIST)),
        ("red__oak-1.0.zip", ("1.0", SDIST)),
        ("red_oak-1.0-py2.7.egg", ("1.0", OTHER)),
        ("red_oak-1.0.whl", None),
        ("red-oak-tools-1.0.zip", None),
        ("elm-1.0.zip", None),
    ],
)
def test_a_file_name_gives_the_version_and_kind(filename, expected):
    assert classify(filename, "red-oak") == expected


def test_a_pyproject_that_is_nested_too_deeply_states_no_build_requirements():
    with pytest.raises(ValueError, match="nested too deeply"):
        stated_requirements(b"a = " + b"[" * 5000 + b"]" * 5000)
