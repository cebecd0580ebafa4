"""What differs between two locks, and the markers that part a lock's platforms."""

from itertools import combinations

import pytest
from packaging.version import Version

from wheelproof.locking.changes import changes_between
from wheelproof.locking.markers import marker_for
from wheelproof.model.locks import Lock
from wheelproof.model.origins import ArchiveOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.report import Change
from wheelproof.model.targets import Target

PLATFORMS = [Platform.parse(text) for text in ("linux", "linux_aarch64", "macos", "macosx_14_0_x86_64", "windows")]
LINUX, ARM_LINUX, MAC, INTEL_MAC, WINDOWS = PLATFORMS
URL = "https://ci:secret@index.example/oak.zip"


def oak(version, hashes="a", marker=None):
    return Pin("oak", Version(version), frozenset(hashes), marker)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([oak("1")], [oak("1.0")], []),
        ([Pin("oak", None)], [], []),
        ([oak("1")], [], [("1", None)]),
        ([oak("1")], [oak("2"), oak("3")], [("1", "2"), (None, "3")]),
        ([oak("1", "ab")], [oak("1", "bcd")], [("1", "1", None, 2, 1)]),
        ([oak("1", marker="x")], [oak("1")], [("1", "1", "now applies everywhere")]),
        ([oak("1")], [oak("1", marker="y"), oak("1", marker="x")], [("1", "1", "now applies where x or y")]),
        ([], [Pin("oak", None, origin=ArchiveOrigin(URL, URL))], [(None, "https://index.example/oak.zip")]),
    ],
)
def test_changes(old, new, expected):
    changes = changes_between(Lock("old", tuple(old)), Lock("new", tuple(new)))
    assert list(changes) == [Change("oak", *fields, files=("new",)) for fields in expected]


def test_a_first_lock_adds_every_pin_in_order_of_name():
    lock = Lock("new", (oak("1"), Pin("elm", Version("2"))))
    assert [(change.package, change.old) for change in changes_between(None, lock)] == [("elm", None), ("oak", None)]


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
