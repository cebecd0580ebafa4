"""What a lock's header and its record of build requirements say."""

from pathlib import Path

import pytest

from wheelproof.formats.lock_header import (
    BuildRequirements,
    read_header,
    read_record,
    stated_requirements,
    with_record,
)
from wheelproof.model.targets import Platform, Python


def test_the_record_is_read_back():
    record = {"a 1.0": BuildRequirements(("tool<3",), ("b",), is_complete=True), "c 2.0": BuildRequirements()}
    text = with_record("# header\n\ntool==1.0\n", record)
    assert read_record(text) == record
    assert read_record(text.replace("\n", "\r\n")) == record
    assert read_record(text.replace("tool<3", "<<")) == {}


def test_no_table_means_setuptools():
    assert stated_requirements(b"[project]") == ("setuptools>=40.8.0",)


@pytest.mark.parametrize("table", ["", "requires = 'a'", "requires = [1]", "requires = ['a b']"])
def test_an_invalid_table_is_refused(table):
    with pytest.raises(ValueError, match="require"):
        stated_requirements(f"[build-system]\n{table}".encode())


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


def test_a_pyproject_that_is_nested_too_deeply_states_no_build_requirements():
    with pytest.raises(ValueError, match="nested too deeply"):
        stated_requirements(b"a = " + b"[" * 5000 + b"]" * 5000)
