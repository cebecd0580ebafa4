"""Which file of a release is taken on a target."""

import pytest
from packaging.version import Version

from wheelproof.dist.targets import best_wheel
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import Platform, Python, Target

OLD = LocalPackage("my-app", Version("1"), (), tags="cp311-cp311-win_amd64")
PURE = LocalPackage("my-app", Version("2"), (), requires_python=">=3.10", tags="py3-none-any")
NATIVE = LocalPackage("my-app", Version("2"), (), tags="cp311-cp311-manylinux_2_17_x86_64")


@pytest.mark.parametrize(
    ("minor", "platform", "expected"), [(11, "linux", NATIVE), (11, "windows", PURE), (9, "linux", None)]
)
def test_the_newest_wheel_that_fits_wins_and_then_the_best_tags(minor, platform, expected):
    target = Target(Python(minor), Platform.parse(platform))
    assert best_wheel([OLD, PURE, NATIVE], target) == expected
