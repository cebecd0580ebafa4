"""The claim `wheels`: each target has a wheel."""

from collections.abc import Iterator

from wheelproof.model.claims import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.results import ClaimResult


def check_wheels(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    yield ClaimResult(ClaimKind.WHEELS, release.files.name, "unchecked", reason="there is no check for it yet")
