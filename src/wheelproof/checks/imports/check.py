"""Importing a wheel in each of its environments, once for all the checks that rest on it."""

import functools
from dataclasses import replace

from wheelproof.analysis.importing.reading import Reading, read_wheel_for
from wheelproof.analysis.payload import purpose
from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.imports.evidence import ImportRun
from wheelproof.checks.imports.judging import Imports, Judge
from wheelproof.checks.imports.startup import check_script_file, hook_findings
from wheelproof.checks.imports.tasks import ImportTasks
from wheelproof.checks.imports.undeclared import borrowed, newly_lazy
from wheelproof.checks.plan import Plan
from wheelproof.checks.removals import last_release
from wheelproof.dist.startup import CUSTOMIZERS, ScriptFile, python_scripts
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect, Finding, by_cause
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.project.context import Context, shared
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.providers import Installed, extra_holding, installed_in
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import NEWEST, EnvSpec, Resolved, Subject
from wheelproof.testenv.tasks import Guest, guest_in


def check_imports(plan: Plan, context: Context) -> list[Result]:
    def check(spec: EnvSpec) -> Result | None:
        return import_result(plan, context, spec) if is_installed(context, spec) else None

    specs = [spec for spec in plan.environments if spec.subject.wheel]
    return list(filter(None, parallel(check, specs, context.jobs)))


def import_result(plan: Plan, context: Context, spec: EnvSpec) -> Result:
    """With an extra, only what differs from the environment without it is reported."""
    with plan.result(StepKind.IMPORT, spec) as result:
        imports = imports_in(context, spec)
        plain = _without_extra(context, spec)
        known = {(finding.identity, finding.severity) for finding in plain.findings}
        new = [finding for finding in imports.findings if (finding.identity, finding.severity) not in known]
        result.add(spec.worded(as_claimed(plan, context, spec, finding)) for finding in new)
        result.skipped_modules = dict(imports.skipped.items() - plain.skipped.items())
        result.reason = _summary(spec.wheel, imports)
        if imports.outage:
            result.mark_incomplete(imports.outage)
    return result


def imports_pass(context: Context, spec: EnvSpec) -> bool:
    """Whether the environment is fit for the user's own commands and tests."""
    if not is_installed(context, spec):
        return False
    if not spec.subject.wheel:
        return True
    imports = imports_in(context, spec)
    return not imports.outage and not any(map(context.settings.fails, imports.findings))


@shared
def imports_in(context: Context, spec: EnvSpec) -> Imports:
    """Import every module. Raises as `environment_for` does."""
    guest = guest_in(context, spec)
    installed = installed_in(context, spec)
    try:
        hooks = list(hook_findings(guest, installed))
    except Defect as defect:
        return Imports(list(defect.findings), is_unusable=True)

    wheel = spec.wheel
    required = [*spec.subject.api_modules, *(name for name in CUSTOMIZERS if name in wheel.modules)]
    tasks = ImportTasks(wheel, spec.extra, required, context.settings.why_skipped)
    outcomes = guest.run(tasks.tasks)
    passed = {name for name, task in tasks.imports.items() if task in outcomes.passed}
    files = {name for name, module in wheel.modules.items() if module.path}
    run = ImportRun(
        wheel=wheel,
        target=spec.target,
        core=tasks.core | files if files.isdisjoint(passed) else tasks.core,  # if nothing imports, nothing is expected
        passed=passed,
        extra=spec.extra,
        enabled={module for module, missing in _without_extra(context, spec).wanted.items() if installed.of(missing)},
        loaded=outcomes.loaded,
        site=guest.environment.site,
        extra_holding=functools.partial(extra_holding, context, spec.with_newest().with_extra("")),
        last_release=functools.partial(_last_release, context, wheel),
    )
    imports = Judge(guest, installed, tasks, outcomes, run).imports()
    imports.findings += [*hooks, *borrowed(installed, select(context, spec).closure, outcomes.loaded)]
    imports.findings += newly_lazy(installed, passed, run.last_release)
    _add_script_files(context, guest, installed, imports)
    imports.findings = list(by_cause(imports.findings).values())
    return imports


def _without_extra(context: Context, spec: EnvSpec) -> Imports:
    is_probe = isinstance(spec.dependencies, Resolved) and spec.dependencies.bounds  # of a search, which has no twin
    plain = replace(spec, extra="", dependencies=NEWEST if is_probe else spec.dependencies)
    return imports_in(context, plain) if spec.extra and is_installed(context, plain) else Imports()


@shared
def _last_release(context: Context, wheel: Wheel) -> Wheel | None:
    """It is only evidence that an import is meant, so the checks go on without it."""
    try:
        return None if context.settings.offline else last_release(context, wheel)
    except (Defect, Mismatch, Unavailable) as error:
        context.note(f"the imports of {wheel.name} were not compared with those of its last release: {error}")
        return None


def _add_script_files(context: Context, guest: Guest, installed: Installed, imports: Imports) -> None:
    def check(script: ScriptFile) -> tuple[list[Finding], str | None]:
        reason = context.settings.why_skipped(script.name)
        return ([], reason) if reason else check_script_file(guest, installed, script)

    scripts = list(python_scripts(installed.wheel.archive))
    for script, (findings, skipped) in zip(scripts, parallel(check, scripts, context.jobs), strict=True):
        imports.findings += findings
        imports.scripts += not skipped
        if skipped:
            imports.skipped[script.member] = skipped


def as_claimed(plan: Plan, context: Context, spec: EnvSpec, finding: Finding) -> Finding:
    """A wheel that names no platform may be meant for another one, if reading shows that the line works there."""
    supported = plan.targets[spec.wheel]
    if supported.names_platforms or not finding.line or not spec.covers:
        return finding
    reading = read_for(context, plan.subjects[spec.wheel], tuple(supported.targets))
    same_line = [each for each in reading.findings if (each.file, each.line) == (finding.file, finding.line)]
    failing = {label for each in same_line if each.code == Rule.NOT_PORTABLE.code for label in each.targets}
    everywhere = {str(Target(spec.covers[0].python, platform)) for platform in supported.platforms}
    return finding.as_warning() if str(spec.covers[0]) in failing and not everywhere <= failing else finding


@shared
def read_for(context: Context, subject: Subject, targets: tuple[Target, ...]) -> Reading:
    """What importing would do on each of the targets whose standard library is known."""
    assert subject.wheel
    known = [target for target in targets if target.python.minor <= NEWEST_MINOR]
    return read_wheel_for(
        subject.wheel, known, api_modules=subject.api_modules, is_skipped=context.settings.why_skipped
    )


def _summary(wheel: Wheel, imports: Imports) -> str:
    parts = [counted(len(imports.passed), "module")]
    if not wheel.modules and (installs := purpose(wheel.archive)):
        parts = [f"no modules, since the wheel installs only {installs}"]
    if imports.scripts:
        parts.append(counted(imports.scripts, "script"))
    if imports.skipped:
        parts.append(f"{len(imports.skipped)} skipped")
    return ", ".join(parts)
