"""Importing all of an installed wheel: what to try, and one finding for each cause of failure."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import is_within, module_of
from wheelproof.inspection.archive import syntax
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.targets import Target
from wheelproof.model.text import counted, some
from wheelproof.system.excerpts import one_line
from wheelproof.system.threads import parallel
from wheelproof.trials.excuses import Fault, Judge, Skip
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.plan import Plan
from wheelproof.trials.sweep import Failure, Outcomes, Sweep, Task

Cause = tuple[object, ...]


@dataclass
class Imports:
    findings: dict[Cause, Finding] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    wanted: dict[str, str] = field(default_factory=dict)  # each module that failed for want of another, and which
    imported: int = 0
    outage: str | None = None


@dataclass
class _Group:
    """The modules that fail for one cause. The first is the worst hit."""

    fault: Fault
    failure: Failure
    modules: list[str]
    place: Place | None


def check_imports(
    sweep: Sweep,
    plan: Plan,
    target: Target,
    installed_packages: InstalledPackages,
    without_extra: Imports | None = None,
) -> Imports:
    """With an extra installed, `without_extra` tells which modules it was meant to enable."""
    outcomes = sweep.run(plan.tasks)
    passed = {name for name, task in plan.imports.items() if task in outcomes.passed}
    wanted = without_extra.wanted if without_extra else {}
    enabled = {module for module, name in wanted.items() if installed_packages.of(name)}
    judge = Judge(plan.modules, target, plan.core, passed, plan.extra, enabled)
    result = Imports(skipped=dict(plan.skipped), imported=len(passed))
    groups = _grouped(_faults(plan, outcomes, judge, result), judge)
    for importer, line, missing in plan.confirmed_absent(outcomes):
        place = Place(plan.modules.all[importer].path or "", line)
        group = _Group(Fault(Rule.MODULE_MISSING, missing), Failure((), "", ()), [], place)
        modules = groups.setdefault((Rule.MODULE_MISSING, missing), group).modules
        modules += [] if importer in modules else [importer]
    _judge_order(groups, sweep, judge, result)
    result.findings = {cause: _finding(group, judge, installed_packages) for cause, group in groups.items()}
    unparsed = {
        cause: group.place.file
        for cause, group in groups.items()
        if "SyntaxError" in group.failure.types and group.place
    }
    inspected = list(syntax(plan.modules)) if unparsed else []
    for cause, file in unparsed.items():  # if inspecting found it, the two become one finding
        result.findings[cause] = next((found for found in inspected if found.file == file), result.findings[cause])
    more = [
        *_entry_points(plan, outcomes, judge),
        *_connections(outcomes, judge),
        *installed_packages.borrowed(outcomes.loaded),
    ]
    result.findings |= {(finding.code, finding.message): finding for finding in more}
    return result


def _faults(plan: Plan, outcomes: Outcomes, judge: Judge, result: Imports) -> Iterator[tuple[str, Fault, Failure]]:
    for task, failure in outcomes.failed.items():
        is_program = task.kind == "script" and task.module not in plan.imports and judge.own_frame(failure)
        if (task.kind != "import" and not is_program) or (is_program and "SystemExit" in failure.types):
            continue
        failure = judge.traced(failure)
        if name := failure.missing or failure.behind:
            result.wanted[task.module] = name
        verdict = judge.verdict(task.module, failure)
        if isinstance(verdict, Skip):
            result.skipped[task.module] = verdict.reason
        elif failure.missing in names.OPTIONAL_STDLIB:
            result.outage = f"this interpreter was built without {failure.missing}, which {task.module} needs"
        else:
            yield task.module, verdict, failure


def _grouped(faults: Iterator[tuple[str, Fault, Failure]], judge: Judge) -> dict[Cause, _Group]:
    def precedence(item: tuple[str, Fault, Failure]) -> tuple[object, ...]:
        module, fault, failure = item
        frame = judge.own_frame(failure, module_level=True)
        return fault.severity, bool(frame and module_of(frame.path) != module), module not in judge.core, module

    groups: dict[Cause, _Group] = {}
    for module, fault, failure in sorted(faults, key=precedence):
        frame, last = judge.own_frame(failure), failure.frames[-1] if failure.frames else None
        spot = last if last and last.path else frame
        site = spot or (None if failure.types else module)  # a crash with no stack is all that tells two apart
        cause = (fault.rule, fault.subject) if fault.subject else (fault.rule, site, failure.message[:200])
        place = Place(frame.path, frame.line) if frame else judge.modules.archive.wheel.place
        groups.setdefault(cause, _Group(fault, failure, [], place)).modules.append(module)
    return groups


def _judge_order(groups: dict[Cause, _Group], sweep: Sweep, judge: Judge, result: Imports) -> None:
    """A group that imports once its siblings have is judged again, as a matter of order, and may be dropped."""
    retried = parallel(lambda group: _passes_after_siblings(group, sweep, judge), groups.values(), sweep.jobs)
    for cause in list(compress(groups, retried)):
        verdicts = {module: judge.order_verdict(module) for module in groups[cause].modules}
        result.skipped |= {module: skip.reason for module, skip in verdicts.items() if isinstance(skip, Skip)}
        faults = {module: fault for module, fault in verdicts.items() if isinstance(fault, Fault)}
        if worst := sorted(faults, key=lambda module: faults[module].severity):
            groups[cause] = replace(groups[cause], fault=faults[worst[0]], modules=worst)
        else:
            del groups[cause]


def _passes_after_siblings(group: _Group, sweep: Sweep, judge: Judge) -> bool:
    module = group.modules[0]
    if group.fault != Fault(Rule.IMPORT_FAILED) or not group.failure.types or module in judge.core:
        return False
    involved = {module, *filter(None, (module_of(frame.path) for frame in group.failure.frames))}
    packages = {name.rpartition(".")[0] for name in involved}
    siblings = sorted(name for name in judge.passed if name.rpartition(".")[0] in packages)
    task = Task("import", module, before=siblings)
    return bool(siblings) and task in replace(sweep, fork=False).run([task]).passed


def _finding(group: _Group, judge: Judge, installed_packages: InstalledPackages) -> Finding:
    fault, failure, wheel = group.fault, group.failure, judge.modules.archive.wheel
    module, frame = group.modules[0], judge.own_frame(failure)
    importer = (fault.subject and frame and module_of(frame.path)) or module  # whose line names what is missing
    others = [name for name in group.modules if name != importer]
    also = f"; {counted(len(others), 'more module')} affected: {some(others)}" if others else ""
    error = f"{failure.types[0]}: {one_line(failure.message, 300)}".removesuffix(": ") if failure.types else ""
    inner = failure.frames[-1].path if failure.frames else ""
    dependency = installed_packages.of_file(inner)
    hint, package = None, wheel.name
    if fault.rule is Rule.MODULE_MISSING:
        is_listed = not frame and failure.types and is_within(module, fault.subject)
        asker = "the list of API modules names" if is_listed else f"{importer} imports"
        message = f"{asker} {fault.subject}, which is not in the wheel"
    elif fault.rule is Rule.UNDECLARED_DEPENDENCY:
        project, extras = names.project_for(fault.subject), judge.extras_with(fault.subject)
        through = f" (through {installed_packages.release(dependency)})" if dependency else ""
        declared = f"only the extra {extras[0]} declares" if extras else f"{wheel.name} does not depend on"
        message = f"{importer} imports {fault.subject}{through}, which {declared}"
        hint = _declare(fault, project, judge.extra if module in judge.enabled else "")
        package = canonicalize_name(project)
    elif fault.rule is Rule.IMPORT_ORDER:
        message = f"{module} can be imported only after its siblings. On its own: {error}"
    else:
        message = f"importing {module} raised {error}" if error else f"importing {module} {failure.message}"
        if blamed := dependency or installed_packages.named_in(failure.message):
            message += f" ({f'in {inner} of' if dependency else 'with'} {installed_packages.release(blamed)})"
            hint = f"if that version of {blamed} is too old or too new, tighten the requirement on it"
    return fault.rule.at(group.place, message + also, hint, package=package, module=importer, severity=fault.severity)


def _declare(fault: Fault, project: str, extra: str) -> str:
    if fault.subject == "pkg_resources":
        return "use importlib.metadata or importlib.resources instead, or add setuptools<81 to dependencies"
    if extra:
        return f"add {project} to the extra {extra}"
    return f"add {project} to dependencies" + (", or to an extra" if fault.severity == "warning" else "")


def _entry_points(plan: Plan, outcomes: Outcomes, judge: Judge) -> Iterator[Finding]:
    """A failure inside the module is reported for the module. What is left is the entry point's own fault."""
    for task, point in plan.entry_points.items():
        failure = outcomes.failed.get(task)
        if not failure or "SystemExit" in failure.types:
            continue
        if point.is_script:
            is_broken = task.module in plan.imports or not judge.own_frame(failure)
        else:  # a plugin may lack its host, or name another project's object
            is_absent = bool(failure.missing) and is_within(point.module, failure.missing)
            is_unbound = "AttributeError" in failure.types and f"'{point.attribute.split('.')[-1]}'" in failure.message
            is_own = plan.modules.owns(point.module) and f"{point.module}.{point.attribute}" not in plan.modules.all
            is_broken = is_own and (is_absent or is_unbound or not failure.frames)
        if is_broken:
            spelled = f"{point.module}:{point.attribute}".rstrip(":")
            message = f"{point} = {spelled} cannot be loaded: {one_line(failure.message, 200)}"
            yield Rule.ENTRY_POINT_BROKEN.at(plan.modules.archive.wheel, message, module=point.module)


def _connections(outcomes: Outcomes, judge: Judge) -> Iterator[Finding]:
    seen: set[object] = set()
    for task, address, frames in sorted(outcomes.connections, key=lambda item: item[0].module):
        attempt, failure = Failure((), "", frames), outcomes.failed.get(task)
        frame, top = judge.own_frame(attempt), judge.own_frame(attempt, module_level=True)
        if (frame or task) in seen or (failure and "wheelproof refuses" in failure.message):  # that is an error already
            continue
        seen.add(frame or task)
        module = (top and module_of(top.path)) or task.module
        message = f"importing {module} tries to connect to {one_line(address, 100)}"
        place = Place(frame.path, frame.line) if frame else None
        yield Rule.IMPORT_SIDE_EFFECT.at(place, message, package=judge.modules.archive.wheel.name, module=module)
