"""Choosing sources, and lending logins."""

import pytest

from wheelproof.index.pipconfig import PipConfig
from wheelproof.index.sources import IndexChoice, source_for
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import Option

MAIN = "https://index.example/simple"
OTHER = "https://other.example/simple"
PIP = PipConfig(index_url="https://me:p%40ss@index.example/simple/")


def option(name, value=""):
    return Option(name=name, value=value, written=value)


@pytest.mark.parametrize("url", ["ftp://index.example", "https://", "https://index.example:0", "http://a.example:x"])
def test_an_unusable_url_is_refused(url):
    with pytest.raises(UsageError, match="not an http, https or file URL"):
        source_for(url)


@pytest.mark.parametrize(
    ("settings", "lines", "urls"),
    [
        ({}, [], [MAIN]),
        ({}, [("--index-url", OTHER)], [OTHER]),
        ({}, [("--extra-index-url", OTHER), ("--pre",)], [MAIN, OTHER]),
        ({}, [("--no-index",), ("--find-links", OTHER)], [OTHER]),
        ({"index_url": MAIN}, [("--index-url", OTHER), ("--no-index",)], [MAIN]),
        ({"extra_index_urls": (OTHER,)}, [("--index-url", OTHER)], [OTHER]),
        ({"no_index": True, "find_links": (OTHER,)}, [], [OTHER]),
    ],
)
def test_settings_and_lines_choose_the_sources(settings, lines, urls):
    sources = IndexChoice(PIP, **settings).sources([option(*line) for line in lines])
    assert [source.url for source in sources] == urls


@pytest.mark.parametrize(("url", "login"), [(MAIN, ("me", "p@ss")), (f"{MAIN}/team", None)])
def test_a_login_is_lent_only_to_its_own_index(url, login):
    (source,) = IndexChoice(PIP).sources([option("--index-url", url)])
    assert source.login == login


def test_a_line_either_repeats_or_overrides_the_settings():
    choice = IndexChoice(PIP)
    same = option("--index-url", MAIN)
    other = option("--index-url", OTHER)
    assert choice.has(same)
    assert not choice.has(other)
    assert list(choice.overriding([same, other])) == [other]
    assert list(choice.overriding([other], known=[other])) == []
