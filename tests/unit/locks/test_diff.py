"""`diff` shows every difference that the reader saw."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wheelproof.formats.locks import read_lock
from wheelproof.formats.requirements import Reader
from wheelproof.locks.diff import differences

A = "--hash=sha256:" + "a" * 64
B = "--hash=sha256:" + "b" * 64
REPOSITORY = "git+https://git.example/oak"
# No two of these mean the same.
LINES = [
    f"oak==1.0 {A}",
    f"oak==1.0 {B}",
    f"oak==2.0 {A}",
    f"oak===1.0 {A}",
    f"oak==1.0+cpu {A}",
    f"oak[socks]==1.0 {A}",
    f"oak==1.0 ; os_name == 'nt' {A}",
    f"oak[socks]==1.0 ; os_name == 'nt' {B}",
    "oak",
    "oak>=1",
    "oak==1.*",
    f"oak @ https://a.example/oak-1.0.tar.gz {A}",
    f"oak @ https://b.example/oak-1.0.tar.gz {A}",
    f"oak @ https://b.example/oak-1.0.tar.gz#subdirectory=lib {A}",
    f"oak @ {REPOSITORY}@abc",
    f"oak @ {REPOSITORY}@def",
    f"oak[socks] @ {REPOSITORY}@abc",
    f"oak @ {REPOSITORY}@abc ; os_name == 'nt'",
    f"-e {REPOSITORY}@abc#egg=oak",
    REPOSITORY,
    "./lib",
    "-e ./lib",
    "-e ./lib[dev]",
    "-c upper.txt",
    "-c lower.txt",
    "--index-url https://a.example/simple",
    "--index-url https://b.example/simple",
    "--extra-index-url https://a.example/simple",
    "--only-binary :all:",
    "--no-index",
]
INCLUDES = {"upper.txt": b"oak<3", "lower.txt": b"oak>0.1"}
PYLOCK = """lock-version = "1.0"
created-by = "hand"
requires-python = ">=3.9"
environments = ["os_name == 'posix'"]
[[packages]]
name = "oak"
version = "1.0"
marker = "'cli' in extras"
requires-python = ">=3.8"
index = "https://a.example/simple"
wheels = [{ url = "https://files.example/one/oak-1.0-py3-none-any.whl", size = 10, hashes = { sha256 = "aa" } }]
[[packages]]
name = "elm"
version = "4.0"
vcs = { type = "git", url = "https://git.example/elm", commit-id = "abc", subdirectory = "lib" }
[[packages]]
name = "fir"
version = "5.0"
directory = { path = "trees", editable = true, subdirectory = "inner" }
[[packages]]
name = "ash"
archive = { url = "https://files.example/ash.zip", size = 20, subdirectory = "src", hashes = { sha256 = "bb" } }
"""


def read(text, name="pins.txt"):
    return read_lock(Path(name), Reader(Path(), load=lambda path: INCLUDES[path.name]), text.encode())


def changes(old, new, name="pins.txt"):
    return [(c.package, c.old, c.new, c.reason) for c in differences(read(old, name), read(new, name))]


@settings(max_examples=400)
@given(st.sets(st.sampled_from(LINES), max_size=5), st.sets(st.sampled_from(LINES), max_size=2))
def test_there_is_a_change_exactly_when_the_lines_differ(old, toggled):
    assert bool(changes("\n".join(sorted(old)), "\n".join(sorted(old ^ toggled)))) == bool(toggled)


def test_any_line_differs_from_every_other():
    locks = {line: read(line) for line in LINES}
    assert [(old, new) for old in LINES for new in LINES if not differences(locks[old], locks[new])] == [
        (line, line) for line in LINES
    ]


@pytest.mark.parametrize(
    "edit",
    ["3.9|3.10", "posix|nt", "cli|gui", "3.8|3.7", "a.example|b.example", "/one/|/two/", "= 10|= 11", "4.0|4.1",
     "abc|def", "lib|bin", "5.0|5.1", "true|false", "inner|outer", "= 20|= 21", "src|app"],
)  # fmt: skip
def test_each_field_of_a_pylock_is_compared(edit):
    assert len(changes(PYLOCK, PYLOCK.replace(*edit.split("|")), "pylock.toml")) == 1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("oak==1.0", "oak>=1", ("oak", "1.0", ">=1", "now asks for >=1")),
        ("oak==1.0", "oak[socks]==2.0", ("oak", "1.0", "2.0", "now has the extras [socks]")),
        (
            "oak==1",
            "oak @ https://a.example/oak-1.zip",
            ("oak", "1", "1", "now comes from https://a.example/oak-1.zip"),
        ),
        ("-c upper.txt", "-c lower.txt", ("oak", "constraint oak<3", "constraint oak>0.1", None)),
        ("", "-i https://ci:pw@a.example", ("--index-url", None, "https://****@a.example", None)),
    ],
)
def test_what_a_change_says(old, new, expected):
    assert changes(old, new) == [expected]


def test_order_counts_only_for_options_that_override_each_other():
    assert changes("oak==1\nelm==1", "# a comment\nElm==1.0\noak==1") == []
    assert changes("-i https://a.example\n-i https://b.example", "-i https://b.example\n-i https://a.example")
