"""Pythons, platforms and targets as values."""

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.model.targets import Target


@pytest.mark.parametrize(
    "text",
    ["3.11 win_amd64", "3.8.2 manylinux_2_17_aarch64", "3.14t macosx_14_0_arm64", "3.12 musllinux_1_2_x86_64"],
)
def test_a_target_is_read_as_it_is_written(text):
    assert str(Target.parse(text)) == text


@pytest.mark.parametrize("text", ["", "3.11", "3.11 linux windows"])
def test_a_target_has_two_parts(text):
    with pytest.raises(UsageError, match="is not a target"):
        Target.parse(text)
