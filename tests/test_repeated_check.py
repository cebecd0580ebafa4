"""`lock --check` repeats its last pass only while nothing that it depends on has changed."""

import os
import shutil
import subprocess
import sys

import pytest
from kit import wheel

from wheelproof.locking.move import JOURNAL
from wheelproof.system.watching import ABSENT, UNKNOWABLE, content_of, kind_of


def check(project):
    return project("lock", "--check", "-v")


def is_repeated(outcome):
    return "nothing that the last check read has changed" in outcome.err


def is_stale(project):
    outcome = check(project)
    return outcome.exit == 1 and "stale" in outcome.found


@pytest.fixture
def checked(index, project):
    """A project whose next check would be repeated."""
    index.publish(wheel("oak"), wheel("elm"))
    project.write("requirements/main.in", "-r ../common/base.txt\n")
    project.write("common/base.txt", "${TREE}\n")
    project.env["TREE"] = "oak"
    project("lock").clean()
    first = check(project)
    assert not is_repeated(first)
    again = check(project)
    assert is_repeated(again)
    expected = first.report
    for step in expected["steps"]:
        step["duration"] = 0
    assert again.report == expected
    return project


def test_only_a_change_of_bytes_ends_the_repetition(checked):
    included = checked.root / "common/base.txt"
    checked.write("common/base.txt", included.read_text())
    assert is_repeated(check(checked))
    before = included.stat()
    included.write_bytes(b"elm".ljust(before.st_size))
    os.utime(included, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert is_stale(checked)
    assert is_stale(checked)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements/new.in", "elm\n"),
        (f"wheel_test/{JOURNAL}", "[]"),
        ("pyproject.toml", '[tool.wheelproof]\npython = ["3.8"]\n'),
    ],
)
def test_a_new_file_is_seen(checked, name, text):
    checked.write(name, text)
    assert is_stale(checked)


def test_a_changed_variable_or_lock_is_seen(checked):
    checked.env["TREE"] = "elm"
    assert is_stale(checked)
    checked.env["TREE"] = "oak"
    assert is_repeated(check(checked))
    shutil.rmtree(checked.root / "wheel_test")
    assert is_stale(checked)


def test_news_in_the_cache_is_seen(index, checked):
    index.publish(wheel("oak", tag="py3-none-win32"))
    checked("verify")
    assert not is_repeated(check(checked))


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
def test_a_pipe_is_never_read_to_compare_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert content_of(str(tmp_path / "pipe")) == UNKNOWABLE
    assert content_of(str(tmp_path / "pipe/below")) == ABSENT


def test_a_path_that_was_only_looked_for_is_seen(checked, tmp_path):
    """pip's settings name a folder that does not exist yet, far from any file that the check opens."""
    links = tmp_path / "far/away/links"
    checked.env["PIP_FIND_LINKS"] = str(links)
    checked("lock").clean()
    check(checked)
    assert is_repeated(check(checked))
    links.mkdir(parents=True)
    assert not is_repeated(check(checked))


def test_every_way_to_look_for_a_path_is_noted(tmp_path):
    """In a process of its own, since an audit hook cannot be removed."""
    code = """
import os, pathlib
from wheelproof.system.watching import watching
original = os.stat
with watching() as reads:
    pathlib.Path("a").exists(), pathlib.Path("b").is_file(), pathlib.Path("c").is_dir()
    os.path.exists("d"), os.path.isfile("e"), os.path.isdir("f"), os.path.lexists("g")
assert os.stat is original
here = [path for path in reads.probed if os.path.dirname(path) == os.getcwd()]  # coverage looks for paths too
print("".join(sorted(map(os.path.basename, here))))
"""
    noted = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert noted.stdout.strip() == "abcdefg"


def test_a_file_and_a_folder_are_different_kinds(tmp_path):
    (tmp_path / "file").touch()
    kinds = [kind_of(str(tmp_path / name)) for name in ("file", "", "gone")]
    assert len(set(kinds)) == 3
    assert kinds[2] == ABSENT


def test_a_cache_that_pyproject_names_holds_the_pass(checked):
    del checked.env["WHEELPROOF_CACHE_DIR"]
    checked.env["XDG_CACHE_HOME"] = str(checked.temporary)
    checked.write("pyproject.toml", f"[tool.wheelproof]\ncache-dir = '{checked.cache}'\n")
    assert not is_repeated(check(checked))
    assert is_repeated(check(checked))


def test_a_cutoff_that_moves_with_the_clock_is_never_repeated(checked):
    checked.env["WHEELPROOF_EXCLUDE_NEWER"] = "1d"
    check(checked).clean()
    assert not is_repeated(check(checked))
