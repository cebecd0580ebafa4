"""A lock for a Python series serves each of its patch releases."""

import pytest

from wheelproof.locks.merge import marker_for_targets
from wheelproof.model.targets import Target

LINUX = Target.parse("3.11 linux")


@pytest.mark.parametrize(
    ("marker", "boundaries"),
    [
        ('python_full_version < "3.11.8"', {8}),
        ('implementation_version <= "3.11.8"', {9}),
        ('"3.11.7" == python_full_version', {7, 8}),
        ('python_full_version > "3.11"', {1}),
        ('python_full_version <= "3.11.0a6"', set()),
        ('python_full_version < "3.12.4"', set()),
        ('python_full_version < "3.11.8" and os_name == "nt"', set()),
    ],
)
def test_where_a_marker_changes_its_answer(marker, boundaries):
    assert LINUX.patch_boundaries(marker) == boundaries


def test_a_settled_marker_has_one_answer_for_the_series():
    marker = 'os_name == "posix" and "3.11.8" > python_full_version and extra == "x"'
    early = LINUX.at_patch(7)
    assert LINUX.matches(early.settled(marker), "x")
    assert not LINUX.matches(early.settled(marker))
    assert not early.matches(LINUX.settled(marker), "x")


def test_a_marker_picks_exactly_the_chosen_targets():
    series = [LINUX, Target.parse("3.11 windows"), Target.parse("3.11 macos")]
    targets = [*series, *(target.at_patch(patch) for target in series for patch in (2, 7))]
    for bits in range(1, 2 ** len(targets), 5):
        chosen = [target for position, target in enumerate(targets) if bits >> position & 1]
        marker = marker_for_targets(chosen, targets)
        assert [target for target in targets if target.matches(marker)] == chosen
