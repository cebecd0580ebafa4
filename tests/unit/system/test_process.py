"""Child processes, and their scratch folders."""

import signal
import sys

import pytest

from wheelproof.model.errors import Unavailable
from wheelproof.system import process
from wheelproof.system.process import Runner


def test_an_interrupt_waits_for_the_clean_up(monkeypatch):
    remove_tree = process.remove_tree

    def interrupted(folder):
        signal.raise_signal(signal.SIGINT)
        remove_tree(folder)

    monkeypatch.setattr(process, "remove_tree", interrupted)
    runner = Runner()
    scratch = runner.scratch()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            runner.close()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not scratch.exists()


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
