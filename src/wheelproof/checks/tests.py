"""The user's own tests pass against what is installed. A proof also says what each failure depends on."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from wheelproof.checks.bounds import BoundSearch, search_bounds
from wheelproof.checks.commands import jobs_for
from wheelproof.checks.imports.check import imports_pass
from wheelproof.checks.names import doomed_lines
from wheelproof.checks.plan import Plan, claim_result
from wheelproof.checks.ranges import bound_finding
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import ClaimKind, StepKind
from wheelproof.model.results import Result, Topic, outcome_counts
from wheelproof.model.text import command_line
from wheelproof.project.context import Context
from wheelproof.project.identity import declared_name
from wheelproof.project.suite import find_tests
from wheelproof.system.files import shown
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import add_tools, is_installed
from wheelproof.testenv.pytest_run import FailedTest
from wheelproof.testenv.search import Verdict, Versions, VersionSearch, find_culprit
from wheelproof.testenv.selection import moved_by_tools, select
from wheelproof.testenv.spec import LOWEST, EnvSpec
from wheelproof.testenv.suites import failures_again, findings_for, suite_in

_USUAL_TEST = re.compile(r"(tests?|testing)/(.*/)?(test_[^/]*|[^/]*_test)\.py")


def check_tests(plan: Plan, context: Context) -> Iterator[Result]:
    if plan.is_proof and not context.settings.tests:
        yield from _not_asked_for(plan, context)
    specs = [
        spec for spec in plan.environments if spec.subject.suite and not spec.extra and is_installed(context, spec)
    ]
    specs.sort(key=lambda spec: spec.target.python)
    results = parallel(lambda spec: _run(plan, context, spec), specs, jobs_for(context, specs))
    ran = {spec: result for spec, result in zip(specs, results, strict=True) if _has_run(result)}
    diagnosis = _Diagnosis(plan, context, list(ran) if plan.is_proof else [])
    for lowest in (spec for spec in plan.lowest if spec.subject.suite):
        searches = search_bounds(plan, context, lowest)
        yield from (search.result for search in searches)
        yield _lowest_result(plan, context, searches[0])
        diagnosis.references += filter(None, [searches[0].tested])
    for spec, result in ran.items():
        with result:
            result.add(diagnosis.findings(spec))
    yield from results


def _not_asked_for(plan: Plan, context: Context) -> Iterator[Result]:
    for release in plan.releases:
        folder = context.project.folder_of(release.name)
        is_own = release.is_from_project or declared_name(folder) == release.name
        found = [shown(path) for path in find_tests(folder, context.layout.folder, is_installed=True)] if is_own else []
        packed = filter(None, map(_USUAL_TEST.fullmatch, release.sdist.paths if release.sdist else ()))
        if paths := found or sorted({match[1] for match in packed}):
            flags = command_line(word for path in paths for word in ("--tests", path))
            yield claim_result(ClaimKind.TESTS, "suite", release.name).skip(f"not run; add {flags}")


def _run(plan: Plan, context: Context, spec: EnvSpec) -> Result:
    result = plan.result(StepKind.PYTEST, spec, Topic(ClaimKind.TESTS, str(spec.target.python.series)))
    if not imports_pass(context, spec):
        return result.skip("the imports did not pass")
    with result:
        selection = add_tools(context, spec)
        result.add(selection.findings)
        result.notes += filter(None, [selection.note])
        _record(context, spec, result)
        result.tests = suite_in(context, spec).tests
    return result


def _has_run(result: Result) -> bool:
    return not (result.how == "unchecked" or result.is_cut_short or result.outages)


def _record(context: Context, spec: EnvSpec, result: Result) -> None:
    """All but the failures, whose cause has yet to be found."""
    run = suite_in(context, spec)
    result.add(run.warnings)
    for failure in run.flaky:
        message = f"{failure.name} is flaky: in one environment it both passed and failed: {failure.why}"
        fix = "find what it depends on, such as the time or what an earlier run left behind"
        result.add(
            [Rule.TEST_FAILED.at(failure.place, message, fix, severity="warning", cause=("flaky", failure.name))]
        )
    result.reason = outcome_counts(run.tests)
    if moved := moved_by_tools(context, spec):
        versions = ", ".join(f"{name} {version}" for name, version in moved.items())
        result.reason += f", with {versions}, as the test tools require"
        result.notes.append(f"on Python {spec.target.python.series}, the test tools made the tests run with {versions}")
    if context.collector.shows_claims and not run.passed and not run.failures:
        result.skip("every test was skipped")


def _lowest_result(plan: Plan, context: Context, search: BoundSearch) -> Result:
    """What fails only there is a matter for the bound, and what also fails with the newest is reported for those."""
    result = plan.result("", search.spec, Topic(ClaimKind.TESTS, "lowest"))
    if not search.tested or search.result.how == "unchecked" or search.result.outages:
        return result.skip("they could not be run with the lowest dependencies")
    _record(context, search.tested, result)
    failed = len(suite_in(context, search.tested).failed)
    return result.skip(f"all pass but {failed} that the newest fail too") if failed else result


@dataclass
class _Diagnosis:
    """Finds the cause of each failure. A test that fails in several environments has the same cause in all."""

    plan: Plan
    context: Context
    references: list[EnvSpec]  # where the suite has run too, and what fails may have passed
    blamed: dict[str, Finding] = field(default_factory=dict)  # by test

    def findings(self, spec: EnvSpec) -> list[Finding]:
        failures = suite_in(self.context, spec).failures
        if not failures:
            return []
        doomed = doomed_lines(self.plan, self.context, spec)
        for failure in failures:
            if known := next(filter(None, map(doomed.get, failure.frames)), None):
                self.blamed.setdefault(failure.name, known)
        for reference in self.references:
            self._blame_new_releases(spec, reference)
        bounds = self._blame_old_releases(spec) if spec.dependencies == LOWEST and spec.subject.wheel else []
        found = [self.blamed[failure.name] for failure in failures if failure.name in self.blamed]
        by_hint: dict[str | None, list[FailedTest]] = {}
        for failure in self._open(spec):
            by_hint.setdefault(self._hint(spec, failure), []).append(failure)
        for hint, alike in by_hint.items():
            findings = findings_for(alike, hint)
            by_cause = {finding.cause: finding for finding in findings}
            self.blamed |= {each.name: by_cause.get(("test", each.cause), findings[-1]) for each in alike if each.name}
            found += findings
        return [*bounds, *dict.fromkeys(found)]

    def _open(self, spec: EnvSpec) -> list[FailedTest]:
        return [failure for failure in suite_in(self.context, spec).failures if failure.name not in self.blamed]

    def _hint(self, spec: EnvSpec, failure: FailedTest) -> str | None:
        others = [other for other in self.references if other != spec and other.subject is spec.subject]
        if not self.plan.is_proof:
            return None
        python = spec.target.python.series
        debug = f"debug it with `wheelproof test --python {python} --keep`"
        if passing := next((each for each in others if suite_in(self.context, each).has_passed(failure)), None):
            return f"it fails on Python {python} and passes on {passing.target.python.series}: {debug}"
        return f"it passes in no environment that was tried: {debug}"

    def _blame_old_releases(self, spec: EnvSpec) -> list[Finding]:
        """For `test --lowest`, which asked for these versions, so a failure is an error even with no stated bound."""
        if not self._open(spec):
            return []
        [search] = search_bounds(self.plan, self.context, spec)
        bounds = [replace(finding, severity="error") for finding in search.result.findings]
        if bounds and search.tested:
            mended = suite_in(self.context, search.tested)
            self.blamed |= {each.name: bounds[0].on() for each in self._open(spec) if not mended.has_failed(each)}
        return bounds

    def _blame_new_releases(self, spec: EnvSpec, reference: EnvSpec) -> None:
        """If tests pass with the reference's older dependencies here too, find the release that broke them."""
        context = self.context
        if reference.subject is not spec.subject:
            return
        newest = select(context, spec).versions
        older = {name: old for name, old in select(context, reference).versions.items() if old < newest.get(name, old)}
        while older and (failures := list(filter(suite_in(context, reference).has_passed, self._open(spec)))):
            failed = _capped(context, spec, failures, older)
            if not failed:
                return
            self.blamed |= failed


def _capped(context: Context, spec: EnvSpec, failures: Sequence[FailedTest], older: Versions) -> dict[str, Finding]:
    """One cap, for each of the tests that it mends."""
    run = suite_in(context, spec)
    again = functools.cache(lambda probe: failures_again(context, probe, failures, run))

    def still_failing(probe: EnvSpec) -> list[Finding]:
        return findings_for(each for each in again(probe) if each.name in mended)

    mended = {failure.name for failure in failures}
    if VersionSearch(context, spec, still_failing).attempt(older) is Verdict.DOES_NOT_INSTALL:
        return {}
    search = VersionSearch(context, spec, still_failing)
    mended -= {each.name for each in again(search.with_exactly(older))}  # those depend on the Python
    if not mended:
        return {}

    def reversed_attempt(versions: Versions) -> Verdict:
        return Verdict.FAILS if search.attempt(versions) is Verdict.WORKS else Verdict.WORKS

    name, beside = find_culprit(older, reversed_attempt)
    boundary = search.boundary(name, select(context, spec).versions[name], older[name], beside)
    if not boundary.last_failing:
        return {}
    broken = [
        each for each in again(search.with_exactly({**beside, name: boundary.last_failing})) if each.name in mended
    ]
    finding = bound_finding(search, name, boundary, findings_for(broken)[0], "change the code, or")
    return {failure.name: finding for failure in broken}
