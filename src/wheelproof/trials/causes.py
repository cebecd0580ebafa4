"""Weighing the failures that nothing excuses, and grouping them by cause."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from wheelproof.artifacts.modules import Modules, is_private, is_within
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Place
from wheelproof.trials.cases import FailedImport
from wheelproof.trials.diagnosis import Fault
from wheelproof.trials.doubts import is_doubtful
from wheelproof.trials.failures import Failure, own_frame

Cause = tuple[object, ...]

_DEEP = 4  # levels below the wheel's own package
_MESSAGE_COMPARED = 200  # characters


@dataclass
class FailureGroup:
    """The modules that fail for one cause. The first is the worst hit."""

    fault: Fault
    failure: Failure | None  # None for an import that was found in the source, and has not run
    modules: list[str]
    place: Place | None


def weighed_fault(case: FailedImport) -> Fault:
    """Return the fault, as a warning if it is only likely to break something for a user."""
    if case.module in case.context.core:
        return case.fault
    if is_doubtful(case):
        return replace(case.fault, severity="warning")
    return case.fault


def order_fault(modules: Modules, module: str) -> Fault | None:
    """Weigh a module that imports only once its siblings have. None if no user would import it first."""
    if module not in modules.importers:
        return Fault(Rule.IMPORT_ORDER)
    if is_private(module):
        return None
    if _depth(modules, module) >= _DEEP:
        return Fault(Rule.IMPORT_ORDER, severity="warning")
    return Fault(Rule.IMPORT_ORDER)


def _depth(modules: Modules, module: str) -> int:
    for root in modules.roots:
        if is_within(module, root):
            return module.count(".") - root.count(".")
    return 0


def group_by_cause(cases: Iterable[FailedImport]) -> dict[Cause, FailureGroup]:
    groups: dict[Cause, FailureGroup] = {}
    for case in sorted(cases, key=_precedence):
        cause = _cause(case)
        if cause not in groups:
            groups[cause] = FailureGroup(weighed_fault(case), case.failure, [], _place(case))
        groups[cause].modules.append(case.module)
    return groups


def _precedence(case: FailedImport) -> tuple[object, ...]:
    """Sort errors first, then modules that fail on a line of their own, then the core."""
    return (
        weighed_fault(case).severity,
        case.culprit != case.module,
        case.module not in case.context.core,
        case.module,
    )


def _cause(case: FailedImport) -> Cause:
    fault = case.fault
    if fault.subject:
        return (fault.rule, fault.subject)
    return (fault.rule, _site(case), case.failure.message[:_MESSAGE_COMPARED])


def _site(case: FailedImport) -> object:
    """Return what tells this failure from another with the same message."""
    frames = case.failure.frames
    if frames and frames[-1].path:
        return frames[-1]
    if frame := own_frame(case.modules, frames):
        return frame
    if case.failure.is_exception:
        return None
    return case.module  # all that tells two crashes with no stack apart


def _place(case: FailedImport) -> Place | None:
    if frame := own_frame(case.modules, case.failure.frames):
        return Place(frame.path, frame.line)
    return case.modules.archive.wheel.place
