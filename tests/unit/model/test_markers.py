"""Conditions mean what their markers mean, and are written briefly."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelproof.model.markers import ALWAYS, NEVER, marker_of, parse_condition
from wheelproof.model.targets import Target

TARGETS = [
    Target.parse(f"{python} {platform}")
    for python in ("3.9", "3.10.0", "3.10.2", "3.10.3", "3.10", "3.11.0", "3.12")
    for platform in ("linux", "macos", "windows")
]
VERSION_TESTS = st.builds(
    "{} {} '{}'".format,
    st.sampled_from(["python_version", "python_full_version"]),
    st.sampled_from(["<", "<=", "==", "!=", ">=", ">"]),
    st.sampled_from(["3", "3.10", "3.10.2", "3.11", "3.11.0"]),
)
OTHER_TESTS = st.sampled_from(
    [
        "python_full_version == '3.10.*'",
        "python_full_version != '3.9.*'",
        "python_full_version >= '3.11.0a1'",
        "python_full_version ~= '3.10.2'",
        "sys_platform == 'win32'",
        "sys_platform != 'win32'",
        "sys_platform != 'linux'",
        "sys_platform < 'linux'",
        "sys_platform >= 'linux'",
        "'darwin' == sys_platform",
        "platform_machine == 'arm64'",
        "platform_machine in 'x86_64 AMD64'",
        "'arm' not in platform_machine",
        "platform_release >= '20'",
    ]
)


@st.composite
def markers(draw, depth=3):
    if not depth or draw(st.booleans()):
        return draw(VERSION_TESTS | OTHER_TESTS)
    joint = draw(st.sampled_from(["and", "or"]))
    return f"({draw(markers(depth - 1))} {joint} {draw(markers(depth - 1))})"


def rewritten(marker):
    return marker_of(parse_condition(marker, {}))


@given(markers())
def test_a_rewritten_marker_gives_the_same_answers(marker):
    short = rewritten(marker)
    assert [target.matches(short) for target in TARGETS] == [target.matches(marker) for target in TARGETS]


@given(markers(), markers())
def test_equal_meanings_are_one_object(first, second):
    left = parse_condition(first, {})
    right = parse_condition(second, {})
    assert left & right is right & left
    assert left | (left & right) is left
    assert ~(left | right) is ~left & ~right


@pytest.mark.parametrize(
    ("marker", "short"),
    [
        ("python_full_version < '3.10' or python_full_version >= '3.10'", None),
        ("python_full_version < '3.10' or python_full_version == '3.10.*'", 'python_version < "3.11"'),
        ("python_full_version <= '3.11'", 'python_full_version < "3.11.1"'),
        ("os_name == 'nt' or (os_name != 'nt' and sys_platform == 'x')", 'sys_platform == "x" or os_name == "nt"'),
        ("sys_platform == 'linux' and sys_platform != 'win32'", 'sys_platform == "linux"'),
    ],
)
def test_markers_are_shortened(marker, short):
    assert rewritten(marker) == short


def test_an_extra_stands_for_where_it_is_asked_for():
    windows = parse_condition("os_name == 'nt'", {})
    assert parse_condition("extra != 'gpu'", {"gpu": windows}) is ~windows
    assert parse_condition("extra == 'gpu'", {"gpu": ALWAYS}) is ALWAYS
    assert parse_condition("extra == 'gpu'", {}) is NEVER


@pytest.mark.parametrize("marker", ["(", "os_name", "os_name == 'nt' and", "os_name == 'nt')", "x == 'y'", "(" * 5000])
def test_other_text_is_refused(marker):
    with pytest.raises(ValueError, match="is not a marker"):
        parse_condition(marker, {})
