"""Where a run's steps leave their results, from any thread, until they become a Report."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding, IgnoreRule, merged, target_order
from wheelproof.model.report import (
    FOREIGN,
    Change,
    Ignored,
    PytestResult,
    Report,
    SkippedModule,
    Step,
    StepKind,
    StepStatus,
    WheelDigest,
)
from wheelproof.system.secrets import Secrets, current_secrets

STEP_ORDER = ("build", "lock", "move", "verify", "inspect", "compare", "install", "import", "commands", "pytest")
_log = logging.getLogger(__name__)


@dataclass
class OpenStep:
    """A step in progress. Its status follows from what it found, target by target."""

    targets: tuple[str, ...]
    findings: list[Finding] = field(default_factory=list)
    reason: str | None = None
    is_skipped: bool = False
    outages: dict[str, str] = field(default_factory=dict)  # by target; "" stands for all of them
    passed: bool = False  # known once the step has ended

    def add(self, findings: Iterable[Finding]) -> None:
        self.findings += (finding if finding.targets else finding.on(*self.targets) for finding in findings)

    def skip(self, reason: str) -> None:
        self.reason, self.is_skipped = reason, True


@dataclass
class Collector:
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

    def is_ignored(self, finding: Finding) -> bool:
        return any(rule.matches(finding) for rule in self.ignore)

    def fails(self, finding: Finding) -> bool:
        return (self.strict or finding.severity == "error") and not self.is_ignored(finding)

    @property
    def has_stopped(self) -> bool:
        return any(step.status in ("failed", "incomplete") for step in self.steps)

    @contextlib.contextmanager
    def step(self, name: str, subject: str | None = None, targets: Iterable[object] = ()) -> Iterator[OpenStep]:
        """A Defect or an Unavailable ends the step, and is recorded in it rather than raised."""
        step, started, was_cut_short = OpenStep(tuple(map(str, targets))), time.monotonic(), False
        _log.info("%s", " ".join(filter(None, [name, subject, step.targets[0] if len(step.targets) == 1 else ""])))
        try:
            yield step
        except Defect as defect:
            step.add(defect.findings)
            was_cut_short = True
        except Unavailable as outage:
            step.outages[""] = str(outage)
        outcomes: dict[tuple[StepStatus, str | None], list[str]] = {}
        for target in step.targets or ("",):
            outcomes.setdefault(self._outcome(step, target, was_cut_short), []).append(target)
        duration = round(time.monotonic() - started, 3)
        for (status, reason), names in outcomes.items():
            self.steps.append(Step(name, status, reason, duration, subject, tuple(filter(None, names))))
        self.findings += step.findings
        step.passed = all(status == "passed" for status, _ in outcomes)

    def _outcome(self, step: OpenStep, target: str, was_cut_short: bool) -> tuple[StepStatus, str | None]:
        failing = [f for f in step.findings if self.fails(f) and (not target or not f.targets or target in f.targets)]
        outage = step.outages.get(target) or step.outages.get("")
        if failing:
            codes = ", ".join(dict.fromkeys(finding.code for finding in failing))
            return "failed", f"{codes}; also not fully checked: {outage}" if outage else codes
        if outage:
            return "incomplete", outage
        if was_cut_short and any(map(self.fails, step.findings)):
            return "skipped", "another target failed"
        if was_cut_short:
            return "incomplete", "an ignored finding left nothing to go on with"
        return "skipped" if step.is_skipped else "passed", step.reason

    def record(
        self, name: str, status: StepStatus, reason: str, subject: str | None = None, targets: Iterable[object] = ()
    ) -> None:
        """A step that needed no work."""
        self.steps.append(Step(name, status, reason, 0.0, subject, tuple(map(str, targets))))

    def record_foreign(self, targets: Iterable[object]) -> None:
        """Record that these targets were not installed, because only another machine can run them."""
        self.record(StepKind.INSTALL, "skipped", FOREIGN, targets=targets)

    def report(self) -> Report:
        redact = self.secrets.redact
        findings = sorted(merged(_redacted(finding, redact) for finding in self.findings), key=_finding_order)
        reasons = {f: next((rule.reason for rule in self.ignore if rule.matches(f)), None) for f in findings}
        steps = sorted(self.steps, key=_step_order)
        return Report(
            self.command,
            tuple(finding for finding in findings if reasons[finding] is None),
            tuple(Ignored(finding, reason) for finding, reason in reasons.items() if reason),
            tuple(replace(step, reason=step.reason and redact(step.reason)) for step in steps),
            tuple(_once_each(self.changes, redact)),
            tuple(_across_targets(self.skipped, redact)),
            tuple(
                replace(test, name=redact(test.name), message=test.message and redact(test.message))
                for test in self.tests
            ),
            tuple(sorted(set(self.wheels), key=lambda wheel: wheel.file)),
            tuple(dict.fromkeys(map(redact, self.notes))),
            self.strict,
        )


def _redacted(finding: Finding, redact: Callable[[str], str]) -> Finding:
    return replace(finding, message=redact(finding.message), hint=finding.hint and redact(finding.hint))


def _finding_order(finding: Finding) -> tuple[object, ...]:
    return finding.severity, finding.file or "", finding.line or 0, finding.code, finding.message


def _step_order(step: Step) -> tuple[object, ...]:
    position = STEP_ORDER.index(step.name) if step.name in STEP_ORDER else len(STEP_ORDER)
    return position, list(map(target_order, step.targets)), step.subject or ""


def _once_each(changes: Iterable[Change], redact: Callable[[str], str]) -> list[Change]:
    """The same change in several locks is one change."""
    found: dict[tuple[str, str, str], Change] = {}
    for change in sorted(changes, key=lambda change: change.files):
        key = change.package, change.old or "", change.new or ""
        first = found.get(key) or replace(change, reason=change.reason and redact(change.reason))
        found[key] = replace(first, files=tuple(sorted({*first.files, *change.files})))
    return [found[key] for key in sorted(found)]


def _across_targets(skipped: Iterable[SkippedModule], redact: Callable[[str], str]) -> Iterator[SkippedModule]:
    targets: dict[tuple[str, str], set[str]] = {}
    for entry in skipped:
        targets.setdefault((entry.module, redact(entry.reason)), set()).update(entry.targets)
    for (module, reason), names in sorted(targets.items()):
        yield SkippedModule(module, reason, tuple(sorted(names, key=target_order)))
