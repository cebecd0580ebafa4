"""What a file's name tells."""

import pytest

from wheelproof.formats.metadata import classify
from wheelproof.model.releases import OTHER, SDIST


@pytest.mark.parametrize(
    ("filename", "expected"),
    [
        ("red_oak-1.0-2-py3-none-any.whl", ("1.0", "py3-none-any")),
        ("Red.Oak-1.0.TAR.GZ", ("1.0", SDIST)),
        ("red__oak-1.0.zip", ("1.0", SDIST)),
        ("red_oak-1.0-py2.7.egg", ("1.0", OTHER)),
        ("red_oak-1.0.whl", None),
        ("red-oak-tools-1.0.zip", None),
        ("elm-1.0.zip", None),
    ],
)
def test_a_file_name_gives_the_version_and_kind(filename, expected):
    assert classify(filename, "red-oak") == expected
