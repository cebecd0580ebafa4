"""What came of checking one claim."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from wheelproof.index.store import Mismatch
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.report import ClaimKind, How
from wheelproof.model.targets import Target
from wheelproof.trials.stages import Stage


@dataclass
class ClaimResult:
    """Results for one kind and subject are merged in the report, so a check may give one for each wheel.

    One that is `unchecked` with no outage was left out on purpose, and its `reason` says why.
    """

    kind: ClaimKind
    subject: str
    how: How
    findings: list[Finding] = field(default_factory=list)
    outage: str | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    skipped_modules: dict[str, str] = field(default_factory=dict)

    def leave_unchecked(self, reason: str) -> None:
        self.how = "unchecked"
        self.reason = reason

    def add_stages(self, stages: Iterable[Stage], target: Target) -> None:
        """Take over what a trial found."""
        for stage in stages:
            self.findings += [finding.on(target) for finding in stage.findings]
            self.outage = self.outage or stage.outage
            self.notes += stage.notes
            self.skipped_modules |= stage.skipped_modules


@contextlib.contextmanager
def checking(kind: ClaimKind, subject: str, how: How) -> Iterator[ClaimResult]:
    """Check a claim. A defect or an outage ends the block, and is kept in the result rather than raised."""
    result = ClaimResult(kind, subject, how)
    try:
        yield result
    except Defect as defect:
        result.findings += defect.findings
    except Mismatch as mismatch:
        result.findings.append(Rule.HASH_MISMATCH.at(None, str(mismatch)))
    except Unavailable as outage:
        result.outage = str(outage)


def as_warning(finding: Finding) -> Finding:
    return replace(finding, severity="warning")
