"""Which files of an index a run may use. Locking, checking, installing and building all go by this one value."""

from dataclasses import dataclass, field
from datetime import datetime

from wheelproof.model.pins import BinaryPolicy


@dataclass(frozen=True)
class FilePolicy:
    binary: BinaryPolicy = field(default_factory=BinaryPolicy)
    cutoff: datetime | None = None  # files that were uploaded since are left out
