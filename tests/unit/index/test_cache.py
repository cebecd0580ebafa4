"""What is cached, and what is kept out of the cache."""

import pytest
from packaging.version import Version

from wheelproof.index.cache import Cache, CachedDocument, read_record, scrubbed, write_record
from wheelproof.index.sources import source_for
from wheelproof.model.releases import SDIST, IndexFile, IndexSource

SOURCE = IndexSource("https://index.example/invented-token/simple", "https://index.example/${TOKEN}/simple")
URL = "https://index.example/oak/"
FILE = IndexFile("oak", Version("1"), "oak-1.tar.gz", "sdist", SOURCE)


def test_a_record_keeps_what_a_cutoff_needs(tmp_path):
    remote = IndexFile(
        "oak", None, "oak-1.tar.gz", SDIST, source_for("https://index.example"), upload_time="2024-06-01"
    )
    local = IndexFile("oak", None, "oak-1.zip", SDIST, source_for(str(tmp_path)))
    write_record(Cache(tmp_path), "key", [remote, local])
    recalled = read_record(Cache(tmp_path), "key", "oak")
    assert [(file.uploaded, file.source.is_local) for file in recalled] == [(remote.uploaded, False), (None, True)]


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path)


@pytest.mark.parametrize(
    ("body", "clean"),
    [
        (b"https://me:pass@index.example/a", b"https://index.example/a"),
        (b'"a?x=1&amp;token=abc">', b'"a?x=1&amp;token=****">'),
        (b"/invented-token/simple", b"/****/simple"),
    ],
)
def test_secrets_are_scrubbed(body, clean):
    assert scrubbed(body, SOURCE) == clean


def test_a_new_copy_replaces_the_old_one(cache):
    CachedDocument(cache, URL).save(b"old", SOURCE, etag="1", final_url=URL)
    CachedDocument(cache, URL).save(b"new", SOURCE, etag="2", final_url=f"{URL}moved/")
    cached = CachedDocument(cache, URL)
    assert cached.body() == b"new"
    assert cached.etag == "2"
    assert cached.base == f"{URL}moved/"
    assert cache.read("pages", f"{URL} 1") is None


def test_a_scrubbed_copy_is_never_revalidated(cache):
    CachedDocument(cache, URL).save(b"a?token=abc", SOURCE, etag="1", final_url=f"{URL}?token=abc")
    cached = CachedDocument(cache, URL)
    assert cached.body() == b"a?token=****"
    assert cached.etag is None
    assert cached.base == URL


def test_absence_is_cached(cache):
    assert not CachedDocument(cache, URL).is_absent
    CachedDocument(cache, URL).save_absence()
    assert CachedDocument(cache, URL).is_absent


def test_a_record_keeps_a_file_but_not_its_address(cache):
    file = FILE._replace(hashes=frozenset({"sha256:aa"}), requires_python=">=3.9")
    assert read_record(cache, "key", "oak") == ()
    write_record(cache, "key", [file._replace(base=URL, href="oak-1.tar.gz")])
    assert read_record(cache, "key", "oak") == (file._replace(source=IndexSource("", "the cache")),)
