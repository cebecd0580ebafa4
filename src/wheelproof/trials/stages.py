"""What came of each part of a trial."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from wheelproof.index.store import Mismatch
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.report import PytestResult, StepKind
from wheelproof.project.settings import Settings

_log = logging.getLogger(__name__)


@dataclass
class Stage:
    """Installing, importing, the commands or the tests, in one environment."""

    kind: StepKind
    subject: str
    findings: list[Finding] = field(default_factory=list)
    reason: str | None = None
    outage: str | None = None
    is_cut_short: bool = False  # by its findings
    is_skipped: bool = False
    duration: float = 0.0
    skipped_modules: dict[str, str] = field(default_factory=dict)  # each with its reason
    tests: list[PytestResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def test_counts(self) -> str:
        """Such as "1 failed, 12 passed"."""
        outcomes = Counter(test.outcome for test in self.tests)
        return ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))

    def passed(self, settings: Settings) -> bool:
        if self.outage or self.is_cut_short or self.is_skipped:
            return False
        return not any(map(settings.fails, self.findings))


@contextlib.contextmanager
def running(kind: StepKind, subject: str) -> Iterator[Stage]:
    """Time a stage. A defect or an outage ends the block, and is kept in the stage rather than raised."""
    stage = Stage(kind, subject)
    _log.info("%s %s", kind, subject)
    started = time.monotonic()
    try:
        yield stage
    except Defect as defect:
        stage.findings += defect.findings
        stage.is_cut_short = True
    except Mismatch as mismatch:
        stage.findings.append(Rule.HASH_MISMATCH.at(None, str(mismatch)))
        stage.is_cut_short = True
    except Unavailable as outage:
        stage.outage = str(outage)
    stage.duration = time.monotonic() - started


def with_extra(finding: Finding, extra: str) -> Finding:
    """Say in a finding which extra was installed, if one was."""
    if not extra:
        return finding
    return replace(finding, message=f"with the extra {extra}: {finding.message}")
