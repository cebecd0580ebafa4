"""What is cached, how downloads are checked, and reading by ranges."""

import hashlib
import io
import random
import zipfile

import pytest
from packaging.version import Version

from wheelproof.index.cache import Cache, CachedDocument, read_record, scrubbed, write_record
from wheelproof.index.ranges import RangeFile
from wheelproof.index.store import checked_sha256, require_archive
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.releases import IndexFile, IndexSource

SOURCE = IndexSource("https://index.example/invented-token/simple", "https://index.example/${TOKEN}/simple")
URL = "https://index.example/oak/"
FILE = IndexFile("oak", Version("1"), "oak-1.tar.gz", "sdist", SOURCE)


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


@pytest.mark.parametrize(
    ("content", "size", "cause"),
    [
        (b"", None, "login or error page"),
        (b" <html>", None, "login or error page"),
        (b"\x1f\x8b", 100, "was cut off"),
        (b"\x1f\x8b", None, "not a whole archive"),
    ],
)
def test_a_failed_download_is_no_fault_of_the_release(tmp_path, content, size, cause):
    path = tmp_path / FILE.filename
    path.write_bytes(content)
    with pytest.raises(Unavailable, match=cause):
        require_archive(FILE._replace(size=size), path)


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_a_download_must_have_the_listed_hash(tmp_path, algorithm):
    digits = hashlib.new(algorithm, b"right").hexdigest()
    file = FILE._replace(hashes=frozenset({f"{algorithm}:{digits}"}))
    path = tmp_path / FILE.filename
    path.write_bytes(b"right")
    assert checked_sha256(file, path) == hashlib.sha256(b"right").hexdigest()
    path.write_bytes(b"wrong")
    with pytest.raises(Mismatch, match=f"served with {algorithm}"):
        checked_sha256(file, path)


def test_a_member_is_read_without_the_rest_of_the_archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("first", "wanted")
        archive.writestr("large", random.Random(0).randbytes(1_000_000))
    whole = stream.getvalue()
    sizes = []

    def fetch(start, stop):
        sizes.append(stop - start)
        return whole[start:stop]

    with zipfile.ZipFile(RangeFile(len(whole), whole[-30:], fetch)) as archive:
        assert archive.read("first") == b"wanted"
    assert sum(sizes) < len(whole) / 4
