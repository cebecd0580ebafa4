"""The claim `sdist`: the sdist builds the same wheel."""

from collections.abc import Iterator

from wheelproof.model.claims import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.results import ClaimResult


def check_sdist(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    yield ClaimResult(ClaimKind.SDIST, release.files.name, "unchecked", reason="there is no check for it yet")
