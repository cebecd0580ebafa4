"""What holds for any project and any edit of it, while the index stays as it is."""

import json
import os
import re
import shlex
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kit import Server, sdist, wheel

import wheelproof

EXAMPLES = 6
LATE = "2025-01-01T00:00:00Z"
FLAGS = {
    "--platform": "platforms",
    "--extra": "extras",
    "--only-binary": "only_binary",
    "--constraint": "constraints",
    "--exclude-newer": "exclude_newer",
}


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """The keywords for an index that no test changes."""
    with Server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        oak_needs = ["elm; sys_platform == 'win32'", "fir; extra == 'x'"]
        server.publish(wheel("oak", needs=oak_needs, extras=["x"]))
        server.publish(wheel("oak", "2.0", ["elm>=2", "yew; extra == 'x'"], extras=["x"], uploaded=LATE))
        server.publish(wheel("elm"), wheel("elm", "2.0"), wheel("elm", "3.0", uploaded=LATE))
        server.publish(wheel("fir"), sdist("fir", "2.0"))
        server.publish(sdist("yew"), wheel("yew", uploaded=LATE), wheel("yew", "0.5"))
        server.publish(wheel("ash", tag="py3-none-win_amd64"), wheel("ash", "0.5", ["elm<3"]))
        cache = tmp_path_factory.mktemp("cache")
        yield {"index_url": server.url, "engine": "uv", "cache_dir": cache, "python": "3.12"}


def some_of(*values):
    return st.lists(st.sampled_from(values), max_size=2, unique=True)


MARKERS = ["", "", "; sys_platform == 'win32'", "; sys_platform != 'win32'", "; python_version < '3.9'"]
LINES = st.lists(
    st.builds(
        str.__add__,
        st.sampled_from(["oak", "oak[x]", "oak<2", "elm", "elm<3", "fir", "yew", "ash"]),
        st.sampled_from(MARKERS),
    ),
    max_size=3,
)
PARTS = {
    "main": LINES,
    "dev": LINES,
    "layer": st.sampled_from(["", "-c main.txt", "-r main.txt"]),
    "dependencies": LINES,
    "extra": LINES,
    "group": LINES,
    "extras": some_of("more"),
    "groups": st.sampled_from([["a"], ["a", "b"]]),
    "constraints": some_of("elm<2", "elm<3", "oak<2", "fir<2; sys_platform == 'win32'"),
    "platforms": st.sampled_from([["linux"], ["windows"], ["linux", "windows"], ["linux", "macos", "windows"]]),
    "policy": some_of('exclude-newer = "2024-06-01"', 'only-binary = [":all:"]', 'no-binary = ["yew"]', "pre = true"),
}
PROJECTS = st.fixed_dictionaries(PARTS)
EDITS = st.sampled_from(list(PARTS)).flatmap(lambda name: st.fixed_dictionaries({name: PARTS[name]}))
PLAIN = {name: [] for name in PARTS} | {"layer": "", "groups": ["a"], "platforms": ["linux", "windows"]}


def write_project(parts):
    Path("requirements").mkdir(exist_ok=True)
    Path("requirements/main.in").write_text("\n".join(parts["main"]))
    Path("requirements/dev.in").write_text("\n".join([parts["layer"], *parts["dev"]]))
    Path("limits.txt").write_text("\n".join(parts["constraints"]))
    Path("tight.txt").write_text("elm<3")
    lines = [
        '[project]\nname = "app"\nversion = "1"',
        f"dependencies = {json.dumps(parts['dependencies'])}",
        f"optional-dependencies.more = {json.dumps(parts['extra'])}",
        'optional-dependencies.other = ["yew"]',
        f"[dependency-groups]\na = []\nb = {json.dumps(parts['group'])}",
        '[tool.wheelproof]\nconstraints = ["limits.txt"]',
        f"extras = {json.dumps(parts['extras'])}",
        f"platforms = {json.dumps(parts['platforms'])}",
        f"locks.tools.groups = {json.dumps(parts['groups'])}",
        *parts["policy"],
    ]
    Path("pyproject.toml").write_text("\n".join(lines))


@contextmanager
def edited(parts, edit, shelf):
    """A project that was locked, and then edited. Yields whether the locking worked."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_project(parts)
        is_locked = wheelproof.lock(**shelf).ok
        if is_locked:
            check = wheelproof.lock(check=True, **shelf)
            assert check.ok, check.findings
        write_project(parts | edit)
        yield is_locked


@settings(max_examples=EXAMPLES)
@given(PROJECTS, EDITS)
@example(PLAIN | {"main": ["elm"]}, {"main": ["elm; sys_platform == 'win32'"]})
@example(PLAIN | {"main": ["elm; sys_platform == 'win32'"]}, {"main": ["elm"]})
@example(PLAIN | {"main": ["elm; sys_platform == 'win32'"]}, {"platforms": ["linux"]})
@example(PLAIN | {"main": ["elm; sys_platform == 'win32'"]}, {"platforms": ["windows"]})
@example(PLAIN | {"main": ["fir"]}, {"policy": ['only-binary = [":all:"]']})
@example(PLAIN | {"main": ["elm"]}, {"policy": ['only-binary = [":all:"]']})
@example(PLAIN | {"main": ["elm"]}, {"policy": ['exclude-newer = "2024-06-01"']})
@example(PLAIN | {"group": ["elm"], "groups": ["a", "b"]}, {"groups": ["a"]})
@example(PLAIN | {"extra": ["elm"], "extras": ["more"]}, {"extras": []})
def test_the_check_fails_exactly_when_locking_would_change_a_pin(shelf, parts, edit):
    with edited(parts, edit, shelf) as is_locked:
        if not is_locked:
            return
        check = wheelproof.lock(check=True, **shelf)
        relocked = wheelproof.lock(**shelf)
        # A lock must also record each platform that the settings name.
        gains_platform = not set(edit.get("platforms", ())) <= set(parts["platforms"])
        is_current = relocked.ok and not relocked.changes and not gains_platform
        assert check.ok == is_current, (check.findings, relocked.findings, relocked.changes)


def keywords_of(hint):
    """The keywords for the `wheelproof lock` command that a fix names."""
    words = shlex.split(re.search(r"`wheelproof lock(.*?)`", hint)[1])
    keywords = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        if flag == "--exclude-newer":
            keywords[FLAGS[flag]] = value
        elif flag != "--python":
            keywords.setdefault(FLAGS[flag], []).append(value)
    return keywords


ARGUMENTS = st.sampled_from(
    [
        {},
        {"platforms": ["macos"]},
        {"extras": ["other"]},
        {"only_binary": [":all:"]},
        {"constraints": ["tight.txt"]},
        {"exclude_newer": "2024-06-01"},
    ]
)


@settings(max_examples=EXAMPLES)
@given(PROJECTS, EDITS, ARGUMENTS)
@example(PLAIN, {}, {"extras": ["other"]})
@example(PLAIN | {"main": ["elm"]}, {}, {"constraints": ["tight.txt"]})
@example(PLAIN | {"main": ["ash"], "platforms": ["windows"]}, {}, {"platforms": ["macos"]})
def test_following_a_fix_clears_its_finding(shelf, parts, edit, arguments):
    with edited(parts, edit, shelf):
        check = wheelproof.lock(check=True, **shelf, **arguments)
        for hint in {finding.hint for finding in check.findings}:
            fixed = wheelproof.lock(**shelf, **keywords_of(hint))
            if not fixed.ok:
                assert "unresolvable" in [finding.code for finding in fixed.findings], fixed
                return
        assert wheelproof.lock(check=True, **shelf, **arguments).findings == ()
