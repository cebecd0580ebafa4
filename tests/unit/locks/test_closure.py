"""Walking a lock's dependencies for one target."""

from dataclasses import replace

import pytest
from kit.evidence import LINUX, WINDOWS, by_pin, file, inputs, known

from wheelproof.locks.closure import direct_requirements, extras_in, walk, wanted_anywhere
from wheelproof.model.origins import ArchiveOrigin
from wheelproof.model.pins import Via
from wheelproof.model.releases import Metadata

ON_WINDOWS = "; sys_platform == 'win32'"
URL = "https://files.example/a.whl"


def test_markers_are_those_of_the_target():
    pins = by_pin(known("a", "b" + ON_WINDOWS), known("b"), known("c"))
    given = inputs("a", "c" + ON_WINDOWS)
    assert set(walk(given, pins, LINUX).reached) == {"a"}
    assert set(walk(given, pins, WINDOWS).reached) == {"a", "b", "c"}


def test_an_extra_adds_only_its_own_dependencies_and_a_cycle_ends():
    pins = by_pin(known("a", "b", "c; extra == 'x'", "d; extra == 'y'"), known("b", "a[x]", "b"), known("c"))
    closure = walk(inputs("a"), pins, LINUX)
    assert closure.reached == {"a": {"", "x"}, "b": {""}, "c": {""}}
    assert [edge.extra for edge in closure.edges["c"]] == ["x"]
    assert closure.via("a") == {Via.file("in.txt"), Via("b")}
    assert closure.via("b") == {Via("a")}
    assert closure.missing == []


def test_every_pin_but_an_optional_one_can_be_a_root():
    pins = by_pin(known("a", extras=frozenset("x")), known("b", optional=True))
    assert walk(inputs(), pins, LINUX).reached == {}
    assert walk(inputs(), pins, LINUX, from_pins=True).reached == {"a": {"", "x"}}


def test_a_local_package_is_walked_through():
    found = direct_requirements(inputs("app[x]", "a", app=["b", "c; extra == 'x'"]), LINUX)
    assert [(item.name, str(item.via)) for item in found] == [("a", "-r in.txt"), ("b", "app"), ("c", "app")]


@pytest.mark.parametrize("metadata", [None, Metadata(("z",), is_dynamic=True), Metadata(("z",), fault="bad")])
def test_via_comments_stand_in_for_unread_metadata(metadata):
    unread = replace(known("a"), metadata=metadata)
    pins = by_pin(unread, known("b", via=(Via("a"),)), known("c", via=(Via("b"),)), known("d"))
    closure = walk(inputs("a"), pins, LINUX)
    assert set(closure.reached) == {"a", "b", "c"}
    assert closure.unread == {"a"}
    assert closure.missing == []


@pytest.mark.parametrize(
    ("given", "evidence", "conflicts"),
    [
        (inputs("a>1"), [known("a")], ["a>1"]),
        (inputs("a>1"), [known("a"), known("a", version="2")], []),
        (inputs("a==1+cpu"), [replace(known("a"), file=file(version=known("a", version="1+cpu").pin.version))], []),
        (inputs("a", constraints=["a>1", "b>1", "a>2" + ON_WINDOWS]), [known("a"), known("b")], ["a>1"]),
        (inputs("app>1", constraints=["app>2"], app=[]), [], ["app>1"]),
        (inputs(f"a @ {URL}"), [known("a")], [f"a @ {URL}"]),
        (inputs(f"a @ {URL}#x"), [known("a", origin=ArchiveOrigin(URL.replace("//", "//me:pw@"), URL))], []),
        (inputs(f"a @ {URL}"), [known("a", version=None)], []),
        (inputs("b"), [known("a"), known("b", f"a @ {URL}")], []),
    ],
)
def test_conflicts(given, evidence, conflicts):
    closure = walk(given, by_pin(*evidence), LINUX)
    assert [str(edge.requirement) for edge, _ in closure.conflicts] == conflicts


def test_wanted_anywhere_disregards_platforms_but_not_extras():
    given = inputs("app", "a[x]" + ON_WINDOWS, app=["b" + ON_WINDOWS])
    faulty = replace(known("c"), metadata=Metadata(("z",), fault="bad"))
    pins = by_pin(known("a", "c; extra == 'x'", "d; extra == 'y'"), known("b", "b"), faulty)
    assert wanted_anywhere(given, pins, walk(given, pins, LINUX)) == {"app", "a", "b", "c"}


def test_an_extra_can_be_on_either_side_of_a_comparison():
    assert extras_in('"a_b" == extra or (os_name == "nt" and extra == "c")') == {"a-b", "c"}
