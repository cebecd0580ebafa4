"""What the wheel's functions take from dependencies and the standard library is there, and takes their arguments.

The table of the standard library answers for every target, so what it lists is left to `portability`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from wheelproof.analysis import stdlib
from wheelproof.analysis.import_names import VENDOR_FOLDERS, is_for_another_system
from wheelproof.analysis.module_names import lineage
from wheelproof.analysis.names import IMPORT_ERRORS, Lookup, NameUse, is_kept_out, names_of
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.imports.check import imports_in, read_for
from wheelproof.checks.plan import Plan
from wheelproof.checks.ranges import bound_finding
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Fix, Place, by_cause
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.project.context import Context, shared
from wheelproof.report.wording import joined
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.lookups import Answers, Lack, look_up
from wheelproof.testenv.providers import installed_in
from wheelproof.testenv.search import Boundary, VersionSearch
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import LOWEST, EnvSpec

_MOST_SEARCHED = 20  # names of one project
_SET_BY_THE_HOST = ("sys", "builtins", "__main__")  # as sys.frozen is

Lacks = dict[NameUse, Lack]


class Looked(NamedTuple):
    """What looking showed in one environment."""

    answers: Answers
    lacks: Lacks  # on the lines that no guard covers


def check_names(plan: Plan, context: Context) -> list[Result]:
    def check(spec: EnvSpec) -> Result | None:
        if not is_installed(context, spec):
            return None
        _in_question(context, spec.wheel, spec.target)  # read while the imports run
        return None if imports_in(context, spec).is_unusable else name_result(plan, context, spec)

    return list(filter(None, parallel(check, [spec for spec in plan.environments if spec.subject.wheel], context.jobs)))


def name_result(plan: Plan, context: Context, spec: EnvSpec) -> Result:
    with plan.result(StepKind.NAMES, spec) as result:
        answers = _looked(context, spec).answers
        found = {lookup.dotted for lookup in answers.found}
        result.reason = f"looked up {counted(len(found), 'name')}" if found else None
        result.skipped_modules = dict(spec.wheel.unread)
        for top, crash in answers.crashes.items():
            result.skipped_modules[top] = f"its names were not looked up, since that {crash}"
        result.add(by_cause(_findings(plan, context, spec).values()).values())
    return result


def doomed_lines(plan: Plan, context: Context, spec: EnvSpec) -> dict[Place, Finding]:
    """The lines that are known to fail there. A script or a test that reaches one has shown nothing new."""
    if not spec.subject.wheel:
        return {}
    reading = read_for(context, plan.subjects[spec.wheel], tuple(plan.targets[spec.wheel].targets))
    here = set(map(str, spec.covers))
    lines = {
        Place(each.file or "", each.line): each for each in reading.in_functions if here.intersection(each.targets)
    }
    with contextlib.suppress(Unavailable):  # which this check's own result has
        lines |= {_place(spec, use): finding for use, finding in _findings(plan, context, spec).items()}
    return {place: finding.on() for place, finding in lines.items() if finding.severity == "error"}


def lost_names(context: Context, newest: EnvSpec, spec: EnvSpec) -> list[Finding]:
    """What older dependencies lack, and the newest have."""
    lacks = _looked(context, spec).lacks
    if not lacks or not is_installed(context, newest):
        return []
    lacks = {use: lacks[use] for use in _present(context, newest, lacks)}
    return [_failure(spec, use, lack) for use, lack in _confirmed(context, spec, lacks).items()]


# Looking


@shared
def _looked(context: Context, spec: EnvSpec) -> Looked:
    names = names_of(spec.wheel)
    passed = imports_in(context, spec).passed
    uses = [
        use for use in _in_question(context, spec.wheel, spec.target) if use.module.removesuffix(".__main__") in passed
    ]
    answers = look_up(context, spec, frozenset(use.lookup for use in uses))
    lacks = {}
    for use in uses:
        if lack := answers.lacks.get(use.lookup):
            caught_by = IMPORT_ERRORS if lack.exception == "ModuleNotFoundError" else [lack.exception]
            is_covered = names.is_covered(use.module, use.where, caught_by, spec.target) or names.is_probed(use)
            if not is_covered and not names.may_be_misdeclared(use):
                lacks[use] = lack
    return Looked(answers, lacks)


@shared
def _in_question(context: Context, wheel: Wheel, target: Target) -> list[NameUse]:
    """The uses that may run on the target, of names that the table does not speak for."""
    names = names_of(wheel)
    system = target.platform.sys_platform
    left_out = names.covered_modules(target).union(
        name for name in wheel.product if is_for_another_system(name, system) or VENDOR_FOLDERS.search(name)
    )
    asked = {lookup for lookup in {use.lookup for use in names.uses} if not _is_left_to_table(lookup, target)}
    return [
        use
        for use in names.uses
        if use.lookup in asked and use.module not in left_out and not is_kept_out(use.where, target)
    ]


def _is_left_to_table(lookup: Lookup, target: Target) -> bool:
    module = next(filter(stdlib.is_standard, reversed(lineage(lookup.dotted))), None)
    if not module:
        return False
    if not stdlib.has_module(module, target) or (module in _SET_BY_THE_HOST and not lookup.is_of_instance):
        return True
    entry = lookup.dotted.removeprefix(f"{module}.")
    if not lookup.given:
        return not lookup.is_of_instance and stdlib.is_listed(module, entry)
    entries = [entry, *(f"{entry}({keyword})" for keyword in lookup.given.keywords)]
    return any(stdlib.is_listed(module, each) and not stdlib.has_entry(module, each, target) for each in entries)


def _present(context: Context, other: EnvSpec, lacks: Lacks) -> Iterator[NameUse]:
    """Those that another environment has. A whole project counts only if the wheel requires it there."""
    installed, selection = installed_in(context, other), select(context, other)

    def counts(use: NameUse) -> bool:
        project = installed.of(use.lookup.root)
        return bool(lacks[use].module or (project and selection.stated_by(other.package.name, project)))

    asked = list(filter(counts, lacks))
    found = look_up(context, other, frozenset(use.lookup for use in asked)).found
    return (use for use in asked if use.lookup in found)


def _confirmed(context: Context, spec: EnvSpec, lacks: Lacks) -> Lacks:
    """Look again once the modules that use them are imported, since that may put a name there."""
    modules = tuple(sorted({use.module.removesuffix(".__main__") for use in lacks}))
    answers = look_up(context, spec, frozenset(use.lookup for use in lacks), after=modules)
    in_order = sorted(lacks, key=lambda use: (use.module, use.line))
    return {use: lacks[use] for use in in_order if use.lookup in answers.lacks}


# Judging


def _findings(plan: Plan, context: Context, spec: EnvSpec) -> dict[NameUse, Finding]:
    return context.once((_findings, spec), lambda: dict(_judged(plan, context, spec)))


def _judged(plan: Plan, context: Context, spec: EnvSpec) -> Iterator[tuple[NameUse, Finding]]:
    lacks = _looked(context, spec).lacks
    if spec.extra and is_installed(context, plain := spec.with_extra("")):
        known = _looked(context, plain)
        lacks = {use: lack for use, lack in lacks.items() if known.lacks.get(use) != lack}
    others = list(_comparable(plan, context, spec)) if lacks else []
    having = {use: other for other in reversed(others) for use in _present(context, other, lacks)}
    lacks = _confirmed(
        context, spec, {use: lack for use, lack in lacks.items() if use in having or _is_sure(use, lack)}
    )
    installed = installed_in(context, spec)
    by_project: dict[str | None, Lacks] = {}
    for use, lack in lacks.items():
        by_project.setdefault(installed.of(lack.module) or installed.of(use.lookup.dotted), {})[use] = lack
    for project, own in by_project.items():
        bounds = _bounds(context, spec, project, own, others) if project else {}
        for use, lack in own.items():
            yield use, bounds.get(use) or _missing(context, spec, use, lack, project, having.get(use))


def _is_sure(use: NameUse, lack: Lack) -> bool:
    """Anything may give an instance data, but hardly a method."""
    return lack.is_sure and (bool(use.lookup.given) or not use.lookup.is_of_instance)


def _comparable(plan: Plan, context: Context, spec: EnvSpec) -> Iterator[EnvSpec]:
    """The wheel's other environments."""
    planned = [each for each in plan.environments if each.subject.wheel is spec.wheel and each.extra == spec.extra]
    yield from (each for each in planned if each != spec and is_installed(context, each))
    if spec.dependencies == LOWEST and is_installed(context, spec.with_newest()):
        yield spec.with_newest()
    for lowest in plan.lowest:
        search = VersionSearch(context, lowest.with_newest(), lambda _: ())
        if lowest.wheel is spec.wheel and not spec.extra and is_installed(context, search.spec):
            with contextlib.suppress(Defect):
                oldest = search.with_exactly(search.direct_versions(lowest))
                if search.installs(oldest):
                    yield oldest


def _bounds(
    context: Context, spec: EnvSpec, project: str, lacks: Lacks, others: Sequence[EnvSpec]
) -> dict[NameUse, Finding]:
    """Search the allowed releases for each name. The tightest bound in each direction is the finding for them all."""
    current = select(context, spec).versions.get(project)
    if not current or context.settings.offline or not is_installed(context, spec.with_newest()):
        return {}
    lookups = list(dict.fromkeys(use.lookup for use in lacks))[:_MOST_SEARCHED]
    likely = list(filter(None, (select(context, other).versions.get(project) for other in others)))

    def searched(use: NameUse) -> tuple[VersionSearch, Boundary | None]:
        def failures(probe: EnvSpec) -> list[Finding]:
            is_found = use.lookup in look_up(context, probe, frozenset(lookups)).found
            return [] if is_found else [_failure(spec, use, lacks[use])]

        search = VersionSearch(context, spec.with_newest(), failures)
        return search, search.nearest_working(project, current, likely)

    found = {use: searched(use) for use in lacks if use.lookup in lookups}
    findings: dict[NameUse, Finding] = {}
    for is_cap in (True, False):
        bounded = {
            use: boundary
            for use, (_, boundary) in found.items()
            if boundary and boundary.last_failing and (boundary.first_working < current) is is_cap
        }
        if bounded:
            use = (min if is_cap else max)(bounded, key=lambda use: bounded[use].first_working)
            evidence = f"each name is there from {bounded[use].first_working}; run your tests to confirm, then"
            failure = _failure(spec, use, lacks[use])
            finding = bound_finding(
                found[use][0], project, bounded[use], failure, "change the code, or" if is_cap else evidence
            )
            findings |= dict.fromkeys(bounded, replace(finding, severity="error"))
    return findings


def _missing(
    context: Context, spec: EnvSpec, use: NameUse, lack: Lack, project: str | None, having: EnvSpec | None
) -> Finding:
    """No bound mends it."""
    failure = _failure(spec, use, lack)
    message = f"{failure.message} in {installed_in(context, spec).release(project)}" if project else failure.message
    if not having:
        return replace(failure, message=message, severity="warning")
    other = installed_in(context, having).release(project) if project else None
    works = joined(" with ", f"it works on Python {having.target.python.series}", other)
    fix = Fix("guard the line with a test of the version, or narrow requires-python")
    return replace(failure, message=f"{message}; {works}").with_fix(fix)


def _failure(spec: EnvSpec, use: NameUse, lack: Lack) -> Finding:
    subject = f"{use.lookup}()" if lack.exception == "TypeError" else str(use.lookup)
    return Rule.NAME_MISSING.at(
        _place(spec, use),
        f"{use.module}.{use.where.function} would fail: {subject} {lack.complaint}",
        package=spec.wheel.name,
        module=use.module,
        cause=(spec.wheel.name, "uses", subject, lack.complaint),
    )


def _place(spec: EnvSpec, use: NameUse) -> Place:
    return Place(spec.wheel.path_of(use.module), use.line)
