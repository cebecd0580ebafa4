"""Which releases a resolver is shown, and why the others are hidden."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from kit import sdist, wheel
from kit.evidence import LINUX, WINDOWS
from packaging.version import Version

from wheelproof.index.cache import Cache
from wheelproof.index.client import Client
from wheelproof.index.pipconfig import PipConfig
from wheelproof.index.pool import Index
from wheelproof.index.sources import source_for
from wheelproof.index.store import Store
from wheelproof.model.errors import Unavailable
from wheelproof.model.pins import parse_requirement
from wheelproof.model.releases import BinaryPolicy, FilePolicy
from wheelproof.resolver.view import Hidden, HiddenCause, IndexView

ONE = Version("1.0")
CUTOFF = datetime(2020, 1, 1, tzinfo=UTC)
WINDOWS_ONLY = "py3-none-win_amd64"


def changed(view, policy=None, **fields):
    return replace(view, index=replace(view.index, policy=policy or FilePolicy()), **fields)


@pytest.fixture
def view(index, tmp_path):
    cache = Cache(tmp_path / "cache")
    client = Client(PipConfig(), cache, lambda *_: None, offline=False, timeout=10, connections=1)
    return IndexView(Index(client, Store(client, lambda: tmp_path), (source_for(index.url),)), LINUX)


@pytest.mark.parametrize(
    ("package", "options", "cause", "explanation"),
    [
        (wheel("a"), {"rejected": {("a", ONE): "broken"}}, HiddenCause.REJECTED, "broken"),
        (wheel("a", yanked=""), {}, HiddenCause.YANKED, "yanked (no reason given)"),
        (
            wheel("a"),
            {"policy": FilePolicy(cutoff=CUTOFF)},
            HiddenCause.TOO_NEW,
            "uploaded after the --exclude-newer date",
        ),
        (wheel("a", python=">=4"), {}, HiddenCause.REQUIRES_PYTHON, "requires Python >=4"),
        (
            sdist("a"),
            {"policy": FilePolicy(BinaryPolicy(only=frozenset("a")))},
            HiddenCause.BINARY_POLICY,
            "ruled out by --only-binary or --no-binary",
        ),
        (wheel("a", tag=WINDOWS_ONLY), {}, HiddenCause.NO_FILE, "no file fits the target"),
    ],
)
def test_a_hidden_version_has_a_cause(index, view, package, options, cause, explanation):
    index.publish(package)
    assert changed(view, **options).hidden("a", ONE) == Hidden(cause, explanation)


def test_only_the_versions_above_one_on_offer_are_explained(index, view):
    index.publish(wheel("a", "0.1", yanked="old"), wheel("a"), wheel("a", "2.0", yanked="bad"))
    assert view.hidden("a", ONE) is None
    assert list(view.explain(parse_requirement("a"))) == ["a 2.0: yanked (bad)"]
    assert list(view.explain(parse_requirement("a>2"))) == ["no release of a matches >2; the newest is 2.0"]
    assert next(view.explain(parse_requirement("b"))).startswith("b is not on ")


def test_a_cutoff_needs_upload_times(index, view):
    index.publish(wheel("a", uploaded=None))
    with pytest.raises(Unavailable, match="needs upload times"):
        changed(view, FilePolicy(cutoff=CUTOFF)).offered("a")


def test_wheels_first_hides_sdists_only_where_there_is_a_wheel(index, view):
    index.publish(wheel("a"), sdist("a", "2.0"), sdist("b"))
    choosy = replace(view, wheels_first=frozenset({":all:"}))
    assert [file.is_wheel for file in view.offered("a")] == [False, True]
    assert [file.is_wheel for file in choosy.offered("a")] == [True]
    assert [file.is_wheel for file in choosy.offered("b")] == [False]


def test_builds_see_the_wheels_of_the_host(index, view):
    index.publish(wheel("a", tag=WINDOWS_ONLY), wheel("b"))
    assert [file.kind for file in view.for_builds("a", view.offered("a"), WINDOWS)] == [WINDOWS_ONLY]
    assert view.for_builds("b", view.offered("b"), WINDOWS) == []
