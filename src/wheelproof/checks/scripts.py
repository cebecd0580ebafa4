"""Each program of the wheel starts: with --help, it finds its modules, names and files, and does not crash."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from packaging.utils import canonicalize_name

from wheelproof.analysis.import_names import VENDOR_FOLDERS, could_provide
from wheelproof.analysis.module_names import is_private, lineage, parent_of
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.imports.check import as_claimed, imports_in
from wheelproof.checks.names import doomed_lines
from wheelproof.checks.plan import Plan, claim_result
from wheelproof.dist.startup import python_scripts
from wheelproof.locks.closure import requirements_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding, Fix, Place
from wheelproof.model.report import ClaimKind, StepKind
from wheelproof.model.results import Result, Topic
from wheelproof.project.context import Context, shared
from wheelproof.report.wording import joined
from wheelproof.system.threads import parallel
from wheelproof.testenv.endings import fatal_lack, is_mistake
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.failures import (
    CANNOT_IMPORT,
    Failure,
    FailureKind,
    Fault,
    diagnose,
    finding_for,
    provided_elsewhere,
    refusal_guards,
)
from wheelproof.testenv.providers import installed_in
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import EnvSpec, asked_extras
from wheelproof.testenv.tasks import Task, TaskKind, guest_in

_PROJECT_WITH_EXTRA = re.compile(r"([\w.-]+)\[([\w.-]+)\]")
_UNDEFINED_NAME = re.compile(r"name '(\w+)'")


@dataclass(frozen=True)
class Program:
    kind: TaskKind
    name: str  # as a user types it
    module: str = ""
    attribute: str = ""
    extras: frozenset[str] = frozenset()
    group: str = ""  # of an entry point


def programs_of(wheel: Wheel) -> Iterator[Program]:
    for point in wheel.archive.entry_points:
        if point.is_script:
            yield Program(TaskKind.CALL, point.name, point.module, point.attribute, point.extras, point.group)
    for script in python_scripts(wheel.archive):
        yield Program(TaskKind.RUN_FILE, script.name)
    for name in sorted(wheel.modules):
        package = parent_of(name)
        if name.endswith(".__main__") and _is_public(wheel, package):
            yield Program(TaskKind.RUN_MODULE, f"python -m {package}", package)
    for name in wheel.main:
        if _runs_as_main(wheel, name):
            yield Program(TaskKind.RUN_MODULE, f"python -m {name}", name)


def _runs_as_main(wheel: Wheel, name: str) -> bool:
    """Whether a single-file module is a program. With no script that names it, its main block may be a self-test."""
    module = wheel.modules[name]
    if module.is_package or not module.path or module.path not in wheel.sources:
        return False
    is_script = any(point.is_script and point.module == name for point in wheel.archive.entry_points)
    return is_script and wheel.source(name).has_main_block


def _is_public(wheel: Wheel, package: str) -> bool:
    if package in wheel.main:
        return True
    if is_private(package) or VENDOR_FOLDERS.search(f"{package}.__main__") or wheel.is_loose(package):
        return False
    return wheel.is_product(package)


def check_scripts(plan: Plan, context: Context) -> Iterator[Result]:
    def check(job: tuple[EnvSpec, Program]) -> Result:
        spec, program = job
        result = plan.result(StepKind.SCRIPT, spec, Topic(ClaimKind.SCRIPT, program.name))
        result.subject = program.name
        with result:
            run_program(context, spec, program, result, adds_extras=plan.is_proof)
        doomed = doomed_lines(plan, context, spec) if result.findings else {}
        known = {each.identity for each in imports_in(context, spec).findings}
        result.findings = [
            doomed[place].on(*each.targets)
            if (place := Place(each.file or "", each.line)) in doomed and each.identity not in known
            else as_claimed(plan, context, spec, each)
            for each in result.findings
        ]
        return result

    jobs = []
    for wheel in plan.targets:
        specs = plan.environments_of(wheel)
        installed = [spec for spec in specs if is_installed(context, spec)]
        for program in programs_of(wheel):
            jobs += [(spec, program) for spec in installed]
            if not installed:
                reason = "the wheel did not install" if specs else "no Python on this machine can install the wheel"
                yield claim_result(ClaimKind.SCRIPT, program.name, wheel.name).skip(reason)
    yield from parallel(check, jobs, context.jobs)


@dataclass(frozen=True)
class _Attempt:
    """One run of a program."""

    spec: EnvSpec
    ending: Failure | None  # None if it ended well
    lack: Failure | None  # the exception about something missing that made it fail
    output: str

    @property
    def is_uncaught(self) -> bool:
        return self.lack is not None and self.lack is self.ending


def run_program(context: Context, spec: EnvSpec, program: Program, result: Result, *, adds_extras: bool) -> None:
    """Run a program, and again with an extra if it needs one. Without `adds_extras`, that must be one asked for."""
    known_as = [f"{program.module}.__main__"] if program.kind is TaskKind.RUN_MODULE else [program.name, program.module]
    if reason := next(filter(None, map(context.settings.why_skipped, filter(None, known_as))), None):
        result.skip(reason)
        return

    def attempt(extra: str) -> _Attempt | None:
        obstacle = _why_not_installed(context, spec.with_extra(extra), adds_extras=adds_extras)
        if obstacle:
            result.skip(f"needs the extra {extra}, {obstacle}")
        return None if obstacle else _attempt(context, spec.with_extra(extra), program)

    named = sorted(program.extras & spec.package.extras)
    if not (first := attempt(min(named, default=spec.extra))):
        return
    advised = _advised_extra(first)
    extra = None
    if first.lack and not first.spec.extra and not _fails_on_import(context, program, first.spec, first.lack):
        extra = advised or _providing_extra(context, first, resolves=adds_extras)
    if not extra or not first.lack:
        _judge(context, program, first, result, may_need_more=len(named) > 1)
        return

    if second := attempt(extra):
        _judge(context, program, second, result, may_need_more=not advised)
    is_traceback = first.is_uncaught and first.lack.missing and program.kind is not TaskKind.RUN_MODULE
    if is_traceback and not (second and second.lack):
        fix = Fix(f"have the script tell its user to install the extra {extra}, or move the package to dependencies")
        result.add([_finding(context, program, first.spec, first.lack).as_warning().with_fix(fix)])


def _why_not_installed(context: Context, spec: EnvSpec, *, adds_extras: bool) -> str | None:
    if spec.extra and not adds_extras and spec.extra not in asked_extras(context.settings, spec.package):
        return f"which --extra {spec.extra} installs"
    if spec.extra and adds_extras and select(context, spec).is_larger_than(context.settings.max_extra_size):
        return "which is larger than max-extra-size"
    return None


def _fails_on_import(context: Context, program: Program, spec: EnvSpec, failure: Failure) -> list[Finding]:
    """What importing the wheel has said about the cause of this failure."""
    identity = _finding(context, program, spec, failure).identity
    return [finding for finding in imports_in(context, spec).findings if finding.identity == identity]


@shared
def _attempt(context: Context, spec: EnvSpec, program: Program) -> _Attempt:
    task = Task(program.kind, program.module, program.attribute)
    guest = replace(guest_in(context, spec), timeout=context.settings.script_timeout)
    outcomes = guest.run_alone(task, launcher=program.name)
    if task in outcomes.failed and outcomes.failed[task].kind is not FailureKind.TIMED_OUT:
        # Only a trace tells why it failed. That would double the time of each program that starts well.
        outcomes = replace(guest, trace=True).run_alone(task, launcher=program.name)
    ending = outcomes.failed.get(task)
    was_write_refused = any(refused.action == "write to" for refused in outcomes.refused)
    lack = fatal_lack(ending, spec.wheel, was_write_refused=was_write_refused) if ending else None
    return _Attempt(spec, ending, lack, outcomes.output)


def _advised_extra(attempt: _Attempt) -> str | None:
    """The extra that a failing script tells its user to install. Only a run with it shows whether that is right."""
    raised = [attempt.ending, *attempt.ending.chain] if attempt.ending else []
    for project, extra in _PROJECT_WITH_EXTRA.findall("\n".join([attempt.output, *(each.message for each in raised)])):
        if (
            canonicalize_name(project) == attempt.spec.package.name
            and canonicalize_name(extra) in attempt.spec.package.extras
        ):
            return canonicalize_name(extra)
    return None


def _providing_extra(context: Context, attempt: _Attempt, *, resolves: bool) -> str | None:
    """The smallest extra that declares the missing package. For a caught lack, one that brings it will do."""
    spec = attempt.spec
    missing = attempt.lack.missing if attempt.lack else ""
    if not missing or spec.wheel.owns(missing):
        return None
    ranks = {}
    for extra in sorted(spec.package.extras - {spec.extra}):
        declared = [requirement.name for requirement in requirements_of(spec.package.requires, spec.target, extra)]
        brought = declared
        if resolves:
            with contextlib.suppress(Defect):  # the extra's own check reports it
                brought = list(select(context, spec.with_extra(extra)).closure.reached)
        is_declared = any(could_provide(project, missing) for project in declared)
        if is_declared or (not attempt.is_uncaught and any(could_provide(project, missing) for project in brought)):
            ranks[extra] = (not is_declared, len(brought))
    return min(ranks, key=lambda extra: ranks[extra], default=None)


def _judge(context: Context, program: Program, attempt: _Attempt, result: Result, *, may_need_more: bool) -> None:
    """Record an attempt. With `may_need_more`, a package that another extra provides is only a warning."""
    spec, ending = attempt.spec, attempt.ending
    result.reason = joined(
        ", ", f"on Python {spec.target.python.series}", spec.extra and f"with the extra {spec.extra}"
    )
    failure = attempt.lack or ending
    if not failure:
        return
    imports = imports_in(context, spec)
    finding = _finding(context, program, spec, failure)
    known = _fails_on_import(context, program, spec, failure)
    result.add(map(spec.worded, known))

    expected = provided_elsewhere(installed_in(context, spec), failure)
    if program.kind is TaskKind.RUN_MODULE and not spec.extra:
        expected = expected or next(filter(None, map(imports.skipped.get, lineage(program.module))), None)
    if failure.kind is FailureKind.TIMED_OUT:
        result.reason = f"was still running after {context.settings.script_timeout:g} s"
    elif failure.kind is FailureKind.EXITED:
        result.reason = f"{failure.message}, out of Python's sight"
    elif expected and not known:
        result.skip(expected)
    elif attempt.lack and not expected:
        is_likely = _is_only_likely(program, attempt, finding, failure) or (
            may_need_more and _providing_extra(context, attempt, resolves=False)
        )
        result.add([finding.as_warning() if is_likely else finding])
    elif not expected and _is_traceback(failure):
        result.add([finding if is_mistake(failure, spec.wheel) else finding.as_warning()])


def _is_traceback(failure: Failure) -> bool:
    """Whether users would see one too: it does not come of our confinement, our argument, or having no terminal."""
    ours = (FailureKind.REFUSED_CONNECTION, FailureKind.REFUSED_WRITE)
    is_confined = any(each.kind in ours or "EOFError" in each.types for each in (failure, *failure.chain))
    return not failure.is_exit and not is_confined and "'--help'" not in failure.message


def _is_only_likely(program: Program, attempt: _Attempt, finding: Finding, lack: Failure) -> bool:
    wheel = attempt.spec.wheel
    is_on_purpose = attempt.ending and refusal_guards(wheel, attempt.ending) is not None
    is_optional = program.kind is TaskKind.RUN_MODULE and (is_on_purpose or program.module not in wheel.main)
    if is_optional and finding.code == Rule.UNDECLARED_DEPENDENCY.code:
        return True  # no metadata promises it, and it may be for the project's developers
    # This machine may lack a system library.
    is_foreign_library = lack.path.endswith((".so", ".pyd")) and not wheel.archive.member_at(lack.path)
    return is_foreign_library and lack.is_import_error and not CANNOT_IMPORT.match(lack.message)


def _finding(context: Context, program: Program, spec: EnvSpec, failure: Failure) -> Finding:
    wheel = spec.wheel
    fault = diagnose(wheel, failure, otherwise=Rule.SCRIPT_FAILED)
    command = f"`{program.name} --help`"
    similar = _similar_definition(wheel, fault)
    finding = finding_for(
        installed_in(context, spec),
        fault,
        needs=f"{command} needs",
        fails=f"{command} fails:",
        module=program.module or None,
        more=f"; the file defines {similar}" if similar else "",
    )
    if program.group and not fault.place:  # none of the wheel's code ran, so the entry point is at fault
        finding = replace(finding, cause=(wheel.name, program.group, program.name))
    return spec.worded(finding)


def _similar_definition(wheel: Wheel, fault: Fault) -> str | None:
    """The function or class that an undefined name probably means, as after a renaming."""
    undefined = _UNDEFINED_NAME.match(fault.failure.message)
    if (
        "NameError" not in fault.failure.types
        or not undefined
        or not fault.place
        or fault.place.file not in wheel.sources
    ):
        return None
    source = wheel.sources[fault.place.file]
    defined = {*source.functions, *source.classes} - {undefined[1]}
    return next(iter(get_close_matches(undefined[1], defined, n=1, cutoff=0.8)), None)
