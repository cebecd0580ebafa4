"""Importing all of an installed wheel, and making one finding for each cause of failure."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

from wheelproof.artifacts import names
from wheelproof.artifacts.entry_points import EntryPoint
from wheelproof.artifacts.modules import Modules, is_within, module_of, parent_of
from wheelproof.inspection.archive import syntax
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.targets import Target
from wheelproof.system.secrets import one_line
from wheelproof.system.threads import parallel
from wheelproof.trials.cases import FailedImport, ImportContext
from wheelproof.trials.causes import Cause, FailureGroup, group_by_cause, order_fault
from wheelproof.trials.diagnosis import Fault, trace_optional_import
from wheelproof.trials.excuses import find_excuse
from wheelproof.trials.failures import Failure, FailureKind, module_at, own_frame, own_module_frame
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.latent import add_absent_imports, broken_exports, broken_script_imports
from wheelproof.trials.plan import Plan
from wheelproof.trials.sweep import Sweep
from wheelproof.trials.tasks import Outcomes, Task, TaskKind
from wheelproof.trials.wording import finding_for


@dataclass
class Imports:
    findings: dict[Cause, Finding] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    wanted: dict[str, str] = field(default_factory=dict)  # each module that failed for want of another, and which
    imported: int = 0
    is_unusable: bool = False  # no main package imports
    outage: str | None = None


def check_imports(
    sweep: Sweep,
    plan: Plan,
    target: Target,
    installed_packages: InstalledPackages,
    without_extra: Imports | None = None,
) -> Imports:
    """Run a plan, and say what is wrong with the wheel.

    With an extra installed, `without_extra` tells which modules it was meant to enable.
    """
    outcomes = sweep.run(plan.tasks)
    passed = {name for name, task in plan.imports.items() if task in outcomes.passed}
    context = ImportContext(
        modules=plan.modules,
        target=target,
        core=_core(plan, passed),
        passed=passed,
        extra=plan.extra,
        enabled=_enabled_by_extra(without_extra, installed_packages),
        loaded=outcomes.loaded,
    )
    result = Imports(skipped=dict(plan.skipped), imported=len(context.passed))
    cases = _unexcused(plan, outcomes, context, result)
    main = set(plan.modules.main)
    result.is_unusable = bool(main) and main <= {case.module for case in cases}
    cases += broken_script_imports(plan, outcomes, context)
    cases += broken_exports(outcomes, context)
    groups = group_by_cause(cases)
    add_absent_imports(groups, plan, outcomes, context)
    _recheck_order(groups, sweep, context, result)
    for cause, group in groups.items():
        result.findings[cause] = finding_for(group, context, installed_packages)
    result.findings.update(_inspected_syntax_errors(groups, plan.modules))
    for finding in (
        *_broken_entry_points(plan, outcomes),
        *_connections(plan.modules, outcomes),
        *installed_packages.borrowed(outcomes.loaded),
    ):
        result.findings[finding.code, finding.message] = finding
    return result


def _core(plan: Plan, passed: set[str]) -> set[str]:
    """Return the modules that nothing excuses. If none of the wheel's code imports, that is all of them."""
    files = {name for name, module in plan.modules.all.items() if module.path}
    if files.isdisjoint(passed):
        return plan.core | files
    return plan.core


def _enabled_by_extra(without_extra: Imports | None, installed_packages: InstalledPackages) -> set[str]:
    if without_extra is None:
        return set()
    return {module for module, missing in without_extra.wanted.items() if installed_packages.of(missing)}


def _unexcused(plan: Plan, outcomes: Outcomes, context: ImportContext, result: Imports) -> list[FailedImport]:
    """Return the failures that are the wheel's fault, and note the others in `result`."""
    cases = []
    for task, failure in outcomes.failed.items():
        if not _is_failure_of_module(plan, task, failure):
            continue
        failure = trace_optional_import(plan.modules, failure)
        if failure.absent_module:
            result.wanted[task.module] = failure.absent_module
        case = FailedImport(task.module, failure, context)
        if reason := find_excuse(case):
            result.skipped[task.module] = reason
        elif failure.missing in names.OPTIONAL_STDLIB:
            result.outage = f"this interpreter was built without {failure.missing}, which {task.module} needs"
        else:
            cases.append(case)
    return cases


def _is_failure_of_module(plan: Plan, task: Task, failure: Failure) -> bool:
    if task.kind is TaskKind.IMPORT:
        return True
    if task.kind is not TaskKind.SCRIPT or _ran_its_program(failure):
        return False
    return _failed_inside_program(plan, task, failure)


def _ran_its_program(failure: Failure) -> bool:
    """Whether an exit is that of a __main__ which runs its program when it is imported, and is no refusal to start."""
    if not failure.is_exit or failure.behind:
        return False
    has_complaint = failure.message not in ("", "None") and not failure.message.isdigit()
    is_top_level = bool(failure.frames) and failure.frames[-1].function == "<module>"
    return not (has_complaint and is_top_level)


def _failed_inside_program(plan: Plan, script: Task, failure: Failure) -> bool:
    """Whether a script failed in the code of a module that only the script imports, such as __main__."""
    if script.module in plan.imports:
        return False
    return own_frame(plan.modules, failure.frames) is not None


def _recheck_order(groups: dict[Cause, FailureGroup], sweep: Sweep, context: ImportContext, result: Imports) -> None:
    """Find the groups that import once their siblings have, and report them as `import-order` or not at all."""
    passes = parallel(lambda group: _passes_after_siblings(group, sweep, context), groups.values(), sweep.jobs)
    for cause in list(compress(groups, passes)):
        faults = {}
        for module in groups[cause].modules:
            if fault := order_fault(context.modules, module):
                faults[module] = fault
            else:
                result.skipped[module] = "is private, and the wheel imports it in an order that works"
        if not faults:
            del groups[cause]
            continue
        worst_first = sorted(faults, key=lambda module: faults[module].severity)
        groups[cause] = replace(groups[cause], fault=faults[worst_first[0]], modules=worst_first)


def _passes_after_siblings(group: FailureGroup, sweep: Sweep, context: ImportContext) -> bool:
    module = group.modules[0]
    if group.fault != Fault(Rule.IMPORT_FAILED) or module in context.core:
        return False
    if group.failure is None or not group.failure.is_exception:
        return False
    packages = {parent_of(module)}
    for frame in group.failure.frames:
        if involved := module_of(frame.path):
            packages.add(parent_of(involved))
    siblings = sorted(name for name in context.passed if parent_of(name) in packages)
    if not siblings:
        return False
    task = Task(TaskKind.IMPORT, module, before=siblings)
    outcomes = replace(sweep, fork=False).run([task])
    return task in outcomes.passed


def _inspected_syntax_errors(groups: dict[Cause, FailureGroup], modules: Modules) -> dict[Cause, Finding]:
    """Return the inspection's own finding for each syntax error that it saw too, so that the two become one."""
    files = {}
    for cause, group in groups.items():
        if group.place and group.failure and "SyntaxError" in group.failure.types:
            files[cause] = group.place.file
    if not files:
        return {}
    inspected: dict[str | None, Finding] = {}
    for finding in syntax(modules):
        inspected.setdefault(finding.file, finding)
    return {cause: inspected[file] for cause, file in files.items() if file in inspected}


def _broken_entry_points(plan: Plan, outcomes: Outcomes) -> Iterator[Finding]:
    """Find the entry points that are at fault themselves. A failure inside the module is reported for the module."""
    for task, point in plan.entry_points.items():
        failure = outcomes.failed.get(task)
        if not failure or failure.is_exit:
            continue
        if point.is_script:
            is_broken = not _failed_inside_program(plan, task, failure)
        else:
            is_broken = _is_broken_plugin(plan.modules, point, failure)
        if is_broken:
            spelled = f"{point.module}:{point.attribute}".rstrip(":")
            message = f"{point} = {spelled} cannot be loaded: {one_line(failure.message, 200)}"
            yield Rule.ENTRY_POINT_BROKEN.at(plan.modules.archive.wheel, message, module=point.module)


def _is_broken_plugin(modules: Modules, point: EntryPoint, failure: Failure) -> bool:
    """Whether the wheel lacks what a plugin names. A sound one may lack its host, or name another project's object."""
    if not modules.owns(point.module):
        return False
    if f"{point.module}.{point.attribute}" in modules.all:
        return False
    if failure.missing and is_within(point.module, failure.missing):
        return True
    attribute = point.attribute.rpartition(".")[2]
    if "AttributeError" in failure.types and f"'{attribute}'" in failure.message:
        return True
    return not failure.frames


def _connections(modules: Modules, outcomes: Outcomes) -> Iterator[Finding]:
    """Warn once for each line that tries to use the network during an import."""
    seen: set[object] = set()
    for connection in sorted(outcomes.connections, key=lambda connection: connection.task.module):
        failure = outcomes.failed.get(connection.task)
        if failure and failure.kind is FailureKind.REFUSED_CONNECTION:
            continue  # that is an error already
        frame = own_frame(modules, connection.frames)
        site = frame or connection.task
        if site in seen:
            continue
        seen.add(site)
        module = module_at(own_module_frame(modules, connection.frames)) or connection.task.module
        place = None
        if frame:
            place = Place(frame.path, frame.line)
        yield Rule.IMPORT_SIDE_EFFECT.at(
            place,
            f"importing {module} tries to connect to {one_line(connection.address, 100)}",
            package=modules.archive.wheel.name,
            module=module,
        )
