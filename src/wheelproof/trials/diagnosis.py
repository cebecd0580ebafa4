"""Diagnosing one failed import: which rule it breaks, and which module is missing."""

import re
import sys
from dataclasses import dataclass, replace

from wheelproof.artifacts.guards import Guard, GuardKind
from wheelproof.artifacts.modules import Modules
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Severity
from wheelproof.trials.failures import Failure
from wheelproof.trials.suppliers import is_installable

CANNOT_IMPORT = re.compile(
    r"cannot import name '(?P<name>\w+)' from (?:partially init\w+ module )?'(?P<module>[\w.]+)'"
)


@dataclass(frozen=True)
class Fault:
    rule: Rule
    subject: str = ""  # the module that is missing, if one is
    severity: Severity = "error"


def diagnose(modules: Modules, failure: Failure) -> Fault:
    """Say what is wrong, supposing that nothing excuses the failure."""
    taken = CANNOT_IMPORT.match(failure.message)
    if taken and modules.would_be_module(taken["module"], taken["name"]):
        return Fault(Rule.MODULE_MISSING, f"{taken['module']}.{taken['name']}")
    if taken and not failure.missing:
        return Fault(Rule.IMPORT_FAILED)
    missing = _missing_module(modules, failure)
    if not missing:
        return Fault(Rule.IMPORT_FAILED)
    if modules.owns(missing):
        return Fault(Rule.MODULE_MISSING, missing)
    if not failure.has_parent and is_installable(missing):
        return Fault(Rule.UNDECLARED_DEPENDENCY, missing)
    return Fault(Rule.IMPORT_FAILED)


def _missing_module(modules: Modules, failure: Failure) -> str:
    """Name the module to blame. One that only led to the exception counts if the exception is there to report it."""
    if failure.is_import_error or failure.is_exit or refusal_guards(modules, failure) is not None:
        return failure.absent_module
    return failure.missing


def trace_optional_import(modules: Modules, failure: Failure) -> Failure:
    """Blame the wheel's own guarded import of a package, if a name is absent because that import failed."""
    taken = CANNOT_IMPORT.match(failure.message)
    if not taken:
        return failure
    for statement in modules.source(taken["module"]).imports:
        top = statement.module.partition(".")[0]
        is_third_party = not modules.owns(top) and top not in sys.stdlib_module_names
        bound = statement.names or [top]
        if is_third_party and GuardKind.TRY in statement.guard_kinds and taken["name"] in bound:
            return replace(failure, missing=top)
    return failure


def refusal_guards(modules: Modules, failure: Failure) -> tuple[Guard, ...] | None:
    """Return the guards around the wheel's own `raise` or `assert`. None if something else failed."""
    if not failure.is_exception or not failure.frames:
        return None
    frame = failure.frames[-1]
    source = modules.archive.sources.get(frame.path)
    if source is None:
        return None
    return source.refusals.get(frame.line)
