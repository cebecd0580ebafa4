"""Naming a file at a revision."""

import pytest

from wheelproof.system.git import RevisionPath, revision_path


@pytest.mark.parametrize(
    ("name", "expected"), [("HEAD:a.txt", RevisionPath("HEAD", "a.txt")), ("a.txt", None), ("-p:a.txt", None)]
)
def test_revision_paths(name, expected):
    assert revision_path(name) == expected
