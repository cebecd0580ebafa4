"""Standard streams that fail, and interrupts during clean-up."""

import signal

import pytest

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
