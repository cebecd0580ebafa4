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
    exact: bool = False  # a pin is unused if these very targets can do without it
    ignores_caps: bool = False  # on Requires-Python, as uv does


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


EvidenceByPin = Mapping[Pin, Evidence]
