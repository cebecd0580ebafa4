"""The claim `contents`: the wheel lacks no file of its packages."""

from collections.abc import Iterator

from wheelproof.model.claims import ClaimKind
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.results import ClaimResult


def check_contents(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    yield ClaimResult(ClaimKind.CONTENTS, release.files.name, "unchecked", reason="there is no check for it yet")
