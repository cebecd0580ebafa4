"""The claim `upload`: the public index would take each file."""

from collections.abc import Iterator

from wheelproof.model.claims import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.results import ClaimResult


def check_upload(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    yield ClaimResult(ClaimKind.UPLOAD, release.files.name, "unchecked", reason="there is no check for it yet")
