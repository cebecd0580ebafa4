"""Where a run's steps leave their results, from any thread, until they become a Report."""

import contextlib
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, IgnoreRule
from wheelproof.model.report import (
    FOREIGN,
    Change,
    Claim,
    PytestResult,
    Report,
    SkipCause,
    SkippedModule,
    Step,
    StepKind,
    StepStatus,
    WheelDigest,
)
from wheelproof.report.tidying import tidied
from wheelproof.system.secrets import Secrets, current_secrets

_WHOLE_STEP = ""  # stands where a target would, for what concerns all of a step's targets or a step that has none
_log = logging.getLogger(__name__)


@dataclass
class OpenStep:
    """A step in progress. Its status follows from what it found, target by target."""

    targets: tuple[str, ...]
    findings: list[Finding] = field(default_factory=list)
    reason: str | None = None
    is_skipped: bool = False
    outages: dict[str, str] = field(default_factory=dict)  # by target
    is_cut_short: bool = False  # by its findings
    counts: str = ""  # of what passed and failed within it, which follow the codes if the step fails

    def add(self, findings: Iterable[Finding]) -> None:
        """Record findings. One that names no target is for all of the step's targets."""
        for finding in findings:
            if finding.targets:
                self.findings.append(finding)
            else:
                self.findings.append(finding.on(*self.targets))

    def skip(self, reason: str) -> None:
        self.reason = reason
        self.is_skipped = True

    def mark_incomplete(self, reason: str) -> None:
        """Record why the step could not check everything, whatever the target."""
        self.outages[_WHOLE_STEP] = reason

    def mark_target_incomplete(self, target: object, reason: str) -> None:
        """Record why the step could not check everything for one target."""
        self.outages[str(target)] = reason

    def outage_for(self, target: object) -> str | None:
        """Why the target was not checked in full, if it was not."""
        return self.outages.get(str(target)) or self.outages.get(_WHOLE_STEP)


class _Outcome(NamedTuple):
    status: StepStatus
    reason: str | None


@dataclass
class Collector:
    """The results of a run so far."""

    command: str
    strict: bool = False
    ignore: Sequence[IgnoreRule] = ()
    secrets: Secrets = field(default_factory=current_secrets)
    findings: list[Finding] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    skipped: list[SkippedModule] = field(default_factory=list)
    tests: list[PytestResult] = field(default_factory=list)
    wheels: list[WheelDigest] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)

    def is_ignored(self, finding: Finding) -> bool:
        return any(rule.matches(finding) for rule in self.ignore)

    def fails(self, finding: Finding) -> bool:
        return finding.fails(strict=self.strict) and not self.is_ignored(finding)

    @property
    def has_stopped(self) -> bool:
        return any(step.status in ("failed", "incomplete") for step in self.steps)

    @contextlib.contextmanager
    def step(self, name: str, subject: str | None = None, targets: Iterable[object] = ()) -> Iterator[OpenStep]:
        """Run the block as a step. A Defect or an Unavailable ends it, and is recorded rather than raised."""
        step = OpenStep(_labels(targets))
        started = time.monotonic()
        _log_start(name, subject, step.targets)
        try:
            yield step
        except Defect as defect:
            step.add(defect.findings)
            step.is_cut_short = True
        except Unavailable as outage:
            step.mark_incomplete(str(outage))
        self.close_step(name, subject, step, time.monotonic() - started)

    def close_step(self, name: str, subject: str | None, step: OpenStep, duration: float) -> None:
        """Record a step whose work is over, once for each outcome among its targets."""
        for outcome, labels in self._targets_by_outcome(step).items():
            ended = Step(str(name), outcome.status, outcome.reason, round(duration, 3), subject, tuple(labels))
            self.steps.append(ended)
        self.findings += step.findings

    def _targets_by_outcome(self, step: OpenStep) -> dict[_Outcome, list[str]]:
        if not step.targets:
            outcome = self._outcome(step, _WHOLE_STEP)
            return {outcome: []}
        outcomes: dict[_Outcome, list[str]] = {}
        for target in step.targets:
            outcome = self._outcome(step, target)
            outcomes.setdefault(outcome, []).append(target)
        return outcomes

    def _outcome(self, step: OpenStep, target: str) -> _Outcome:
        failing = list(filter(self.fails, step.findings))
        codes = [finding.code for finding in failing if _concerns(finding, target)]
        outage = step.outage_for(target)
        if codes:
            reason = ", ".join(dict.fromkeys(codes))
            if step.counts:
                reason += f"; {step.counts}"
            if outage:
                reason += f"; also not fully checked: {outage}"
            return _Outcome("failed", reason)
        if outage:
            return _Outcome("incomplete", outage)
        if step.is_cut_short and failing:
            return _Outcome("skipped", "another target failed")
        if step.is_cut_short:
            return _Outcome("incomplete", "an ignored finding left nothing to go on with")
        if step.is_skipped:
            return _Outcome("skipped", step.reason)
        return _Outcome("passed", step.reason)

    def record(
        self,
        name: str,
        status: StepStatus,
        reason: str,
        subject: str | None = None,
        targets: Iterable[object] = (),
        *,
        cause: SkipCause | None = None,
    ) -> None:
        """Record a step that needed no work."""
        step = Step(str(name), status, reason, subject=subject, targets=_labels(targets), cause=cause)
        self.steps.append(step)

    def record_foreign(self, targets: Iterable[object]) -> None:
        """Record that these targets were not installed, because only another machine can run them."""
        self.record(StepKind.INSTALL, "skipped", FOREIGN, targets=targets, cause=SkipCause.FOREIGN_PLATFORM)

    def report(self) -> Report:
        """The results so far, in order and with no secret in them."""
        raw = Report(
            command=self.command,
            findings=tuple(self.findings),
            steps=tuple(self.steps),
            changes=tuple(self.changes),
            skipped=tuple(self.skipped),
            tests=tuple(self.tests),
            wheels=tuple(self.wheels),
            notes=tuple(self.notes),
            strict=self.strict,
            claims=tuple(self.claims),
        )
        return tidied(raw, self.secrets.redact, self.ignore)


def _labels(targets: Iterable[object]) -> tuple[str, ...]:
    return tuple(map(str, targets))


def _concerns(finding: Finding, target: str) -> bool:
    if target == _WHOLE_STEP or not finding.targets:
        return True
    return target in finding.targets


def _log_start(name: str, subject: str | None, targets: Sequence[str]) -> None:
    words = [name]
    if subject:
        words.append(subject)
    if len(targets) == 1:
        words.extend(targets)
    _log.info("%s", " ".join(words))
