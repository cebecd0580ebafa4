"""The grid: for each target, what came of each step."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from wheelproof.model.findings import target_order
from wheelproof.model.report import Report, SkipCause, Step, StepKind, StepStatus, step_position
from wheelproof.report.tidying import WORST_FIRST

Cell = StepStatus | Literal["read", "no wheel", "built", "locked", "verified", "compared"]

_ABOUT_WHEELS = (StepKind.BUILD, StepKind.INSPECT, StepKind.COMPARE)
# Where the wheel did not run, a step that passed says only what it did, lest the row be taken for a pass.
_WORK_DONE: dict[str, Cell] = {
    StepKind.BUILD: "built",
    StepKind.LOCK: "locked",
    StepKind.VERIFY: "verified",
    StepKind.COMPARE: "compared",
}


class Grid(NamedTuple):
    """The steps' names, and for each target the worst outcome under each."""

    names: list[str]
    rows: dict[str, list[Cell | None]]


def grid(report: Report) -> Grid:
    """Lay the steps out by target and name. Reading goes under `inspect`."""
    steps = _steps_by_target(report.steps)
    present = dict.fromkeys(_column(step) for row in steps.values() for step in row)
    names = sorted(present, key=step_position)
    rows = {}
    for label in sorted(steps, key=target_order):
        rows[label] = [_cell(steps[label], name) for name in names]
    return Grid(names, rows)


def _column(step: Step) -> str:
    if step.name == StepKind.READ:
        return StepKind.INSPECT.value
    return step.name


def _steps_by_target(steps: Sequence[Step]) -> dict[str, list[Step]]:
    """Each target's own steps, and those about a whole wheel, unless that wheel is only for other targets."""
    rows: dict[str, list[Step]] = {}
    for step in steps:
        for label in step.targets:
            rows.setdefault(label, []).append(step)
    wheels = _wheels_of([step for step in steps if step.targets])
    shared = list(filter(_is_about_whole_wheel, steps))
    for row in rows.values():
        for_others = _wheels_for_others(row, wheels)
        row.extend(step for step in shared if step.subject not in for_others)
    return rows


def _is_about_whole_wheel(step: Step) -> bool:
    if step.targets or step.status == "skipped":
        return False
    return step.name in _ABOUT_WHEELS


def _wheels_for_others(row: Sequence[Step], wheels: set[str]) -> set[str]:
    """Those of the wheels that are known not to be for this row's target."""
    own = _wheels_of(row)
    if not own and not _lacks_wheel(row):
        return set()  # nothing tells which wheel is this target's
    return wheels - own


def _wheels_of(steps: Sequence[Step]) -> set[str]:
    return {step.subject for step in steps if step.subject and step.name in (StepKind.READ, StepKind.INSTALL)}


def _lacks_wheel(row: Sequence[Step]) -> bool:
    return any(step.cause == SkipCause.NO_WHEEL for step in row)


def _cell(row: Sequence[Step], name: str) -> Cell | None:
    statuses = [step.status for step in row if _column(step) == name]
    worst = min(statuses, key=WORST_FIRST.index, default=None)
    instead = _instead_of_running(row)
    if instead is None or worst in ("failed", "incomplete"):
        return worst
    if name == StepKind.INSPECT or (name == StepKind.INSTALL and instead == "no wheel"):
        return instead
    if worst == "passed":
        return _WORK_DONE.get(name, worst)
    return worst


def _instead_of_running(row: Sequence[Step]) -> Cell | None:
    """What became of a target where no wheel was installed. None if one was, or if the report does not say."""
    if any(step.name == StepKind.INSTALL and step.status == "passed" for step in row):
        return None
    readings = [step for step in row if step.name == StepKind.READ]
    if any(step.status != "skipped" for step in readings):
        return "read"
    if _lacks_wheel(row):
        return "no wheel"
    if readings:
        return "skipped"
    return None
