"""The claims `python`, `platform` and `newest`: the wheel works on each target that it promises.

The oldest and the newest Python that this machine has are run. Every target is read, and resolved.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from wheelproof.inspection.predictions import predict
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.inspection.targets import ReadingTargets
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import ClaimKind
from wheelproof.model.targets import Platform, Target
from wheelproof.model.text import counted
from wheelproof.proving.dependencies import Resolution, resolve_everywhere
from wheelproof.proving.environments import TrialResult
from wheelproof.proving.promises import platform_name
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, as_warning
from wheelproof.report.reconciling import Observed, Predicted, reconciled
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel

_UNUSABLE = "it does not import where it was run"
_ABOUT_TAGS = (Rule.TAG_MISMATCH.code, Rule.LIBRARY_MISSING.code)


@dataclass(frozen=True)
class _Evidence:
    """All that is known of one wheel on its targets."""

    wheel: WheelClaims
    home: Platform  # this machine's platform if the wheel promises it, and otherwise its first
    runs: Mapping[Target, TrialResult]
    resolutions: Mapping[Target, Resolution]
    findings: Sequence[Finding]

    def on(self, target: Target) -> list[Finding]:
        return [finding for finding in self.findings if str(target) in finding.targets]

    def outage(self, target: Target) -> str | None:
        run = self.runs.get(target)
        outage = self.resolutions[target].outage
        if run and not outage:
            return run.outage
        return outage

    @property
    def is_unusable(self) -> bool:
        """Whether the wheel imports nowhere that it was run. That reading finds nothing then shows nothing."""
        has_error = any(finding.severity == "error" for target in self.runs for finding in self.on(target))
        return has_error and all(run.imports.is_unusable for run in self.runs.values())

    def has_run(self, target: Target) -> bool:
        return target in self.runs and self.runs[target].installation is not None


def check_support(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    targeted = [wheel for wheel in release.wheels if wheel.promises.targets]
    for evidence in parallel(lambda wheel: _gather(release, wheel), targeted, release.context.jobs):
        yield from _python_claims(evidence)
        yield from _platform_claims(release, evidence)
        yield _newest_claim(evidence)
    for wheel in release.wheels:
        if not wheel.promises.targets:
            reason = f"{wheel.modules.archive.path.name} is for none of the Pythons and platforms that were checked"
            result = ClaimResult(ClaimKind.PLATFORM, "other", "unchecked", reason=reason)
            if not targeted:
                result.outage = reason  # a release of which nothing was checked is no pass
            yield result
    for python, outage in release.environments.fetched.outages.items():
        yield ClaimResult(ClaimKind.PYTHON, str(python), "read", outage=outage)


def _gather(release: ReleaseUnderProof, wheel: WheelClaims) -> _Evidence:
    host = release.host
    platforms = wheel.promises.platforms
    home = next(filter(host.can_run, platforms), platforms[0])
    interpreters = wheel.interpreters

    def run(interpreter: Interpreter) -> TrialResult:
        return release.environments.newest(wheel.modules, interpreter)

    results = parallel(run, interpreters)
    resolutions = resolve_everywhere(release, wheel)
    predicted = _read(release, wheel)
    runs = {}
    for interpreter, result in zip(interpreters, results, strict=True):
        for target in wheel.promises.targets:
            stands_for = host.can_run(target.platform) and target.python.covers(interpreter.python)
            # A failure to resolve is reported once, in the same words for every target.
            if stands_for and not resolutions[target].has_failed:
                runs[target] = result
    observed = _observed(runs, predicted, wheel)
    findings = [*observed.findings, *reconciled(predicted, observed)]
    findings += [finding for resolution in resolutions.values() for finding in resolution.findings]
    return _Evidence(wheel, home, runs, resolutions, findings)


def _read(release: ReleaseUnderProof, wheel: WheelClaims) -> Predicted:
    targets = wheel.promises.targets
    known = [target for target in targets if target.python.minor <= NEWEST_MINOR]
    unclaimed = [target for target in known if target in wheel.promises.unclaimed]
    chosen = ReadingTargets(known, unclaimed, too_new=[target for target in targets if target not in known])
    api_modules = release.environments.api_modules(wheel.modules)
    return predict(wheel.modules, chosen, api_modules, release.settings.why_skipped)


def _observed(runs: Mapping[Target, TrialResult], predicted: Predicted, wheel: WheelClaims) -> Observed:
    findings = []
    for target, run in runs.items():
        for stage in run.stages:
            findings += [_judged(finding.on(target), target, predicted, wheel) for finding in stage.findings]
    imported = {target: run for target, run in runs.items() if run.installation and not run.outage}
    skipped = [set(run.imports.skipped) for run in imported.values()]
    if not skipped:
        return Observed(findings=findings)
    return Observed(set(map(str, imported)), findings, set.intersection(*skipped))


def _judged(finding: Finding, target: Target, predicted: Predicted, wheel: WheelClaims) -> Finding:
    """A wheel that names no platform may be meant for another one, if reading shows that the line works there."""
    if wheel.promises.names_platforms or finding.line is None:
        return finding
    same_line = [other for other in predicted.at_import if (other.file, other.line) == (finding.file, finding.line)]
    failing = {label for other in same_line if other.code == Rule.NOT_PORTABLE.code for label in other.targets}
    everywhere = {str(Target(target.python, platform)) for platform in wheel.promises.platforms}
    if str(target) in failing and not everywhere <= failing:
        return as_warning(finding)
    return finding


def _python_claims(evidence: _Evidence) -> Iterator[ClaimResult]:
    for target in evidence.wheel.promises.targets:
        if target.platform == evidence.home:
            yield _python_claim(evidence, target)


def _python_claim(evidence: _Evidence, target: Target) -> ClaimResult:
    result = ClaimResult(ClaimKind.PYTHON, str(target.python), "read", evidence.on(target), evidence.outage(target))
    if evidence.has_run(target):
        imports = evidence.runs[target].imports
        result.how = "ran"
        result.reason = counted(imports.imported, "module")
        result.skipped_modules = imports.skipped
    elif target.python.minor > NEWEST_MINOR:
        result.leave_unchecked(f"the standard library is known only up to Python 3.{NEWEST_MINOR}")
    elif evidence.is_unusable:
        result.leave_unchecked(_UNUSABLE)
    else:
        result.reason = evidence.resolutions[target].why_unchecked
    return result


def _platform_claims(release: ReleaseUnderProof, evidence: _Evidence) -> Iterator[ClaimResult]:
    place = evidence.wheel.modules.archive.wheel.place
    about_tags = [
        finding
        for finding in release.files.inspection
        if finding.code in _ABOUT_TAGS and place and finding.file == place.file
    ]
    for platform in evidence.wheel.promises.platforms:
        targets = [target for target in evidence.wheel.promises.targets if target.platform == platform]
        result = ClaimResult(ClaimKind.PLATFORM, platform_name(platform), "read", list(about_tags))
        result.findings += [finding for target in targets for finding in evidence.on(target)]
        result.outage = next(filter(None, map(evidence.outage, targets)), None)
        if any(map(evidence.has_run, targets)):
            result.how = "ran"
        elif evidence.is_unusable:
            result.leave_unchecked(_UNUSABLE)
        elif targets:
            result.reason = evidence.resolutions[targets[0]].why_unchecked
        yield result


def _newest_claim(evidence: _Evidence) -> ClaimResult:
    result = ClaimResult(ClaimKind.NEWEST, "dependencies", "ran")
    interpreter = evidence.wheel.newest
    if not interpreter:
        result.leave_unchecked("this machine cannot run the wheel")
        return result
    target = next(
        target
        for target in evidence.wheel.promises.targets
        if target.platform == evidence.home and target.python.covers(interpreter.python)
    )
    result.findings = evidence.on(target)
    result.outage = evidence.outage(target)
    result.reason = f"{counted(len(evidence.resolutions[target].pins), 'package')} on Python {target.python}"
    return result
