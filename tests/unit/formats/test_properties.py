"""Seeded properties: the reader against the writer and against pip's parser, and our verdict against pip's."""

import itertools
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version
from pip._internal.exceptions import PipError
from pip._internal.req.constructors import install_req_from_parsed_requirement
from pip._internal.req.req_file import parse_requirements

from wheelproof.formats.locks import read_lock
from wheelproof.formats.locks.requirements import write_lock
from wheelproof.formats.requirements import Reader
from wheelproof.locks.merge import marker_for
from wheelproof.model.errors import WheelproofError
from wheelproof.model.locks import Header, Lock, Option
from wheelproof.model.pins import Pin, Via
from wheelproof.model.targets import Platform, Python, Target

PLATFORMS = [
    Platform.parse(name) for name in "linux manylinux_2_28_aarch64 macos macosx_13_0_x86_64 windows win_arm64".split()
]
names = st.from_regex(r"[a-z][a-z0-9]{0,4}(-[a-z0-9]{1,3})?", fullmatch=True)
versions = st.from_regex(r"(1!)?[0-9]{1,2}(\.[0-9]){0,2}(rc1)?(\.post2)?(\.dev3)?(\+cpu)?", fullmatch=True).map(Version)
pins = st.builds(
    Pin,
    names,
    versions,
    st.frozensets(st.binary(min_size=32, max_size=32).map(lambda raw: f"sha256:{raw.hex()}"), max_size=3),
    st.sampled_from([None, 'sys_platform == "win32"', 'os_name != "nt" or platform_machine == "arm64"']),
    st.frozensets(names, max_size=2),
    via=st.lists(names | st.just("-r a folder/main.in"), unique=True, max_size=3).map(
        lambda via: tuple(map(Via.parse, sorted(via)))
    ),
)
headers = st.builds(
    Header,
    st.sampled_from([Python(8), Python(11, 2), Python(14, free_threaded=True)]),
    st.lists(st.sampled_from(PLATFORMS), min_size=1, unique=True).map(tuple),
    st.just(("a folder/main.in",)),
    extras=st.lists(names, max_size=2).map(tuple),
    is_ours=st.just(True),
)
options = st.lists(
    st.sampled_from([Option("--no-index"), Option("--only-binary", ":all:", ":all:", via=(Via.file("a.in"),))])
)
A, B = (f"--hash=sha256:{digit * 64}" for digit in "1F")
heads = ["oak==1", "Elm.Tree [x] == 2.0", "fir>=1", "yew==1 ; os_name == 'nt'", "--pre", "-i file:///x", "# note", ""]
tails = [
    f" {A}",
    f" \\\n  {B}",
    f"\t{A}",
    " \\",
    " \\ ",
    " # note",
    "#x",
    "\n# note",
    " --hash sha256:" + "2" * 64,
    " '",
]
lines = st.builds(
    lambda head, rest: head + "".join(rest), st.sampled_from(heads), st.lists(st.sampled_from(tails), max_size=3)
)
files = st.builds(str.join, st.sampled_from(["\n", "\r\n"]), st.lists(lines, max_size=4))
scraps = [
    *heads,
    *tails,
    *[
        "-r",
        "-c",
        "-f",
        "-e",
        "@",
        ";",
        "[",
        "]",
        ":",
        "/",
        "\\",
        "${A}",
        "\x00",
        "\n",
        "file:",
        "file://[",
        "http://[",
        ".whl",
        "#sha256=",
        "a-1",
    ],
]


def read(data, name="pins.txt"):
    return read_lock(Path(name), Reader(Path()), data)


@settings(max_examples=60)
@given(st.lists(pins, max_size=5, unique_by=lambda pin: pin.name), options, headers)
def test_a_written_lock_reads_back_whole(some_pins, some_options, header):
    lock = Lock("pins.txt", tuple(sorted(some_pins, key=lambda pin: pin.name)), tuple(some_options), header)
    assert read(write_lock(lock).encode()) == lock


@settings(max_examples=500)
@given(
    st.binary() | st.lists(st.sampled_from([*scraps, " "])).map(lambda parts: "".join(parts).encode()), st.booleans()
)
def test_any_bytes_give_a_lock_or_our_own_error(data, is_pylock):
    try:
        lock = read(data, "pylock.toml" if is_pylock else "pins.txt")
    except WheelproofError as error:
        assert str(error)
    else:
        assert all(problem.file and problem.message for problem in lock.problems)


@settings(max_examples=500)
@given(files)
def test_the_reader_agrees_with_pips_parser(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "generated.txt"
    path.write_bytes(text.encode())
    ours = read(text.encode())
    try:
        theirs = [install_req_from_parsed_requirement(found) for found in parse_requirements(str(path), session=None)]
    except PipError:
        assert ours.problems
        return
    if ours.problems:  # what pip accepts is a finding only where it drops something, or takes a hash that nothing has
        assert any(word in p.message for word in ("drops", "ignores", "backslash", "hex digits") for p in ours.problems)
        return
    assert [(pin.name, pin.marker, pin.hashes) for pin in ours.pins] == [
        (
            found.name.lower().replace(".", "-"),
            found.markers and str(found.markers),
            {f"sha256:{digits.lower()}" for digits in found.hash_options.get("sha256", ())},
        )
        for found in theirs
    ]


def test_a_marker_selects_exactly_its_platforms():
    for size in range(1, len(PLATFORMS) + 1):
        for covered in itertools.combinations(PLATFORMS, size):
            for chosen in (part for count in range(size) for part in itertools.combinations(covered, count + 1)):
                marker = marker_for(chosen, covered)
                assert tuple(each for each in covered if Target(Python(12), each).matches(marker)) == chosen
