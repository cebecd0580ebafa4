"""Caps on Requires-Python."""

import pytest

from wheelproof.locks.gather import without_cap


@pytest.mark.parametrize(("stated", "read"), [(">=3.9,<3.12", ">=3.9"), ("==3.10.*", ">=3.10"), ("<4", None)])
def test_caps_are_dropped(stated, read):
    assert without_cap(stated) == read
