"""Text for messages, threads and child processes."""

import sys

import pytest

from wheelproof.model.errors import Unavailable
from wheelproof.model.text import counted, inert, some
from wheelproof.system.files import decode_text
from wheelproof.system.process import Runner
from wheelproof.system.threads import Once, parallel


@pytest.mark.parametrize(
    ("text", "shown"),
    [("a\r\nb", "a\nb"), ("\x1b[0m", "\\x1b[0m"), (" ::error::", " : :error::"), ("a ##vso[x]", "a ## vso[x]")],
)
def test_foreign_text_is_made_inert(text, shown):
    assert inert(text) == shown


def test_lists_and_counts():
    assert some("abc") == "a, b, c"
    assert some("abcde") == "a, b, c and 2 more"
    assert [counted(count, "pin") for count in range(3)] == ["0 pins", "1 pin", "2 pins"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_decoded_by_its_byte_order_mark(encoding):
    assert decode_text("oak".encode(encoding)) == "oak"


@pytest.mark.parametrize("limit", [1, 4])
def test_parallel_keeps_the_order_and_raises_the_first_error(limit):
    assert parallel(int, "0123456789", limit) == list(range(10))
    with pytest.raises(ValueError, match="'x'"):
        parallel(int, "0xy", limit)


def test_once_remembers_results_and_errors():
    once = Once()
    assert [once("good", lambda: 1), once("good", lambda: 2)] == [1, 1]
    for compute in (lambda: int("x"), lambda: 2):
        with pytest.raises(ValueError):
            once("bad", compute)


def test_a_child_gets_only_the_settings_that_were_meant_for_it(monkeypatch):
    monkeypatch.setenv("PIP_PRE", "1")
    program = "import os; print(os.getenv('PIP_PRE'), os.getenv('PIP_QUIET'), os.listdir())"
    runner = Runner()
    finished = runner.run([sys.executable, "-c", program], timeout=60, env={"PIP_QUIET": "1"})
    scratch = runner.scratch()
    runner.close()
    assert finished.stdout.split() == ["None", "1", "[]"]
    assert not scratch.exists()
    with pytest.raises(Unavailable, match="stopped"):
        runner.scratch()
