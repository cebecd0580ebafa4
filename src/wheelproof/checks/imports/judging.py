"""From what came of the import tasks to one finding for each cause."""

import sys
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from wheelproof.analysis.guards import GuardKind
from wheelproof.analysis.import_names import OPTIONAL_STDLIB
from wheelproof.analysis.module_names import is_private, is_within, module_of, parent_of
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.imports.downgrades import is_only_likely
from wheelproof.checks.imports.evidence import FailedImport, ImportRun
from wheelproof.checks.imports.expected import why_expected
from wheelproof.checks.imports.tasks import ImportTasks, weigh_absence
from wheelproof.dist.entry_points import EntryPoint
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place, Severity
from wheelproof.model.text import counted, some
from wheelproof.system.secrets import one_line
from wheelproof.system.threads import parallel
from wheelproof.testenv.failures import (
    CANNOT_IMPORT,
    Failure,
    FailureKind,
    Fault,
    Frame,
    finding_for,
    own_frame,
    own_module,
)
from wheelproof.testenv.providers import Installed
from wheelproof.testenv.tasks import Guest, Outcomes, Task, TaskKind

_DEEP = 4  # levels below the wheel's own package
_MESSAGE_COMPARED = 200  # characters


@dataclass
class Imports:
    """What importing a wheel showed in one environment."""

    findings: list[Finding] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # each module with its reason
    wanted: dict[str, str] = field(default_factory=dict)  # each module that failed for want of another, and which
    loaded: Collection[str] = ()  # by importing the core
    passed: Collection[str] = ()
    scripts: int = 0
    is_unusable: bool = False  # no main package imports
    outage: str | None = None


@dataclass
class _Group:
    """The modules that fail for one cause. The first is the worst hit."""

    fault: Fault
    modules: list[str]


@dataclass
class Judge:
    guest: Guest
    installed: Installed
    tasks: ImportTasks
    outcomes: Outcomes
    run: ImportRun

    @property
    def wheel(self) -> Wheel:
        return self.tasks.wheel

    def imports(self) -> Imports:
        imports = Imports(skipped=dict(self.tasks.skipped), loaded=self.outcomes.loaded, passed=self.run.passed)
        cases = list(self._unexpected(imports))
        imports.is_unusable = bool(self.wheel.main) and {case.module for case in cases}.issuperset(self.wheel.main)
        groups = _grouped([*cases, *self._broken_script_imports(), *self._broken_exports()])
        self._add_absent_imports(groups)
        helped = parallel(self._passes_after_siblings, groups.values(), self.guest.jobs)
        for group, is_helped in zip(groups.values(), helped, strict=True):
            if is_helped:
                self._blame_order(group, imports)
            if group.modules:
                imports.findings.append(self._finding(group))
        imports.findings += [*self._broken_entry_points(), *self._side_effects()]
        return imports

    def _unexpected(self, imports: Imports) -> Iterator[FailedImport]:
        """Yield the failures that are the wheel's fault, and note the others in `imports`."""
        for task, failure in self.outcomes.failed.items():
            is_in_program = task.kind is TaskKind.SCRIPT and self._failed_inside_program(task, failure)
            if task.kind is not TaskKind.IMPORT and (not is_in_program or _ran_its_program(failure)):
                continue
            case = FailedImport(task.module, _traced_to_optional_import(self.wheel, failure), self.run)
            if case.failure.absent_module:
                imports.wanted[task.module] = case.failure.absent_module
            if failure.kind is FailureKind.REFUSED_WRITE:
                imports.skipped[task.module] = "it was stopped from changing a file of yours"
                if task.module in self.run.core:
                    imports.outage = f"importing {task.module} was stopped from changing {failure.path or 'a file'}"
            elif reason := why_expected(case):
                imports.skipped[task.module] = reason
            elif failure.missing in OPTIONAL_STDLIB:
                imports.outage = f"this interpreter was built without {failure.missing}, which {task.module} needs"
            else:
                yield case

    def _failed_inside_program(self, script: Task, failure: Failure) -> bool:
        """Whether a script failed in the code of a module that only the script imports, such as __main__."""
        return script.module not in self.tasks.imports and own_frame(self.wheel, failure.frames) is not None

    def _broken_script_imports(self) -> Iterator[FailedImport]:
        """Yield the failures that a script meets as soon as it is called. Like the script, they belong to the core."""
        reported = set()
        for task, site in self.tasks.script_imports.items():
            failure = self.outcomes.failed.get(task)
            if not failure or site in reported or not site.always_runs(self.run.target):
                continue
            # Any other failure may come of skipping what the function does first, and is judged for its own module.
            if failure.is_import_error or failure.absent_module:
                reported.add(site)
                caller = Frame(self.wheel.path_of(site.importer), site.statement.line, site.statement.function)
                failure = replace(failure, frames=[caller, *failure.frames])
                yield FailedImport(site.importer, failure, replace(self.run, core={site.importer}))

    def _broken_exports(self) -> Iterator[FailedImport]:
        """Yield the failures to make a name in __all__, where the wheel lacks the module or the name behind it."""
        for task, failure in self.outcomes.failed.items():
            if task.kind is not TaskKind.EXPORTS or own_module(self.wheel, failure.frames):
                continue  # a module that failed to import is judged on its own
            case = FailedImport(task.module, failure, self.run)
            taken = CANNOT_IMPORT.match(failure.message)
            if case.fault.rule is Rule.MODULE_MISSING:
                yield case
            elif taken and case.module in self.run.core and not taken["name"].startswith("_"):
                message = f"{failure.message}, though its __all__ lists that name"
                yield replace(case, failure=replace(failure, message=message))

    def _add_absent_imports(self, groups: dict[Hashable, _Group]) -> None:
        """Add the imports of absent modules that the source shows and the installed package confirms."""
        for site, missing in self.tasks.confirmed_absent(self.outcomes):
            severity = weigh_absence(self.wheel, site, self.run.target)
            if severity is None or (site.importer in self.run.unused and not self.wheel.is_pure):
                continue
            place = Place(self.wheel.path_of(site.importer), site.statement.line)
            fault = Fault(Rule.MODULE_MISSING, Failure(FailureKind.RAISED, ""), missing, place, severity)
            group = groups.setdefault((fault.rule, missing), _Group(fault, []))
            if site.importer not in group.modules:
                group.modules.append(site.importer)
            if severity == "error" and not group.fault.failure.is_exception:
                group.fault = replace(group.fault, severity=severity)

    def _passes_after_siblings(self, group: _Group) -> bool:
        module, fault = group.modules[0], group.fault
        is_plain = fault.rule is Rule.IMPORT_FAILED and fault.severity == "error" and fault.failure.is_exception
        if not is_plain or module in self.run.core:
            return False
        involved = filter(None, (module_of(frame.path) for frame in fault.failure.frames))
        packages = set(map(parent_of, [module, *involved]))
        siblings = sorted(name for name in self.run.passed if parent_of(name) in packages)
        task = Task(TaskKind.IMPORT, module, before=siblings)
        return bool(siblings) and task in self.guest.run_alone(task).passed

    def _blame_order(self, group: _Group, imports: Imports) -> None:
        """Report modules that import once their siblings have as `import-order`, unless no user imports them first."""
        severities = {module: order_severity(self.wheel, module) for module in group.modules}
        for module in [module for module, severity in severities.items() if not severity]:
            imports.skipped[module] = "is private, and the wheel imports it in an order that works"
            group.modules.remove(module)
        group.modules.sort(key=lambda module: severities[module] or "")
        worst = min(filter(None, severities.values()), default=group.fault.severity)
        group.fault = replace(group.fault, rule=Rule.IMPORT_ORDER, severity=worst)

    def _finding(self, group: _Group) -> Finding:
        fault = group.fault
        module = group.modules[0]
        needs = f"{module} imports"
        if fault.missing and fault.place:  # name the module whose line asks for it
            module = module_of(fault.place.file) or module
            needs = f"{module} imports"
        elif fault.missing and is_within(module, fault.missing):
            needs = "the list of API modules names"
        fails = f"importing {module} raised" if fault.failure.is_exception else f"importing {module}"
        if fault.rule is Rule.IMPORT_ORDER:
            fails = f"{module} can be imported only after its siblings. On its own:"
        others = [other for other in group.modules if other != module]
        more = f"; {counted(len(others), 'more module')} affected: {some(others)}" if others else ""
        return finding_for(self.installed, fault, needs=needs, fails=fails, module=module, more=more)

    def _broken_entry_points(self) -> Iterator[Finding]:
        """Find the entry points that are at fault themselves. One inside the module is the module's."""
        for task, point in self.tasks.entry_points.items():
            failure = self.outcomes.failed.get(task)
            if not failure or failure.is_exit:
                continue
            if (
                not self._failed_inside_program(task, failure)
                if point.is_script
                else _is_broken_plugin(self.wheel, point, failure)
            ):
                spelled = f"{point.module}:{point.attribute}".rstrip(":")
                message = f"{point} = {spelled} cannot be loaded: {one_line(failure.message, 200)}"
                cause = self.wheel.name, point.group, point.name
                yield Rule.ENTRY_POINT_BROKEN.at(self.wheel.package, message, module=point.module, cause=cause)

    def _side_effects(self) -> Iterator[Finding]:
        """Warn once for each line that tries to use the network, or to change a user's file, during an import."""
        seen: set[object] = set()
        for refused in sorted(self.outcomes.refused, key=lambda refused: refused.task.module):
            failure = self.outcomes.failed.get(refused.task)
            frame = own_frame(self.wheel, refused.frames)
            if (failure and failure.kind is FailureKind.REFUSED_CONNECTION) or (frame or refused.task) in seen:
                continue  # such a failure is an error already
            seen.add(frame or refused.task)
            module = own_module(self.wheel, refused.frames) or refused.task.module
            message = f"importing {module} tries to {refused.action} {one_line(refused.subject, 100)}"
            place = Place(frame.path, frame.line) if frame else None
            yield Rule.IMPORT_SIDE_EFFECT.at(place, message, package=self.wheel.name, module=module)


def weighed(case: FailedImport) -> Fault:
    """The fault, as a warning if it is only likely to break something for a user."""
    is_warning = case.module not in case.run.core and is_only_likely(case)
    return replace(case.fault, severity="warning") if is_warning else case.fault


def order_severity(wheel: Wheel, module: str) -> Severity | None:
    """Weigh a module that imports only once its siblings have. None if no user would import it first."""
    if module not in wheel.importers:
        return "error"
    if is_private(module):
        return None
    root = next((root for root in wheel.roots if is_within(module, root)), module)
    return "warning" if module.count(".") - root.count(".") >= _DEEP else "error"


def _grouped(cases: Sequence[FailedImport]) -> dict[Hashable, _Group]:
    """Errors come first, then modules that fail on a line of their own, then the core."""

    def precedence(case: FailedImport) -> tuple[object, ...]:
        return weighed(case).severity, case.culprit != case.module, case.module not in case.run.core, case.module

    groups: dict[Hashable, _Group] = {}
    for case in sorted(cases, key=precedence):
        group = groups.setdefault(_sameness(case), _Group(replace(weighed(case), is_optional=True), []))
        group.modules.append(case.module)
        if case.module in case.run.core:
            group.fault = replace(group.fault, is_optional=False)
    return groups


def _sameness(case: FailedImport) -> Hashable:
    fault, failure = case.fault, case.failure
    if fault.missing:
        return fault.rule, fault.missing
    site: Hashable = failure.frames[-1] if failure.innermost_path else fault.place
    if not site and not failure.is_exception:
        site = case.module  # all that tells two crashes with no stack apart
    return fault.rule, site, failure.message[:_MESSAGE_COMPARED]


def _traced_to_optional_import(wheel: Wheel, failure: Failure) -> Failure:
    """Blame the wheel's own guarded import of a package, if a name is absent because that import failed."""
    taken = CANNOT_IMPORT.match(failure.message)
    if not taken:
        return failure
    for statement in wheel.source(taken["module"]).imports:
        top = statement.module.partition(".")[0]
        is_third_party = not wheel.owns(top) and top not in sys.stdlib_module_names
        bound = statement.names or [top]
        if is_third_party and GuardKind.TRY in statement.guard_kinds and taken["name"] in bound:
            return replace(failure, missing=top)
    return failure


def _ran_its_program(failure: Failure) -> bool:
    """Whether an exit is that of a __main__ which runs its program when it is imported, and is no refusal to start."""
    if not failure.is_exit or failure.behind:
        return False
    has_complaint = failure.message not in ("", "None") and not failure.message.isdigit()
    is_top_level = bool(failure.frames) and failure.frames[-1].function == "<module>"
    return not (has_complaint and is_top_level)


def _is_broken_plugin(wheel: Wheel, point: EntryPoint, failure: Failure) -> bool:
    """Whether the wheel lacks what a plugin names. A sound one may lack its host, or name another project's object."""
    if not wheel.owns(point.module):
        return False
    if f"{point.module}.{point.attribute}" in wheel.modules:
        return False
    if failure.missing and is_within(point.module, failure.missing):
        return True
    attribute = point.attribute.rpartition(".")[2]
    if "AttributeError" in failure.types and f"'{attribute}'" in failure.message:
        return True
    return not failure.frames
