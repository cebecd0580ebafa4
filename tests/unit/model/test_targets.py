"""Pythons, their patch releases, platforms and targets as values."""

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.model.targets import Platform, Python, Target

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


@pytest.mark.parametrize(
    "text",
    ["3.11 win_amd64", "3.8.2 manylinux_2_17_aarch64", "3.14t macosx_14_0_arm64", "3.12 musllinux_1_2_x86_64"],
)
def test_a_target_is_read_as_it_is_written(text):
    assert str(Target.parse(text)) == text


@pytest.mark.parametrize("text", ["", "3.11", "3.11 linux windows"])
def test_a_target_has_two_parts(text):
    with pytest.raises(UsageError, match="is not a target"):
        Target.parse(text)


@pytest.mark.parametrize(("text", "words"), [("2.7", "not a Python"), ("3.7", "too old"), ("3.12t", "free-threaded")])
def test_a_python_that_cannot_be_a_target(text, words):
    with pytest.raises(UsageError, match=words):
        Python.parse(text)


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        (" Windows ", "win_amd64"),
        ("linux_aarch64", "manylinux_2_28_aarch64"),
        ("manylinux2014_i686", "manylinux_2_17_i686"),
    ],
)
def test_a_platform_has_one_spelling(text, tag):
    assert str(Platform.parse(text)) == tag


@pytest.mark.parametrize("text", ["any", "macosx_14_0_aarch64", "manylinux_2_28_arm64", "musllinux_2_0_x86_64"])
def test_what_is_no_platform(text):
    with pytest.raises(UsageError, match="is not a platform"):
        Platform.parse(text)


@pytest.mark.parametrize(
    ("platform", "release"),
    [
        ("macosx_10_15_x86_64", "19.0.0"),
        ("macos", "23.0.0"),
        ("macosx_26_0_arm64", "25.0.0"),
        ("windows", "10"),
        ("linux", "6.0.0"),
    ],
)
def test_the_kernel_release(platform, release):
    assert Target.parse(f"3.11 {platform}").environment["platform_release"] == release


def test_the_more_specific_wheel_ranks_first():
    target = Target.parse("3.13t linux")
    assert target.rank("cp313-cp313t-manylinux2014_x86_64") < target.rank("py2.py3-none-any")
    assert target.rank("cp313-cp313-manylinux2014_x86_64") is None
    assert target.rank("nonsense") is None
