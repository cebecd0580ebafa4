"""Inputs that are gone, that only a build tells, that are other locks, or that the output would replace."""

import pytest

from wheelproof.locks.regenerate import _without_secrets


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("?token=x&a=b", "?a=b"),
        ("?a=b&token=x&key=y", "?a=b"),
        ("?token=x#sha256=0", "#sha256=0"),
        ("?token=x&key=${KEY}", "?key=${KEY}"),
    ],
)
def test_dropping_a_token_leaves_a_sound_url(written, expected):
    assert _without_secrets(f"https://index.example/a{written}") == f"https://index.example/a{expected}"
