"""Where a run leaves its results, from any thread, and how they become a Report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import LOCK, Finding, Fix, IgnoreRule, by_cause, codes_of
from wheelproof.model.report import (
    Change,
    Report,
    SkippedModule,
    Step,
    StepKind,
    StepStatus,
    WheelDigest,
)
from wheelproof.model.results import Result, outcome_counts
from wheelproof.report.judging import claims_from
from wheelproof.report.tidying import tidied
from wheelproof.report.wording import joined
from wheelproof.system.secrets import Secrets, current_secrets

_BEFORE_CLAIMS = (StepKind.BUILD, StepKind.INSPECT)


@dataclass(frozen=True)
class Relocking:
    """What `wheelproof lock` must be told, to make the locks that this run is about and no others."""

    arguments: Sequence[str] = ()
    preparation: str = ""  # for a stale lock, where `lock` has no flag for what the run was given
    package: str | None = None  # the one that the preparation is for, if not all

    def applied_to(self, finding: Finding) -> Finding:
        fix = finding.fix
        if not fix:
            return finding
        if fix.relocks and "--python" not in fix.command:
            fix = Fix(fix.text, (*LOCK, *self.arguments, *fix.command[len(LOCK) :]))
        if self.preparation and finding.code == Rule.STALE.code and self.package in (None, finding.package):
            fix = Fix(f"{self.preparation}, then {fix.text}", fix.command)
        return finding.with_fix(fix)


@dataclass
class Collector:
    """The results of a run so far."""

    command: str
    strict: bool = False
    ignore: Sequence[IgnoreRule] = ()
    shows_claims: bool = False  # in the place of the steps that bear on them
    secrets: Secrets = field(default_factory=current_secrets)
    relocking: Relocking = field(default_factory=Relocking)
    results: list[Result] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    new_locks: list[str] = field(default_factory=list)
    wheels: list[WheelDigest] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def is_ignored(self, finding: Finding) -> bool:
        return any(rule.matches(finding) for rule in self.ignore)

    def fails(self, finding: Finding) -> bool:
        return finding.fails(strict=self.strict) and not self.is_ignored(finding)

    @property
    def has_stopped(self) -> bool:
        """Whether a step has failed, or could not be finished."""
        steps = (result for result in self.results if result.step)
        return any(step.outages or step.is_cut_short or any(map(self.fails, step.findings)) for step in steps)

    def step(self, name: str, subject: str | None = None, targets: Iterable[object] = ()) -> Result:
        """Record a step, for the caller to fill in."""
        result = Result(name, subject, tuple(targets))
        self.results.append(result)
        return result

    def add(self, findings: Iterable[Finding]) -> None:
        """Record findings that belong to no step."""
        self.results.append(Result(findings=list(findings)))

    def report(self) -> Report:
        """The results so far, in order and with no secret in them."""
        causes = by_cause(finding for result in self.results for finding in result.findings)
        results = [
            replace(result, findings=[causes[each.identity].on(*each.targets) for each in result.findings])
            for result in self.results
        ]
        raw = Report(
            command=self.command,
            findings=tuple(map(self.relocking.applied_to, causes.values())),
            steps=tuple(step for result in filter(self._is_step, results) for step in self._steps(result)),
            changes=tuple(self.changes),
            new_locks=tuple(sorted(self.new_locks)),
            skipped=tuple(
                SkippedModule(module, reason, result.labels)
                for result in results
                for module, reason in result.skipped_modules.items()
            ),
            tests=tuple(replace(test, targets=result.labels) for result in results for test in result.tests),
            wheels=tuple(self.wheels),
            notes=(*self.notes, *(note for result in results for note in result.notes)),
            strict=self.strict,
            claims=tuple(claims_from(results, self.is_ignored, self.fails)) if self.shows_claims else (),
        )
        return tidied(raw, self.secrets.redact, self.ignore)

    def _is_step(self, result: Result) -> bool:
        if self.shows_claims and result.claims:
            return result.step in _BEFORE_CLAIMS and not result.targets
        return bool(result.step)

    def _steps(self, result: Result) -> Iterator[Step]:
        """A step for each outcome among the result's targets."""
        outcomes: dict[tuple[StepStatus, str | None], list[str]] = {}
        for label in result.labels or [""]:
            outcomes.setdefault(self._outcome(result, label), []).append(label)
        for (status, reason), labels in outcomes.items():
            targets = tuple(filter(None, labels))
            yield Step(
                str(result.step), status, reason, round(result.duration, 3), result.subject, targets, result.skip_cause
            )

    def _outcome(self, result: Result, label: str) -> tuple[StepStatus, str | None]:
        labels = [label] if label else []
        outage = result.outage_on(labels)
        if failing := list(filter(self.fails, result.findings_on(labels))):
            return "failed", joined(
                "; ", codes_of(failing), outcome_counts(result.tests), outage and f"also not fully checked: {outage}"
            )
        if outage:
            return "incomplete", outage
        if result.is_cut_short and any(map(self.fails, result.findings)):
            return "skipped", "another target failed"
        if result.is_cut_short:
            return "incomplete", "an ignored finding left nothing to go on with"
        return "skipped" if result.how == "unchecked" else "passed", result.reason
