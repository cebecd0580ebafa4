"""What a trial must allow for on Windows, checked on any system."""

import os
from pathlib import PureWindowsPath

import pytest
from wheelproof.trials.failures import without_folder
from wheelproof.trials.guest.starter import refuse_network


def test_a_script_may_make_a_socket_pair_but_no_other_connection():
    event = ("socket.connect", (None, ("127.0.0.1", 9)))

    def socketpair():
        refuse_network(*event)

    socketpair()
    with pytest.raises(OSError, match="network is off"):
        refuse_network(*event)


@pytest.mark.parametrize(("spell", "expected"), [(str, "no a.txt"), (repr, "no 'a.txt'")])
def test_a_message_loses_the_environments_path(monkeypatch, spell, expected):
    site = PureWindowsPath("C:/venv/Lib/site-packages")
    message = f"no {spell(str(site / 'a.txt'))}"
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        shortened = without_folder(message, site)
    assert shortened == expected
