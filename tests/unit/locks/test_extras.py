"""Extras that a package does not have."""

from wheelproof.locks.closure import extras_in


def test_an_extra_can_be_on_either_side_of_a_comparison():
    assert extras_in('"a_b" == extra or (os_name == "nt" and extra == "c")') == {"a-b", "c"}
