"""What `prove` leaves untried to stay quick, and what it says of claims that it could not show."""

from datetime import UTC, datetime

import pytest

from wheelproof.model.targets import Python
from wheelproof.pipeline.targets import is_unreleased


@pytest.mark.parametrize(("minor", "month", "expected"), [(11, 4, True), (11, 8, False), (10, 1, False)])
def test_a_python_is_unreleased_until_its_first_candidate(minor, month, expected):
    assert is_unreleased(Python(minor), datetime(2022, month, 1, tzinfo=UTC)) is expected
