"""Whether the bytes that a source served are the file that it lists."""

from pathlib import Path

from wheelproof.formats.metadata import ZIP_ERRORS
from wheelproof.formats.wheelfile import MAX_UNPACKED_BYTES
from wheelproof.model.errors import Unavailable, WheelproofError
from wheelproof.model.releases import IndexFile
from wheelproof.system.files import file_digest

# sha256 is computed anyway. The blake and shake families are left out, since their names do not fix a length.
_ALGORITHMS = ("sha256", "sha512", "sha384", "sha3_512", "sha3_384", "sha3_256", "sha3_224", "sha224", "sha1", "md5")


class Mismatch(WheelproofError):
    """The bytes that were served are not the ones that the index lists."""


def require_archive(file: IndexFile, path: Path) -> None:
    """Raise Unavailable if a download is an error page or was cut off, since that is no fault of the release."""
    label = file.source.label
    with path.open("rb") as stream:
        start = stream.read(512).lstrip()
    if not start or start.startswith((b"<", b"{")):
        raise Unavailable(f"{label}: it sent a login or error page in place of {file.filename}")
    is_short = file.size is not None and path.stat().st_size < file.size
    if is_short and _is_cut_off(path):
        raise Unavailable(f"{label}: the download of {file.filename} was cut off")
    if not file.hashes and _is_cut_off(path):
        raise Unavailable(f"{label}: what it sent for {file.filename} is not a whole archive")


def checked_sha256(file: IndexFile, path: Path) -> str:
    """The sha256 of the bytes at `path`. Raises Mismatch if they do not have the hash that the index lists."""
    sha256 = file_digest(path)
    listed = _listed_hash(file)
    if not listed:
        return sha256
    algorithm, _, expected = listed.partition(":")
    actual = sha256
    if algorithm != "sha256":
        actual = file_digest(path, algorithm)
    if actual != expected:
        raise Mismatch(f"{file.filename} was served with {algorithm} {actual}, but the index lists {expected}")
    return sha256


def _listed_hash(file: IndexFile) -> str | None:
    """The best of the file's hashes that can be checked."""
    for algorithm in _ALGORITHMS:
        for digest in sorted(file.hashes):
            if digest.startswith(f"{algorithm}:"):
                return digest
    return None


def _is_cut_off(path: Path) -> bool:
    import gzip
    import zipfile

    if path.suffix in (".whl", ".zip"):
        return not zipfile.is_zipfile(path)
    if path.suffix in (".gz", ".tgz"):
        try:
            with gzip.open(path) as stream:
                stream.seek(MAX_UNPACKED_BYTES)
        except (OSError, *ZIP_ERRORS):
            return True
    return False
