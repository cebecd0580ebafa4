"""The three ways in which work stops early, one for each exit status other than 0."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wheelproof.model.findings import Finding


class WheelproofError(Exception):
    """The root of every exception that wheelproof raises on purpose."""


class UsageError(WheelproofError):
    """Wrong arguments or settings, or a named file that cannot be read or written."""


class Unavailable(WheelproofError):
    """Something could not be checked. This is neither a pass nor a defect."""


class Defect(WheelproofError):
    """Findings that leave the current step nothing to go on with."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("; ".join(finding.message for finding in findings))
        self.findings = findings

    def in_file(self, file: str | None) -> Defect:
        """The same findings, in a file of this name. A built file's own path is a temporary one."""
        return Defect(*(replace(finding, file=file) for finding in self.findings))


class NoTests(Unavailable):
    """pytest collected nothing, so nothing was checked."""
