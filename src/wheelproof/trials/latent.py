"""Faults that importing a module does not show: in a script's function, a lazy export, or an import yet to run."""

from collections.abc import Iterator
from dataclasses import replace

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Place
from wheelproof.trials.cases import FailedImport, ImportContext
from wheelproof.trials.causes import Cause, FailureGroup
from wheelproof.trials.deferred import weigh_absence
from wheelproof.trials.diagnosis import CANNOT_IMPORT, Fault
from wheelproof.trials.failures import Frame
from wheelproof.trials.plan import Plan
from wheelproof.trials.tasks import Outcomes, TaskKind


def broken_script_imports(plan: Plan, outcomes: Outcomes, context: ImportContext) -> Iterator[FailedImport]:
    """Yield the failures that a script meets as soon as it is called. Like the script, they belong to the core."""
    reported = set()
    for task, site in plan.script_imports.items():
        failure = outcomes.failed.get(task)
        if not failure or site in reported or not site.always_runs(context.target):
            continue
        # Any other failure may come of skipping what the function does first, and is judged for its own module.
        if not failure.is_import_error and not failure.absent_module:
            continue
        reported.add(site)
        path = plan.modules.all[site.importer].path or ""
        caller = Frame(path, site.statement.line, site.statement.function)
        failure = replace(failure, frames=[caller, *failure.frames])
        yield FailedImport(site.importer, failure, replace(context, core={site.importer}))


def broken_exports(outcomes: Outcomes, context: ImportContext) -> Iterator[FailedImport]:
    """Yield the failures to make a name in __all__, where the wheel lacks the module or the name behind it."""
    for task, failure in outcomes.failed.items():
        if task.kind is not TaskKind.EXPORTS:
            continue
        case = FailedImport(task.module, failure, context)
        if case.module_frame:
            continue  # a module failed to import, and is judged on its own
        if case.fault.rule is Rule.MODULE_MISSING:
            yield case
        elif _lacks_public_name(case):
            message = f"{failure.message}, though its __all__ lists that name"
            yield replace(case, failure=replace(failure, message=message))


def _lacks_public_name(case: FailedImport) -> bool:
    taken = CANNOT_IMPORT.match(case.failure.message)
    return taken is not None and case.module in case.context.core and not taken["name"].startswith("_")


def add_absent_imports(
    groups: dict[Cause, FailureGroup], plan: Plan, outcomes: Outcomes, context: ImportContext
) -> None:
    """Add the imports of absent modules that the source shows and the installed package confirms."""
    for absent in plan.confirmed_absent(outcomes):
        severity = weigh_absence(plan.modules, absent.site, context.target)
        importer = absent.site.importer
        is_for_another_wheel = importer in context.unused and not plan.modules.is_pure
        if severity is None or is_for_another_wheel:
            continue
        fault = Fault(Rule.MODULE_MISSING, absent.missing, severity)
        place = Place(plan.modules.all[importer].path or "", absent.site.statement.line)
        cause = (Rule.MODULE_MISSING, absent.missing)
        group = groups.setdefault(cause, FailureGroup(fault, failure=None, modules=[], place=place))
        if importer not in group.modules:
            group.modules.append(importer)
        if severity == "error" and group.failure is None:
            group.fault = fault
