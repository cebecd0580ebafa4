"""The claim `version`: `__version__` agrees with the metadata."""

from collections.abc import Iterator

from wheelproof.model.claims import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.results import ClaimResult


def check_version(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    yield ClaimResult(ClaimKind.VERSION, release.files.name, "unchecked", reason="there is no check for it yet")
