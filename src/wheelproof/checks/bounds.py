"""The wheel works with the oldest direct dependencies that it allows. If not, a search finds the bound to state."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from wheelproof.checks.extras import required_extras
from wheelproof.checks.imports.check import imports_in
from wheelproof.checks.plan import Plan, claim_result
from wheelproof.checks.scripts import programs_of, run_program
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Severity
from wheelproof.model.pins import Requirement
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result, Topic
from wheelproof.model.text import some
from wheelproof.project.context import Context, shared
from wheelproof.system.secrets import one_line
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.search import (
    Boundary,
    Verdict,
    Versions,
    VersionSearch,
    as_bounds,
    find_boundary,
    find_culprit,
    listed,
)
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import NEWEST, EnvSpec, Resolved

_MOST_ATTEMPTS = 80
_MOST_ATTEMPTS_FOR_WARNINGS = 20  # after these, no search starts for a dependency that has no lower bound
_FLOOR_OPERATORS = (">=", ">", "~=", "==", "===")
_EXTRA_CLAUSE = re.compile(r"""(^|\s+and\s+)extra == ["'][\w.-]*["']$|^extra == ["'][\w.-]*["']\s+and\s+""")


def check_bounds(plan: Plan, context: Context) -> Iterator[Result]:
    """Try each wheel's own bounds, then those of each extra that is installed."""
    for release in plan.releases:
        if release.wheels and not any(spec.wheel in release.wheels for spec in plan.lowest):
            yield claim_result(ClaimKind.LOWEST, "dependencies", release.name).skip("this machine cannot run the wheel")
    for results in parallel(lambda spec: _check(plan, context, spec), plan.lowest, context.jobs):
        yield from results


def _check(plan: Plan, context: Context, lowest: EnvSpec) -> list[Result]:
    def search(extra: str, floors: Versions, waived: Collection[str]) -> _BoundSearch:
        spec = replace(lowest, dependencies=NEWEST, extra=extra)
        result = plan.result("", spec, Topic(ClaimKind.LOWEST, f"[{extra}]" if extra else "dependencies"))
        trying = VersionSearch(context, spec, functools.partial(_new_failures, context, spec))
        bounds = _BoundSearch(trying, result, dict(floors), set(waived))
        with result:
            bounds.run()
        return bounds

    own = search("", {}, ())
    newest = plan.newest(lowest.wheel)
    extras = (
        sorted(extra for extra, obstacle in required_extras(context, newest).items() if not obstacle) if newest else []
    )
    others = parallel(lambda extra: search(extra, own.floors, own.waived), extras, context.jobs)
    return [each.result for each in (own, *others)]


def _new_failures(context: Context, newest: EnvSpec, spec: EnvSpec) -> list[Finding]:
    """The errors of the first check that has any which the newest dependencies do not have too."""
    for check in (_import_errors, _script_errors):
        if errors := check(context, spec):
            known = check(context, newest) if is_installed(context, newest) else []
            causes = {finding.identity for finding in known}
            broken = {finding.module for finding in known} - {None}
            if new := [each for each in errors if each.identity not in causes and each.module not in broken]:
                return new
    return []


def _import_errors(context: Context, spec: EnvSpec) -> list[Finding]:
    imports = imports_in(context, spec)
    if imports.outage:
        raise Unavailable(imports.outage)
    return _errors(context, imports.findings)


@shared
def _script_errors(context: Context, spec: EnvSpec) -> list[Finding]:
    result = Result()
    for program in programs_of(spec.wheel):
        with contextlib.suppress(Defect):  # an extra that the program needs may not go with these versions
            run_program(context, spec, program, result, adds_extras=True)
    return _errors(context, result.findings)


def _errors(context: Context, findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error" and not context.settings.is_ignored(finding)]


@dataclass
class _BoundSearch:
    """Raises lower bounds, one at a time, until the oldest versions that they allow work together."""

    search: VersionSearch
    result: Result
    floors: dict[str, Version]  # the bounds that have been raised
    waived: set[str]  # dependencies with no bound, whose old releases are tried no more

    def run(self) -> None:
        context, spec = self.search.context, self.search.spec
        try:
            select(context, spec)
        except Defect:
            self.result.skip("not even the newest dependencies resolve")
            return
        if spec.extra:
            plain = select(context, spec.with_extra(""))
            bounded = filter(self._has_bound, self.search.newest)
            if all(self.search.stated(name) == plain.stated_by(spec.package.name, name) for name in bounded):
                self.result.how, self.result.reason = "read", "it states no lower bounds"
                return
            self._waive_unbounded()
        findings: dict[str, Finding] = {}
        try:
            self._search(findings)
        finally:
            self.result.add(findings.values())

    def _search(self, findings: dict[str, Finding]) -> None:
        search = self.search
        while True:
            if len(search.tried) >= _MOST_ATTEMPTS_FOR_WARNINGS and (unbounded := self._waive_unbounded()):
                self.result.notes.append(f"no lower bound is stated, and none was searched for, for {some(unbounded)}")
            lowest = {name: version for name, version in self._lowest_versions().items() if name not in self.waived}
            if search.attempt(lowest) is Verdict.WORKS:
                break
            if search.attempt({}) is Verdict.DOES_NOT_INSTALL:
                self.result.skip("not even the newest dependencies install")
                return
            if len(search.tried) >= _MOST_ATTEMPTS:
                self.result.skip(f"no lower bounds that work were found in {_MOST_ATTEMPTS} installs")
                return
            self._raise_one_bound(lowest, findings)
        self.result.reason = listed(lowest) or "there are none"
        if not findings and imports_in(search.context, search.with_exactly(lowest)).is_unusable:
            self.result.skip("the wheel does not import with the newest dependencies either")

    def _has_bound(self, name: str) -> bool:
        return has_lower_bound(self.search.stated(name))

    def _waive_unbounded(self) -> list[str]:
        """Leave the remaining attempts to stated bounds, where a fault is an error."""
        unbounded = sorted(name for name in self.search.newest.keys() - self.waived if not self._has_bound(name))
        self.waived.update(unbounded)
        return [name for name in unbounded if name not in self.floors]

    def _lowest_versions(self) -> dict[str, Version]:
        """The oldest direct dependencies that resolve together, or else the oldest of each, for bisection to raise."""
        newest = self.search.newest
        floors = self.floors | {name: newest[name] for name in self.waived & newest.keys()}
        try:
            dependencies = Resolved(lowest=True, bounds=as_bounds(floors, ">="))
            return self.search.direct_versions(replace(self.search.spec, dependencies=dependencies)) if newest else {}
        except Defect:
            return {name: min(self._releases(name), default=version) for name, version in newest.items()}

    def _releases(self, name: str) -> list[Version]:
        return [version for version in self.search.releases(name) if version >= self.floors.get(name, version)]

    def _raise_one_bound(self, lowest: Versions, findings: dict[str, Finding]) -> None:
        search = self.search
        newest = search.newest
        older = {name: version for name, version in lowest.items() if version < newest.get(name, version)}
        if not older:
            raise Unavailable("the same dependencies both worked and failed, so the result cannot be trusted")
        bounded_first = sorted(older, key=lambda name: not self._has_bound(name))
        name, beside = find_culprit({name: older[name] for name in bounded_first}, search.attempt)

        # The old packages beside it may rule out the newest release.
        working = search.direct_versions(search.with_exactly(beside)).get(name, newest[name])
        if working <= older[name]:
            working = newest[name]
        releases = [
            older[name],
            *(version for version in self._releases(name) if older[name] < version < working),
            working,
        ]
        boundary = find_boundary(releases, lambda version: search.attempt({**beside, name: version}))
        self.floors[name] = boundary.first_working
        if boundary.last_failing and (failures := search.failures_with({**beside, name: boundary.last_failing})):
            findings[name] = bound_finding(search.stated(name), search.spec.extra, boundary, failures[0])
        else:
            python = search.spec.target.python.series
            self.result.notes.append(f"{name} before {boundary.first_working} does not install on Python {python}")


def has_lower_bound(stated: Sequence[Requirement]) -> bool:
    return any(clause.operator in _FLOOR_OPERATORS for requirement in stated for clause in requirement.specifier)


def bound_finding(stated: Sequence[Requirement], extra: str, boundary: Boundary, failure: Finding) -> Finding:
    """Report that the wheel's requirements on a package allow a release with which it fails."""
    requirement = max(stated, key=_is_in_extra)
    severity: Severity = "error"
    allows = f"{requirement} allows"
    if not has_lower_bound(stated):
        severity = "warning"
        allows = f"{requirement} has no lower bound, so it allows"
    advice = "require"
    if extra and _is_in_extra(requirement):
        advice = f"require in the extra {extra}"
    finding = Rule.LOWER_BOUND.at(
        None,
        f"{allows} {requirement.name} {boundary.last_failing}, with which {one_line(failure.message, 300)}",
        f"{advice}: {raised_to(requirement, boundary.first_working)}",
        package=requirement.name,
        module=failure.module,
        severity=severity,
    )
    return replace(finding, file=failure.file, line=failure.line)


def _is_in_extra(requirement: Requirement) -> bool:
    return "extra" in (requirement.marker or "")


def raised_to(requirement: Requirement, floor: Version) -> str:
    """The requirement as a line to paste, with a new lower bound and all else that it said."""
    clauses = [f">={floor.public}"]
    for clause in sorted(requirement.specifier, key=str):
        is_range = clause.operator == "~=" or (clause.operator == "==" and clause.version.endswith(".*"))
        if clause.operator == "~=":
            prefix = Version(clause.version).release[:-1]
            clauses.append(f"=={'.'.join(map(str, prefix))}.*")
        elif is_range or clause.operator not in _FLOOR_OPERATORS:
            clauses.append(str(clause))
    line = requirement.bare + ",".join(clauses)
    if marker := _without_extra(requirement.marker):
        return f"{line}; {marker}"
    return line


def _without_extra(marker: str | None) -> str:
    """A marker as pyproject.toml has it: a build backend appends the extra's name itself."""
    return _EXTRA_CLAUSE.sub("", marker or "")
