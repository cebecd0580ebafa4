"""Work that threads share."""

import pytest

from wheelproof.system.threads import Once, parallel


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
