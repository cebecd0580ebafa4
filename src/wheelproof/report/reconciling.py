"""Settling what reading a wheel predicts against what running it showed. The run decides."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding

_ONLY_READ = (Rule.NOT_PORTABLE.code, Rule.FILE_MISSING.code)
_FAILED_IMPORTS = (Rule.IMPORT_FAILED.code, Rule.UNDECLARED_DEPENDENCY.code, Rule.MODULE_MISSING.code)


@dataclass(frozen=True)
class Observed:
    """What importing one wheel showed."""

    targets: Collection[str] = ()  # where every module was tried
    findings: Sequence[Finding] = ()  # each with its targets
    skipped_modules: Collection[str] = ()  # that got to their end on none of the targets


@dataclass(frozen=True)
class Predicted:
    """What reading one wheel found, each finding with its targets."""

    at_import: Sequence[Finding] = ()  # importing on one of its targets settles it for that target
    at_any_import: Sequence[Finding] = ()  # importing on any target settles it for all
    unseen: Sequence[Finding] = ()  # importing need not show it


def reconciled(predicted: Predicted, observed: Observed) -> list[Finding]:
    """The findings to report beside the run's own.

    Where the run showed the same cause, its finding stands in for the prediction, on the targets that it lacks.
    `merged` then makes one of the two.
    """
    standing = list(predicted.unseen)
    for finding in predicted.at_import:
        standing += _without(finding, observed.targets)
    for finding in predicted.at_any_import:
        was_imported = observed.targets and finding.module not in observed.skipped_modules
        if not was_imported:
            standing.append(finding)
        elif _same_cause(finding, observed.findings):
            standing += _without(finding, observed.targets)
    return [settled for finding in standing for settled in _as_observed(finding, observed.findings)]


def across_jobs(findings: Sequence[Finding]) -> list[Finding]:
    """Let a failed import in one job stand for what another job predicted for the same line."""
    failed = [finding for finding in findings if finding.code in _FAILED_IMPORTS]
    settled = []
    for finding in findings:
        if finding.code not in _ONLY_READ:
            settled.append(finding)
            continue
        # A job that failed must still have a finding to show for it.
        as_grave = [other for other in failed if other.severity in ("error", finding.severity)]
        same_wheel = [other for other in as_grave if other.package == finding.package]
        settled += _as_observed(finding, same_wheel)
    return settled


def _as_observed(finding: Finding, observed: Iterable[Finding]) -> list[Finding]:
    shown = _same_cause(finding, observed)
    if not shown:
        return [finding]
    covered = {label for other in shown for label in other.targets}
    return _without(shown[0].on(*finding.targets), covered)


def _same_cause(finding: Finding, observed: Iterable[Finding]) -> list[Finding]:
    if finding.line is None:
        return []
    return [other for other in observed if (other.file, other.line) == (finding.file, finding.line)]


def _without(finding: Finding, labels: Collection[str]) -> list[Finding]:
    """The finding for its other targets, if it has any."""
    remaining = [label for label in finding.targets if label not in labels]
    if not remaining:
        return []
    return [finding.on(*remaining)]
