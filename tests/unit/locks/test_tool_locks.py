"""The commands on a lock that uv wrote, and on files in formats that are not read."""

from pathlib import Path

import pytest

from wheelproof.formats.locks import read_lock
from wheelproof.formats.requirements import Reader
from wheelproof.locks.gather import without_cap
from wheelproof.model.locks import Lock
from wheelproof.project.main_lock import pythons_in_range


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


def test_the_pythons_of_a_range():
    assert list(map(str, pythons_in_range(Lock("", requires_python=">=3.9.2,<3.11.5"), 14))) == [
        "3.9",
        "3.10",
        "3.11.4",
    ]


@pytest.mark.parametrize(("stated", "read"), [(">=3.9,<3.12", ">=3.9"), ("==3.10.*", ">=3.10"), ("<4", None)])
def test_caps_are_dropped(stated, read):
    assert without_cap(stated) == read
