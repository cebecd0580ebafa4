"""The claim `lowest`: the wheel works with the oldest direct dependencies that it allows."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.artifacts.modules import Modules
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.report import ClaimKind
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.proving.bisection import Outcome, Versions, find_boundary, find_culprit
from wheelproof.proving.bounds import bound_finding, has_lower_bound
from wheelproof.proving.compiling import UncompiledPins, to_compile
from wheelproof.proving.environments import Pins, TrialResult
from wheelproof.proving.extras import installed_extras
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.pins import LowestPins, NewestPins, Selection

_log = logging.getLogger(__name__)
_MOST_TRIALS = 80
_MOST_TRIALS_FOR_WARNINGS = 20  # after these, no search starts for a dependency that has no lower bound


def check_lowest(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    """Try the wheel's own bounds, then those of each extra that is installed."""
    for wheel in _oldest_wheels(release):
        yield from _check_wheel(release, wheel)


def _oldest_wheels(release: ReleaseUnderProof) -> list[WheelClaims]:
    """The wheel that runs on the oldest Python here. Failing that, any one, to say why nothing ran."""
    runnable = {wheel.oldest.python: wheel for wheel in release.wheels if wheel.oldest}
    if runnable:
        return [runnable[min(runnable)]]
    return release.wheels[:1]


def _check_wheel(release: ReleaseUnderProof, wheel: WheelClaims) -> list[ClaimResult]:
    interpreter = wheel.oldest
    if not interpreter:
        return [ClaimResult(ClaimKind.LOWEST, "dependencies", "unchecked", reason="this machine cannot run the wheel")]
    own = _Search(release, wheel.modules, interpreter)
    result = _check(own, "dependencies")

    def check_extra(extra: str) -> ClaimResult:
        search = _Search(release, wheel.modules, interpreter, extra, floors=dict(own.floors), waived=set(own.waived))
        return _check(search, f"[{extra}]")

    return [result, *parallel(check_extra, installed_extras(release, wheel), release.context.jobs)]


def _check(search: "_Search", subject: str) -> ClaimResult:
    with checking(ClaimKind.LOWEST, subject, "ran") as result:
        search.run(result)
    return result


@dataclass
class _Search:
    """Raises lower bounds, one at a time, until the oldest versions that they allow work together."""

    release: ReleaseUnderProof
    modules: Modules
    interpreter: Interpreter
    extra: str = ""
    floors: dict[str, Version] = field(default_factory=dict)  # the bounds that have been raised
    waived: set[str] = field(default_factory=set)  # dependencies with no bound, whose old releases are tried no more
    _tried: dict[frozenset[tuple[str, Version]], TrialResult] = field(default_factory=dict)

    def run(self, result: ClaimResult) -> None:
        try:
            self.release.environments.selection(self.modules, self._target, self.extra)
        except Defect:
            result.leave_unchecked("not even the newest dependencies resolve")
            return
        if self.extra and not self._extra_states_a_bound():
            result.how = "read"
            result.reason = "it states no lower bounds"
            return
        if self.extra:
            self._waive_unbounded()
        self._search(result)

    def _search(self, result: ClaimResult) -> None:
        target = self.release.host.nominal_target(self.interpreter.python)
        findings: dict[str, Finding] = {}
        while True:
            if len(self._tried) >= _MOST_TRIALS_FOR_WARNINGS and (unbounded := self._waive_unbounded()):
                result.notes.append(f"no lower bound is stated, and none was searched for, for {some(unbounded)}")
            lowest = {name: version for name, version in self._lowest_versions().items() if name not in self.waived}
            if self._attempt(lowest) is Outcome.WORKS:
                break
            if not self._baseline().installation:
                result.leave_unchecked("not even the newest dependencies install")
                return
            if len(self._tried) >= _MOST_TRIALS:
                result.leave_unchecked(f"no lower bounds that work were found in {_MOST_TRIALS} trials")
                return
            self._raise_one_bound(lowest, findings, result)
            result.findings = [finding.on(target) for finding in findings.values()]
        result.reason = _listed(lowest) or "there are none"
        if not findings and self._trial(lowest).imports.is_unusable:
            result.leave_unchecked("the wheel does not import with the newest dependencies either")

    def _extra_states_a_bound(self) -> bool:
        without_extra = self.release.environments.selection(self.modules, self._target)
        names = [name for name in self._newest_versions if self._has_bound(name)]
        return any(self._stated(self._newest, name) != self._stated(without_extra, name) for name in names)

    def _waive_unbounded(self) -> list[str]:
        """Leave the remaining trials to stated bounds, where a fault is an error."""
        names = self._newest_versions.keys() - self.waived
        unbounded = sorted(name for name in names if not self._has_bound(name))
        self.waived.update(unbounded)
        return [name for name in unbounded if name not in self.floors]

    def _has_bound(self, name: str) -> bool:
        return has_lower_bound(self._stated(self._newest, name))

    def _lowest_versions(self) -> dict[str, Version]:
        """The oldest direct dependencies that resolve together, or else the oldest of each, for bisection to raise."""
        floors = dict(self.floors)
        newest = self._newest_versions
        for name in newest:
            if name in self.waived:
                floors[name] = newest[name]
        try:
            return self._direct_versions(self._pins(LowestPins, floors, ">=").for_wheel(self.extra))
        except Defect:
            return {name: min(self._releases(name), default=version) for name, version in newest.items()}

    def _raise_one_bound(self, lowest: Versions, findings: dict[str, Finding], result: ClaimResult) -> None:
        newest = self._newest_versions
        older = {name: version for name, version in lowest.items() if version < newest.get(name, version)}
        if not older:
            raise Unavailable("the same dependencies both worked and failed, so the result cannot be trusted")
        bounded_first = sorted(older, key=lambda name: not self._has_bound(name))
        name, beside = find_culprit({name: older[name] for name in bounded_first}, self._attempt)
        working = self._version_beside(beside, name)
        if working is None or working <= older[name]:
            working = newest[name]
        between = [version for version in self._releases(name) if older[name] < version < working]
        releases = [older[name], *between, working]
        boundary = find_boundary(releases, lambda version: self._attempt({**beside, name: version}))
        self.floors[name] = boundary.first_working
        if boundary.last_failing:
            failure = self._failures(self._trial({**beside, name: boundary.last_failing}))[0]
            findings[name] = bound_finding(self._stated(self._newest, name), self.extra, boundary, failure)
        else:
            python = self.interpreter.python.series
            result.notes.append(f"{name} before {boundary.first_working} does not install on Python {python}")

    def _pins(self, kind: type[Pins], versions: Versions, operator: str) -> Pins:
        bounds = [Requirement(name, SpecifierSet(f"{operator}{version.public}")) for name, version in versions.items()]
        return self.release.environments.pins(self.modules, self._target, kind, bounds)

    @property
    def _target(self) -> Target:
        return self.release.host.target(self.interpreter.python)

    def _baseline(self) -> TrialResult:
        baseline = self.release.environments.newest(self.modules, self.interpreter, self.extra)
        if baseline.outage:
            raise Unavailable(baseline.outage)
        return baseline

    @property
    def _newest(self) -> Selection:
        return self.release.environments.selection(self.modules, self._target, self.extra)

    @property
    def _newest_versions(self) -> dict[str, Version]:
        return self._direct_versions(self._newest)

    def _version_beside(self, beside: Versions, name: str) -> Version | None:
        """The version that was seen to work beside these old packages, which may rule out the newest."""
        installation = self._trial(beside).installation
        if not installation:
            return None
        return self._direct_versions(installation.selection).get(name)

    def _trial(self, versions: Versions) -> TrialResult:
        if versions.items() <= self._newest_versions.items():
            return self._baseline()
        key = frozenset(versions.items())
        if key not in self._tried:
            self._tried[key] = self._run_with(versions)
        return self._tried[key]

    def _run_with(self, versions: Versions) -> TrialResult:
        _log.info("trying %s", _listed(versions))
        newest = self._newest.evidence_by_pin
        old = [Pin(name, version) for name, version in versions.items()]
        pins = self._pins(UncompiledPins, versions, "==")
        compiled = frozenset(pin.name for pin in to_compile(pins.view, newest))
        pins = replace(pins, preferred=[*newest, *old], compiled=compiled)
        return self.release.environments.run(self.modules, self.interpreter, pins, self.extra, together=True)

    def _attempt(self, versions: Versions) -> Outcome:
        trial = self._trial(versions)
        if trial.outage:
            raise Unavailable(trial.outage)
        if not trial.installation:
            return Outcome.DOES_NOT_INSTALL
        if self._failures(trial):
            return Outcome.FAILS
        return Outcome.WORKS

    def _failures(self, trial: TrialResult) -> list[Finding]:
        """The errors that the newest dependencies do not have too."""
        errors = {}
        for cause, finding in trial.imports.findings.items():
            if finding.severity == "error" and not self.release.settings.is_ignored(finding):
                errors[cause] = finding
        if not errors:
            return []
        known = self._baseline().imports.findings
        broken = {found.module for found in known.values() if found.severity == "error" and found.module}
        return [found for cause, found in errors.items() if cause not in known and found.module not in broken]

    def _direct_versions(self, selection: Selection) -> dict[str, Version]:
        pins = [pin for pin in selection.evidence_by_pin if not pin.archive and self._stated(selection, pin.name)]
        return {pin.name: pin.version for pin in sorted(pins, key=lambda pin: pin.name) if pin.version}

    def _stated(self, selection: Selection, name: str) -> list[Requirement]:
        """The wheel's own requirements on a package."""
        own = self.modules.archive.wheel.name
        requirements = [edge.requirement for edge in selection.closure.edges.get(name, ()) if not edge.parent]
        return [requirement for requirement in requirements if requirement.via and requirement.via.name == own]

    def _releases(self, name: str) -> list[Version]:
        """The releases to choose among. Those that would have to be built are left out if any has a wheel."""
        view = self._pins(NewestPins, {}, "==").view
        stated = self._stated(self._newest, name)
        files = []
        for version in reversed(view.index.project(name).versions):
            is_candidate = version >= self.floors.get(name, version) and not version.is_prerelease
            if is_candidate and all(requirement.allows(version) for requirement in stated):
                files.append(view.best(name, version))
        usable = [file for file in files if file and file.yanked is None]
        wheels = [file for file in usable if file.is_wheel]
        return [file.version for file in wheels or usable if file.version]


def _listed(versions: Versions) -> str:
    return some(f"{name} {version}" for name, version in versions.items())
