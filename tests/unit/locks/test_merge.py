"""The markers that part a lock's platforms and patch releases."""

from itertools import combinations

import pytest

from wheelproof.locks.merge import marker_for, marker_for_targets
from wheelproof.model.targets import Platform, Python, Target

PLATFORMS = [Platform.parse(text) for text in ("linux", "linux_aarch64", "macos", "macosx_14_0_x86_64", "windows")]
LINUX, ARM_LINUX, MAC, INTEL_MAC, WINDOWS = PLATFORMS


@pytest.mark.parametrize(
    ("chosen", "marker"),
    [
        (PLATFORMS, None),
        ([MAC, INTEL_MAC], 'sys_platform == "darwin"'),
        ([LINUX, INTEL_MAC], 'platform_machine == "x86_64"'),
        ([LINUX, ARM_LINUX, MAC, INTEL_MAC], 'sys_platform != "win32"'),
        ([LINUX], 'sys_platform == "linux" and platform_machine == "x86_64"'),
        ([ARM_LINUX, MAC, INTEL_MAC, WINDOWS], 'sys_platform != "linux" or platform_machine != "x86_64"'),
        ([LINUX, WINDOWS], '(sys_platform == "linux" and platform_machine == "x86_64") or sys_platform == "win32"'),
    ],
)
def test_the_shortest_marker(chosen, marker):
    assert marker_for(chosen, PLATFORMS) == marker


@pytest.mark.parametrize("count", range(1, 5))
def test_a_marker_is_true_on_exactly_its_platforms(count):
    for chosen in combinations(PLATFORMS, count):
        marker = marker_for(chosen, PLATFORMS)
        assert tuple(platform for platform in PLATFORMS if Target(Python(11), platform).matches(marker)) == chosen


def test_a_marker_picks_exactly_the_chosen_targets():
    series = [Target.parse("3.11 linux"), Target.parse("3.11 windows"), Target.parse("3.11 macos")]
    targets = [*series, *(target.at_patch(patch) for target in series for patch in (2, 7))]
    for bits in range(1, 2 ** len(targets), 5):
        chosen = [target for position, target in enumerate(targets) if bits >> position & 1]
        marker = marker_for_targets(chosen, targets)
        assert [target for target in targets if target.matches(marker)] == chosen
