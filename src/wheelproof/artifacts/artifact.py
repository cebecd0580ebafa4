"""What a wheel, an sdist and a source tree have in common, so that one can be compared with another."""

import base64
import hashlib
from collections.abc import Collection, Mapping
from typing import IO, Protocol

CHUNK_BYTES = 2**20


class Artifact(Protocol):
    @property
    def paths(self) -> Collection[str]:
        """Its files, relative to its root, with forward slashes."""

    @property
    def digests(self) -> Mapping[str, str]:
        """The SHA-256 of each file, in RECORD's form."""

    def read(self, path: str) -> bytes:
        """One whole file. Raises KeyError if it is not among `paths`."""


def record_form(algorithm: str, digest: bytes) -> str:
    encoded = base64.urlsafe_b64encode(digest).rstrip(b"=")
    return f"{algorithm}={encoded.decode()}"


def digest_of(stream: IO[bytes], algorithm: str = "sha256") -> str:
    """Hash a stream without holding it in memory, and give the result in RECORD's form."""
    digest = hashlib.new(algorithm)
    while chunk := stream.read(CHUNK_BYTES):
        digest.update(chunk)
    return record_form(algorithm, digest.digest())
