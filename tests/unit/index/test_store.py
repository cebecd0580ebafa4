"""How downloads are checked, and reading by ranges."""

import hashlib
import io
import random
import zipfile

import pytest
from packaging.version import Version

from wheelproof.index.ranges import RangeFile
from wheelproof.index.store import checked_sha256, require_archive
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.releases import IndexFile, IndexSource

SOURCE = IndexSource("https://index.example/invented-token/simple", "https://index.example/${TOKEN}/simple")
FILE = IndexFile("oak", Version("1"), "oak-1.tar.gz", "sdist", SOURCE)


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
