"""The Pythons that another tool's lock is for."""

from wheelproof.model.locks import Lock
from wheelproof.project.main_lock import pythons_in_range


def test_the_pythons_of_a_range():
    assert list(map(str, pythons_in_range(Lock("", requires_python=">=3.9.2,<3.11.5"), 14))) == [
        "3.9",
        "3.10",
        "3.11.4",
    ]
