"""What a release promises its users, and how each promise was checked."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

How = Literal["ran", "read", "unchecked"]
ClaimStatus = Literal["passed", "failed", "skipped", "incomplete"]


class ClaimKind(StrEnum):
    """In the order in which the report lists them."""

    PYTHON = "python"
    PLATFORM = "platform"
    NEWEST = "newest"
    LOWEST = "lowest"
    EXTRA = "extra"
    SCRIPT = "script"
    VERSION = "version"
    SDIST = "sdist"
    CONTENTS = "contents"
    WHEELS = "wheels"
    UPLOAD = "upload"


@dataclass(frozen=True)
class Claim:
    """One promise of a release. `subject` is such as `3.9`, `windows` or the name of an extra."""

    claim: str
    subject: str
    how: How
    status: ClaimStatus
    reason: str | None = None
    package: str | None = None
