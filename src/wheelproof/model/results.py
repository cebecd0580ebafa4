"""What every step and every check returns. A report's steps and claims are two views of the results."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.report import ClaimKind, How, PytestResult, SkipCause

_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    """A claim that a result bears on: with these of its targets, or else with all."""

    kind: ClaimKind
    subject: str
    targets: tuple[str, ...] = ()


CONTENTS = Topic(ClaimKind.CONTENTS, "files")
NEWEST_DEPENDENCIES = Topic(ClaimKind.NEWEST, "dependencies")


@dataclass
class Result:
    """What was checked, where and how, and what was found.

    A `with` block does the work. A Defect or an Unavailable ends the block, and is kept here rather than raised.
    """

    step: str = ""  # empty if it only bears on claims
    subject: str | None = None  # the lock, the wheel or the script
    targets: Sequence[object] = ()
    claims: Sequence[Topic] = ()
    package: str | None = None  # whose claims they are
    how: How = "ran"
    reason: str | None = None
    unclaimed: Collection[object] = ()  # targets that the subject allows but does not name, where a fault is a warning
    findings: list[Finding] = field(default_factory=list)
    outages: dict[str, str] = field(default_factory=dict)  # by target, with "" for all of them
    is_cut_short: bool = False  # by its findings
    skip_cause: SkipCause | None = None
    duration: float = 0.0
    notes: list[str] = field(default_factory=list)
    skipped_modules: dict[str, str] = field(default_factory=dict)  # each with its reason
    tests: list[PytestResult] = field(default_factory=list)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.targets))

    def findings_on(self, labels: Sequence[str]) -> list[Finding]:
        """The findings that concern one of these targets. With none named, all do."""
        return [each for each in self.findings if not labels or not each.targets or set(labels) & set(each.targets)]

    def outage_on(self, labels: Sequence[str]) -> str | None:
        return next(filter(None, map(self.outages.get, [*(labels or self.outages), ""])), None)

    def add(self, findings: Iterable[Finding]) -> None:
        """Record findings. One that names no target is for all of the result's."""
        unclaimed = set(map(str, self.unclaimed))
        for finding in findings:
            placed = finding if finding.targets else finding.on(*self.targets)
            is_unclaimed = placed.targets and unclaimed.issuperset(placed.targets)
            self.findings.append(placed.as_warning() if is_unclaimed else placed)

    def skip(self, reason: str, cause: SkipCause | None = None) -> Self:
        """Record that this was left out on purpose."""
        self.how, self.reason, self.skip_cause = "unchecked", reason, cause
        return self

    def mark_incomplete(self, reason: str, target: object = "") -> Self:
        """Record why not everything could be checked, for one target or for all."""
        self.outages[str(target)] = reason
        return self

    def __enter__(self) -> Self:
        if self.step:
            only_target = self.labels if len(self.targets) == 1 else ()
            _log.info("%s", " ".join(filter(None, [self.step, self.subject, *only_target])))
        self._started = time.monotonic()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.duration += time.monotonic() - self._started
        if isinstance(error, Mismatch):
            error = Defect(Rule.HASH_MISMATCH.at(None, str(error)))
        if isinstance(error, Defect):
            self.add(error.findings)
            self.is_cut_short = True
        elif isinstance(error, Unavailable):
            self.mark_incomplete(str(error))
        return isinstance(error, Defect | Unavailable)


def outcome_counts(tests: Iterable[PytestResult]) -> str:
    """Such as "1 failed, 12 passed"."""
    outcomes = Counter(test.outcome for test in tests)
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
