"""`lock --check` repeats its last pass only while nothing that it depends on has changed."""

import os
import shutil

import pytest
from kit import wheel

from wheelproof.locking.move import JOURNAL
from wheelproof.system.watching import ABSENT, UNKNOWABLE, content_of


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
