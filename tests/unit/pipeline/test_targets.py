"""The Pythons and platforms that a wheel is checked for."""

from datetime import UTC, datetime

import pytest

from wheelproof.dist.targets import classified_platforms
from wheelproof.model.targets import Platform, Python
from wheelproof.pipeline.targets import is_unreleased


@pytest.mark.parametrize(("minor", "month", "expected"), [(11, 4, True), (11, 8, False), (10, 1, False)])
def test_a_python_is_unreleased_until_its_first_candidate(minor, month, expected):
    assert is_unreleased(Python(minor), datetime(2022, month, 1, tzinfo=UTC)) is expected


@pytest.mark.parametrize(
    ("systems", "platforms"),
    [
        (["OS Independent"], ["linux", "macos", "windows"]),
        (["POSIX"], ["linux", "macos"]),
        (["POSIX", "POSIX :: Linux"], ["linux"]),
        (["Microsoft :: Windows :: Windows 11", "OS/2"], ["windows"]),
    ],
)
def test_classifiers_promise_platforms(systems, platforms):
    classifiers = [f"Operating System :: {system}" for system in systems]
    assert classified_platforms(classifiers) == list(map(Platform.parse, platforms))
