"""Every claim's check, run side by side, and one row of the report for each claim."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import Claim, ClaimKind, ClaimStatus, How
from wheelproof.model.targets import Python
from wheelproof.project.settings import Settings
from wheelproof.proving.contents import check_contents
from wheelproof.proving.extras import check_extras
from wheelproof.proving.lowest import check_lowest
from wheelproof.proving.release import ReleaseUnderProof
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.proving.scripts import check_scripts
from wheelproof.proving.sdist import check_sdist
from wheelproof.proving.support import check_support
from wheelproof.proving.upload import check_upload
from wheelproof.proving.version import check_version
from wheelproof.proving.wheels import check_wheels
from wheelproof.report.activity import under_way
from wheelproof.system.threads import parallel

Check = Callable[[ReleaseUnderProof], Iterable[ClaimResult]]

# Each with the claim that is left incomplete if it cannot go on.
CHECKS: dict[ClaimKind, Check] = {
    ClaimKind.PYTHON: check_support,
    ClaimKind.LOWEST: check_lowest,
    ClaimKind.EXTRA: check_extras,
    ClaimKind.SCRIPT: check_scripts,
    ClaimKind.VERSION: check_version,
    ClaimKind.SDIST: check_sdist,
    ClaimKind.CONTENTS: check_contents,
    ClaimKind.WHEELS: check_wheels,
    ClaimKind.UPLOAD: check_upload,
}
_ONE_FOR_A_LINE = (Rule.IMPORT_FAILED.code, Rule.UNDECLARED_DEPENDENCY.code, Rule.MODULE_MISSING.code)
_ONE_FOR_A_PACKAGE = (Rule.UNRESOLVABLE.code, Rule.BUILD_FAILED.code)
_STRONGEST_FIRST: tuple[How, ...] = ("ran", "read", "unchecked")


def check_claims(release: ReleaseUnderProof) -> list[ClaimResult]:
    """Check every claim, whatever happens to the others."""

    def run(kind: ClaimKind) -> list[ClaimResult]:
        results: list[ClaimResult] = []
        with under_way(kind), checking(kind, release.files.name, "unchecked") as stopped:
            results.extend(CHECKS[kind](release))
            return results
        return [*results, stopped]

    results = [result for found in parallel(run, CHECKS) for result in found]
    _blame_invalid_metadata(results, release)
    word_each_cause_once(results, release.files.name)
    return results


def _blame_invalid_metadata(results: Sequence[ClaimResult], release: ReleaseUnderProof) -> None:
    """Where an installer refuses a wheel whose metadata is known to be invalid, report only the metadata."""
    causes = {
        finding.file: finding
        for finding in release.files.inspection
        if finding.code == Rule.METADATA_INVALID.code and release.settings.fails(finding)
    }
    for result in results:
        for position, finding in enumerate(result.findings):
            if finding.code == Rule.INSTALL_FAILED.code:
                result.findings[position] = causes.get(finding.file, finding)


def word_each_cause_once(results: Sequence[ClaimResult], project: str) -> None:
    """Give a cause its gravest wording on every target, so that the report merges it into one finding."""
    findings = [finding for result in results for finding in result.findings]
    wordings: dict[tuple[object, ...], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity != "error"):
        wordings.setdefault(_cause(finding, project), finding)
    for result in results:
        result.findings = [
            replace(wordings[_cause(found, project)], targets=found.targets) for found in result.findings
        ]


def _cause(finding: Finding, project: str) -> tuple[object, ...]:
    """A line of code or a dependency stands for its cause. Otherwise the heading does: the rest may name the target."""
    if finding.code in _ONE_FOR_A_PACKAGE and finding.package not in (None, project):
        return finding.code, finding.package
    heading, _, _ = finding.message.partition("\n")
    if finding.line and finding.code in _ONE_FOR_A_LINE:
        return finding.code, finding.file, finding.line, finding.package
    return finding.code, finding.file, finding.line, heading


def claims_of(results: Iterable[ClaimResult], package: str, settings: Settings) -> list[Claim]:
    """One claim for each kind and subject, in the order of the kinds."""
    groups: dict[tuple[ClaimKind, str], list[ClaimResult]] = {}
    for result in sorted(results, key=_position):
        groups.setdefault((result.kind, result.subject), []).append(result)
    return [_claim(group, package, settings) for group in groups.values()]


def _position(result: ClaimResult) -> tuple[int, int]:
    """Sorts 3.9 before 3.10. The sort is stable, so other subjects keep their order."""
    minor = 0
    if result.kind is ClaimKind.PYTHON and result.subject.startswith("3."):
        minor = Python.parse(result.subject).minor
    return list(ClaimKind).index(result.kind), minor


def _claim(results: Sequence[ClaimResult], package: str, settings: Settings) -> Claim:
    strongest = min(results, key=lambda result: _STRONGEST_FIRST.index(result.how))
    findings = [finding for result in results for finding in result.findings if not settings.is_ignored(finding)]
    failing = [finding for finding in findings if settings.fails(finding)]
    outage = next((result.outage for result in results if result.outage), None)
    how = strongest.how
    status: ClaimStatus = "passed"
    reason = strongest.reason
    if failing:
        status = "failed"
        reason = _codes(failing)
    elif outage:
        how = "unchecked"
        status = "incomplete"
        reason = outage
    elif how == "unchecked":
        status = "skipped"
    elif findings:
        reason = f"warning: {_codes(findings)}"
    return Claim(strongest.kind.value, strongest.subject, how, status, reason, package)


def _codes(findings: Iterable[Finding]) -> str:
    return ", ".join(dict.fromkeys(finding.code for finding in findings))
