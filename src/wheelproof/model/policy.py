"""Which files of an index a run may use. Locking, checking, installing and building all go by this one value."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from wheelproof.model.binary_policy import BinaryPolicy
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.releases import IndexFile


@dataclass(frozen=True)
class FilePolicy:
    binary: BinaryPolicy = field(default_factory=BinaryPolicy)
    cutoff: datetime | None = None  # files that were uploaded since are left out

    def is_too_new(self, file: IndexFile) -> bool:
        """Whether the file is known to have been uploaded since the cut-off."""
        if not self.cutoff:
            return False
        uploaded = file.uploaded
        return uploaded is not None and uploaded >= self.cutoff

    def lacks_date(self, file: IndexFile) -> bool:
        """Whether the cut-off cannot be applied to the file. A local folder has no dates, and counts as old."""
        return self.cutoff is not None and not file.source.is_local and not file.uploaded

    def old_enough(self, files: Iterable[IndexFile]) -> list[IndexFile]:
        return [file for file in files if not self.is_too_new(file)]

    def forbids_direct(self, file: IndexFile) -> bool:
        """Whether a file that a URL names is ruled out. Only an sdist can be, since building it runs its code."""
        return not file.is_wheel and not self.binary.allows(file.name, wheel=False)


def forbidden_sdist(subject: Pin | Requirement) -> Finding:
    """The finding for a URL that names an sdist, where only wheels are allowed."""
    name = subject.name
    message = f"the URL of {name} names an sdist, which --only-binary rules out"
    hint = f"give the URL of a wheel, or allow the build with `--no-binary {name}`"
    return Rule.NO_INSTALLABLE_FILE.at(subject, message, hint)
