"""Making a report fit to show: each thing once, in a fixed order, and with no secret in it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from wheelproof.model.findings import Finding, IgnoreRule, merged, target_order
from wheelproof.model.report import (
    Change,
    Claim,
    ClaimKind,
    Ignored,
    PytestResult,
    Report,
    SkippedModule,
    Step,
    StepStatus,
    step_position,
)

Redact = Callable[[str], str]
WORST_FIRST: tuple[StepStatus, ...] = ("failed", "incomplete", "passed", "skipped")
_PYTHON_SERIES = re.compile(r"3\.(?P<minor>[0-9]{1,3})")
_KIND_POSITIONS: dict[str, int] = {kind: position for position, kind in enumerate(ClaimKind)}


def tidied(raw: Report, redact: Redact, ignore: Sequence[IgnoreRule] = ()) -> Report:
    """Tidy a report, and set aside the findings that `ignore` matches."""
    findings = []
    ignored = list(raw.ignored)
    for finding in _findings(raw.findings, redact):
        matching = [rule for rule in ignore if rule.matches(finding)]
        if matching:
            ignored.append(Ignored(finding, matching[0].reason))
        else:
            findings.append(finding)
    wheels = sorted(set(raw.wheels), key=lambda wheel: wheel.file)
    notes = dict.fromkeys(map(redact, raw.notes))
    return replace(
        raw,
        findings=tuple(findings),
        ignored=tuple(ignored),
        steps=tuple(_steps(raw.steps, redact)),
        changes=tuple(_changes(raw.changes, redact)),
        skipped=tuple(_skipped(raw.skipped, redact)),
        tests=tuple(_tests(raw.tests, redact)),
        wheels=tuple(wheels),
        notes=tuple(notes),
        claims=tuple(_claims(raw.claims, redact)),
    )


def _findings(findings: Iterable[Finding], redact: Redact) -> list[Finding]:
    redacted = []
    for finding in findings:
        message = redact(finding.message)
        hint = finding.hint and redact(finding.hint)
        redacted.append(replace(finding, message=message, hint=hint, fix=None))
    return sorted(merged(redacted), key=_finding_order)


def _finding_order(finding: Finding) -> tuple[object, ...]:
    return finding.severity, finding.file or "", finding.line or 0, finding.code, finding.message


def _steps(steps: Iterable[Step], redact: Redact) -> Iterator[Step]:
    for step in sorted(steps, key=_step_order):
        reason = step.reason and redact(step.reason)
        yield replace(step, reason=reason)


def _step_order(step: Step) -> tuple[object, ...]:
    targets = list(map(target_order, step.targets))
    return step_position(step.name), targets, step.subject or ""


def _changes(changes: Iterable[Change], redact: Redact) -> Iterator[Change]:
    """Make one of the same change in several locks."""
    groups: dict[Change, list[Change]] = {}
    for change in sorted(changes, key=_change_order):
        groups.setdefault(_what_changed(change), []).append(change)
    for group in groups.values():
        first = group[0]
        files = {file for change in group for file in change.files}
        old, new, reason = (text and redact(text) for text in (first.old, first.new, first.reason))
        yield replace(first, old=old, new=new, reason=reason, files=tuple(sorted(files)))


def _change_order(change: Change) -> tuple[object, ...]:
    return change.package, change.old or "", change.new or "", change.files


def _what_changed(change: Change) -> Change:
    """The change, whichever lock it is in. For a pin that stayed, the reason is part of it: it gives the new marker."""
    if change.old == change.new:
        return replace(change, files=())
    return replace(change, files=(), reason=None)


def _skipped(skipped: Iterable[SkippedModule], redact: Redact) -> Iterator[SkippedModule]:
    """Make one of the entries that differ only in their targets."""
    targets: dict[tuple[str, str], set[str]] = {}
    for entry in skipped:
        key = entry.module, redact(entry.reason)
        targets.setdefault(key, set()).update(entry.targets)
    for (module, reason), labels in sorted(targets.items()):
        ordered = sorted(labels, key=target_order)
        yield SkippedModule(module, reason, tuple(ordered))


def _claims(claims: Iterable[Claim], redact: Redact) -> Iterator[Claim]:
    for claim in claims:
        reason = claim.reason and redact(claim.reason)
        yield replace(claim, subject=redact(claim.subject), reason=reason)


def _tests(tests: Iterable[PytestResult], redact: Redact) -> Iterator[PytestResult]:
    for test in tests:
        message = test.message and redact(test.message)
        yield replace(test, name=redact(test.name), message=message)


def claim_order(claim: Claim) -> tuple[str, int, int]:
    """By project and kind, with 3.9 before 3.10. Other subjects keep their order."""
    position = _KIND_POSITIONS.get(claim.claim, len(ClaimKind))
    minor = 0
    if python := _PYTHON_SERIES.fullmatch(claim.subject):
        minor = int(python["minor"])
    return claim.package or "", position, minor
