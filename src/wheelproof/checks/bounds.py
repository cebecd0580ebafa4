"""The wheel works with the oldest direct dependencies that it allows. If not, a search finds the bound to state."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from wheelproof.analysis.module_names import parent_of
from wheelproof.checks.extras import required_extras
from wheelproof.checks.imports.check import imports_in, imports_pass
from wheelproof.checks.names import lost_names
from wheelproof.checks.plan import Plan, claim_result
from wheelproof.checks.ranges import bound_finding, has_lower_bound
from wheelproof.checks.scripts import Program, programs_of, run_program
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import NoTests, Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result, Topic
from wheelproof.model.text import some
from wheelproof.project.context import Context
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.search import Boundary, Failures, Verdict, Versions, VersionSearch, find_culprit, listed
from wheelproof.testenv.selection import select, select_tools
from wheelproof.testenv.spec import EnvSpec, Resolved, as_bounds
from wheelproof.testenv.suites import failures_again, findings_for, patience, suite_in

_MOST_ATTEMPTS = 80
_MOST_ATTEMPTS_FOR_WARNINGS = 20  # after these, no search starts for a dependency that has no lower bound


def check_bounds(plan: Plan, context: Context) -> Iterator[Result]:
    """A search that runs the user's tests is left to their check."""
    for release in plan.releases:
        if release.wheels and not any(spec.wheel in release.wheels for spec in plan.lowest):
            yield claim_result(ClaimKind.LOWEST, "dependencies", release.name).skip("this machine cannot run the wheel")
    untested = [spec for spec in plan.lowest if not spec.subject.suite]
    for searches in parallel(lambda spec: search_bounds(plan, context, spec), untested, context.jobs):
        yield from (search.result for search in searches)


def search_bounds(plan: Plan, context: Context, lowest: EnvSpec) -> list["BoundSearch"]:
    """Try the wheel's own bounds, then in a proof those of each extra that is installed."""

    def search(extra: str, floors: Versions, waived: Collection[str]) -> BoundSearch:
        spec = lowest.with_newest().with_extra(extra)
        result = plan.result("", spec, Topic(ClaimKind.LOWEST, f"[{extra}]" if extra else "dependencies"))
        bounds = BoundSearch(context, spec, result, dict(floors), set(waived))
        with result:
            bounds.run()
        return bounds

    own = search("", {}, ())
    newest = plan.newest(lowest.wheel) if plan.is_proof else None
    required = required_extras(context, newest) if newest else {}
    extras = sorted(extra for extra, obstacle in required.items() if not obstacle)
    return [own, *parallel(lambda extra: search(extra, own.floors, own.waived), extras, context.jobs)]


def _checks(context: Context, newest: EnvSpec) -> list[Failures]:
    """What is tried with old dependencies. Each gives only the errors that the newest do not have."""
    running: list[Failures] = [functools.partial(_import_errors, context)]
    running += [functools.partial(_script_errors, context, program) for program in programs_of(newest.wheel)]
    checks: list[Failures] = [functools.partial(_new_errors, context, newest, check) for check in running]
    return [*checks, lambda spec: _errors(context, lost_names(context, newest, spec))]


def _search_with(context: Context, newest: EnvSpec, checks: Sequence[Failures]) -> VersionSearch:
    """A search that runs these checks in turn, until one fails."""
    return VersionSearch(context, newest, lambda spec: next(filter(None, (check(spec) for check in checks)), ()))


def _new_errors(context: Context, newest: EnvSpec, check: Failures, spec: EnvSpec) -> Sequence[Finding]:
    errors = check(spec)
    if not errors or not is_installed(context, newest):
        return errors
    known = check(newest)
    causes = {finding.identity for finding in known}
    passed = {"", *imports_in(context, newest).passed}
    untried = {name for name in spec.wheel.modules if parent_of(name) not in passed}
    broken = untried | {finding.module for finding in known if finding.module}
    return [each for each in errors if each.identity not in causes and each.module not in broken]


def _import_errors(context: Context, spec: EnvSpec) -> list[Finding]:
    imports = imports_in(context, spec)
    if imports.outage:
        raise Unavailable(imports.outage)
    return _errors(context, imports.findings)


def _script_errors(context: Context, program: Program, spec: EnvSpec) -> list[Finding]:
    result = Result()
    with contextlib.suppress(Defect):  # an extra that the program needs may not go with these versions
        run_program(context, spec, program, result, adds_extras=True)
    return _errors(context, result.findings)


def _errors(context: Context, findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error" and not context.settings.is_ignored(finding)]


@dataclass
class BoundSearch:
    """Raises lower bounds, one at a time, until the oldest versions that they allow work together."""

    context: Context
    spec: EnvSpec  # with the newest dependencies
    result: Result
    floors: dict[str, Version]  # the bounds that have been raised
    waived: set[str]  # dependencies with no bound, whose old releases are tried no more
    raised: dict[str, tuple[Boundary, Finding]] = field(default_factory=dict)  # each with what failed below it
    tested: EnvSpec | None = None  # where the whole suite last ran

    def __post_init__(self) -> None:
        self._checks = _checks(self.context, self.spec)
        self.search = _search_with(self.context, self.spec, self._checks)
        self._searches = [self.search]

    @property
    def _attempts(self) -> int:
        return len({spec for search in self._searches for spec in search.tried})

    def run(self) -> None:
        context, spec = self.context, self.spec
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
        try:
            self._search()
        finally:
            self.result.add(map(self._finding, self.raised))

    def _search(self) -> None:
        search, plain = self.search, self.spec.with_extra("")
        while True:
            if self._attempts >= _MOST_ATTEMPTS_FOR_WARNINGS and (unbounded := self._waive_unbounded()):
                self.result.notes.append(f"no lower bound is stated, and none was searched for, for {some(unbounded)}")
            lowest = {name: version for name, version in self._lowest_versions().items() if name not in self.waived}
            is_working = search.attempt(lowest) is Verdict.WORKS
            if is_installed(self.context, plain) and imports_in(self.context, plain).is_unusable:
                self.result.skip("the wheel does not import with the newest dependencies either")
                return
            failing = self._with_failed_tests(lowest) if is_working else self._with_failed_check(lowest)
            if not failing:
                break
            if search.attempt({}) is Verdict.DOES_NOT_INSTALL:
                self.result.skip("not even the newest dependencies install")
                return
            if self._attempts >= _MOST_ATTEMPTS:
                self.result.skip(f"no lower bounds that work were found in {_MOST_ATTEMPTS} installs")
                return
            self._raise_one_bound(failing, lowest)
        self.result.reason = listed(lowest) or "there are none"

    def _with_failed_check(self, lowest: Versions) -> VersionSearch:
        """Give a search that repeats only what failed: the install, or one check. Its answer must then pass all."""
        failed = []
        if self.search.attempt(lowest) is Verdict.FAILS:
            failed = [next(check for check in self._checks if check(self.search.with_exactly(lowest)))]
        search = _search_with(self.context, self.spec, failed)
        search.attempt(lowest)
        self._searches.append(search)
        return search

    def _with_failed_tests(self, lowest: Versions) -> VersionSearch | None:
        """Run the suite. If tests fail that do not with the newest dependencies, give a search that reruns them."""
        context, newest = self.context, self.spec
        if (
            not newest.subject.suite
            or newest.extra
            or self.search.attempt({}) is not Verdict.WORKS
            or not imports_pass(context, newest)
        ):
            return None
        spec = self.search.with_exactly(lowest)
        try:
            baseline = suite_in(context, newest)
            run = suite_in(context, spec, patience(context, baseline))
        except (Defect, NoTests):  # the tests' own rows say so
            return None
        self.tested = spec
        new = [failure for failure in run.failures if not baseline.has_failed(failure)]
        if not new:
            return None
        like = replace(baseline, needs_all=run.needs_all or bool(failures_again(context, newest, new, baseline)))

        def failures(probe: EnvSpec) -> Sequence[Finding]:
            if earlier := self.search.failures_in(probe):
                return earlier
            return findings_for(failures_again(context, probe, new, like))

        search = VersionSearch(context, newest, failures, {spec: findings_for(new)})
        if like.needs_all and search.attempt({}) is not Verdict.WORKS:
            raise Unavailable(f"{new[0].name} passed with the newest dependencies only once, so no bound can be found")
        return search

    def _finding(self, name: str) -> Finding:
        boundary, failure = self.raised[name]
        first = boundary.first_working
        evidence = f"imports from {first}; run your tests to confirm, then"
        if failure.code == Rule.NAME_MISSING.code:
            evidence = f"each name is there from {first}; run your tests to confirm, then"
        if self.tested and select_tools(self.context, self.tested).versions.get(name) == first:
            evidence = f"that works from {first}, and no test needs more, so"
        elif failure.code == Rule.TEST_FAILED.code:
            evidence = f"what failed passes from {first}, so"
        return bound_finding(self.search, name, boundary, failure, evidence)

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
            return self.search.direct_versions(replace(self.spec, dependencies=dependencies)) if newest else {}
        except Defect:
            return {name: min(self._releases(name), default=version) for name, version in newest.items()}

    def _releases(self, name: str) -> list[Version]:
        return [version for version in self.search.releases(name) if version >= self.floors.get(name, version)]

    def _raise_one_bound(self, search: VersionSearch, lowest: Versions) -> None:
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
        boundary = search.boundary(name, older[name], working, beside)
        self.floors[name] = boundary.first_working
        if boundary.last_failing and (failures := search.failures_with({**beside, name: boundary.last_failing})):
            self.raised[name] = boundary, failures[0]
        else:
            python = search.spec.target.python.series
            self.result.notes.append(f"{name} before {boundary.first_working} does not install on Python {python}")
