"""One report from the reports of several CI jobs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, labelled_target, merged
from wheelproof.model.report import Claim, Ignored, Report, SkipCause, Step, StepKind
from wheelproof.model.targets import Target
from wheelproof.report.tidying import WORST_FIRST, Redact, claim_order, tidied

_NAME = StepKind.REPORT.value
_READ = (Rule.NOT_PORTABLE.code, Rule.FILE_MISSING.code)
_RAN = (Rule.IMPORT_FAILED.code, Rule.UNDECLARED_DEPENDENCY.code, Rule.MODULE_MISSING.code)
_STRONGEST_FIRST = ("ran", "read", "unchecked")


class JobReport(NamedTuple):
    """One job's report, and the name of the file that held it."""

    file: str
    report: Report

    @property
    def is_proof(self) -> bool:
        """Whether it comes from `prove` alone, which answers for claims rather than for the project's targets."""
        if self.report.command == _NAME:
            return bool(self.report.claims) and not any(step.targets for step in self.report.steps)
        return self.report.command == "prove"


def mentioned_targets(jobs: Sequence[JobReport]) -> set[Target]:
    """The targets that the jobs had, as far as this release knows them. A wheel is read for more than those."""
    labels = _labels(step for step in _steps(jobs) if step.name != StepKind.READ)
    return set(filter(None, map(labelled_target, labels)))


def foreign_labels(jobs: Sequence[JobReport]) -> list[str]:
    """The targets that some job left to another machine."""
    labels: list[str] = []
    for step in _steps(jobs):
        if step.is_foreign:
            labels.extend(step.targets)
    return labels


def merge(
    jobs: Sequence[JobReport],
    expected: Iterable[str],
    redact: Redact,
    *,
    strict: bool,
    unrunnable: Collection[str] = (),
) -> Report:
    """Merge the jobs' reports. The result is incomplete unless they cover every expected target.

    A target that is `unrunnable` is covered once a job has taken it as far as another machine can.
    """
    jobs = [_without_install(job, unrunnable) for job in jobs]
    steps = list(_without_superseded(list(_steps(jobs))))
    covered = _covered_labels(steps)
    not_run = _labels_not_run(steps).intersection(unrunnable) - covered
    missing = [label for label in dict.fromkeys(expected) if label not in covered | not_run]
    if missing:
        steps.append(Step(_NAME, "incomplete", "no report covers the target", targets=tuple(missing)))
    reports = [job.report for job in jobs]
    raw = Report(
        command=_NAME,
        findings=tuple(_with_causes([finding for report in reports for finding in report.findings])),
        ignored=tuple(_ignored(reports)),
        steps=tuple(step for step in dict.fromkeys(steps) if not step.is_foreign),
        changes=tuple(change for report in reports for change in report.changes),
        new_locks=tuple(dict.fromkeys(lock for report in reports for lock in report.new_locks)),
        skipped=tuple(entry for report in reports for entry in report.skipped),
        tests=tuple(test for report in reports for test in report.tests),
        wheels=tuple(wheel for report in reports for wheel in report.wheels),
        notes=tuple(_notes(reports, not_run)),
        strict=strict,
        claims=tuple(_merged_claims(reports)),
    )
    return tidied(raw, redact)


def _without_install(job: JobReport, unrunnable: Collection[str]) -> JobReport:
    """A job that installs nothing is incomplete by itself, but not if no other runner could have done more."""
    installs = [step for step in job.report.steps if step.name == StepKind.INSTALL]
    targets = _labels(installs)
    was_tried = any(step.targets and not step.is_foreign for step in installs)
    if was_tried or not targets or not targets.issubset(unrunnable):
        return job
    expected = [step for step in installs if step.status == "incomplete"]
    steps = tuple(step for step in job.report.steps if step not in expected)
    return JobReport(job.file, replace(job.report, steps=steps))


def _with_causes(findings: Sequence[Finding]) -> Iterator[Finding]:
    """A stored finding has no cause. What one job predicted for a line is what failed there in another."""
    failed = {(each.package, each.file, each.line): each for each in findings if each.code in _RAN}
    for finding in sorted(findings, key=lambda finding: finding.code in _READ):
        ran = failed.get((finding.package, finding.file, finding.line))
        if ran and finding.line and finding.code in _READ and ran.severity in ("error", finding.severity):
            yield replace(finding, cause=ran.identity)
        else:
            yield finding


def _steps(jobs: Sequence[JobReport]) -> Iterator[Step]:
    """Every job's steps, and one more for a job that went wrong without a step to show for it."""
    for file, report in jobs:
        yield from report.steps
        if report.error is not None:
            yield Step(_NAME, "incomplete", f"the job could not begin: {report.error}", subject=file)
        elif report.status == "failed" and not _shows_failure(report):
            yield Step(_NAME, "failed", "the job failed", subject=file)


def _shows_failure(report: Report) -> bool:
    if any(step.status == "failed" for step in report.steps):
        return True
    return any(claim.status == "failed" for claim in report.claims)


def _without_superseded(steps: Sequence[Step]) -> Iterator[Step]:
    """Stop saying that a target was only read, or has no wheel, once another job got further with it."""
    imported = _labels_reached(steps, StepKind.IMPORT)
    with_wheel = imported | _labels_reached(steps, StepKind.READ)
    for step in steps:
        if step.name != StepKind.READ or step.status == "failed":
            yield step
            continue
        superseded = imported
        if step.cause == SkipCause.NO_WHEEL:
            superseded = with_wheel
        remaining = tuple(label for label in step.targets if label not in superseded)
        if remaining:
            yield replace(step, targets=remaining)


def _labels(steps: Iterable[Step]) -> set[str]:
    return {label for step in steps for label in step.targets}


def _labels_reached(steps: Sequence[Step], name: StepKind) -> set[str]:
    return _labels(step for step in steps if step.name == name and step.status in ("passed", "failed"))


def _covered_labels(steps: Sequence[Step]) -> set[str]:
    # Any job can verify every target, but only the job on a target's own machine can test it.
    has_installs = any(step.name == StepKind.INSTALL and step.targets for step in steps)
    covered: set[str] = set()
    for step in steps:
        if step.is_foreign or step.name == StepKind.READ:
            continue
        if not has_installs or step.name == StepKind.INSTALL or step.status == "failed":
            covered.update(step.targets)
    return covered


def _labels_not_run(steps: Sequence[Step]) -> set[str]:
    """The targets that a job had but could not run. It read the wheel for them, if one fits."""
    return _labels(step for step in steps if step.is_foreign or step.name == StepKind.READ)


def _notes(reports: Sequence[Report], not_run: Collection[str]) -> Iterator[str]:
    for report in reports:
        yield from report.notes
    if not_run:
        yield f"nothing was run on {', '.join(sorted(not_run))}: there is no hosted runner for that"


def _merged_claims(reports: Sequence[Report]) -> list[Claim]:
    """For each claim, its worst outcome, from the job that got furthest with it."""
    groups: dict[tuple[str | None, str, str], list[Claim]] = {}
    for report in reports:
        for claim in report.claims:
            groups.setdefault((claim.package, claim.claim, claim.subject), []).append(claim)
    deciding = [min(group, key=_precedence) for group in groups.values()]
    return sorted(deciding, key=claim_order)


def _precedence(claim: Claim) -> tuple[int, int]:
    """One job's pass cannot make up for another's failure or outage, since it was on another machine."""
    return WORST_FIRST.index(claim.status), _STRONGEST_FIRST.index(claim.how)


def _ignored(reports: Sequence[Report]) -> Iterator[Ignored]:
    entries = [entry for report in reports for entry in report.ignored]
    reasons = {entry.finding.identity: entry.reason for entry in entries}
    for finding in merged(entry.finding for entry in entries):
        yield Ignored(finding, reasons[finding.identity])
