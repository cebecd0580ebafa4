"""What the index said about a lock's pins. The checks are pure functions of this."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from wheelproof.model.pins import Pin
from wheelproof.model.releases import Advisory, IndexFile, Metadata, Release


@dataclass(frozen=True)
class Depth:
    """The checks that run only when they are asked for."""

    deep: bool = False
    audit: bool = False
    uploaded_before: datetime | None = None
    trusts_cache: bool = False


@dataclass(frozen=True)
class Evidence:
    """One pin on one target. A field is None where the answer could not be had, or does not apply."""

    pin: Pin
    release: Release | None = None
    file: IndexFile | None = None  # the one that pip would install
    metadata: Metadata | None = None
    mismatch: str | None = None
    advisories: tuple[Advisory, ...] = ()
    outage: str | None = None

    @property
    def requires_python(self) -> str | None:
        return (self.file and self.file.requires_python) or (self.metadata and self.metadata.requires_python) or None


EvidenceByPin = Mapping[Pin, Evidence]
