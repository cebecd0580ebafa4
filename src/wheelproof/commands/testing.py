"""Testing wheels, for `test` and `run`: inspect and read each, run the trials, and record their stages."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.artifacts.modules import Modules
from wheelproof.commands.inspecting import inspect_wheel
from wheelproof.commands.read_step import WheelReading, read_for_targets, record_reading
from wheelproof.commands.session import Session
from wheelproof.formats.metadata import project_of
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import SkipCause, SkippedModule, StepKind
from wheelproof.model.targets import Python, Target
from wheelproof.project.inputs import LockInputs, require_extras
from wheelproof.project.layout import WHEEL
from wheelproof.project.lock_inputs import lock_inputs_for
from wheelproof.project.project import root_application
from wheelproof.project.suite import require_suite
from wheelproof.project.workspace import Member
from wheelproof.report.collector import OpenStep
from wheelproof.system.threads import parallel
from wheelproof.trials.context import TrialContext
from wheelproof.trials.duties import duties_of
from wheelproof.trials.observations import TrialOutcome, observed
from wheelproof.trials.pairing import Pair, Pairing, TrialOptions, pair_up, without_dependents, without_wheel
from wheelproof.trials.root_commands import try_root
from wheelproof.trials.stages import Stage
from wheelproof.trials.trial import run_trial


def smoke_test(
    session: Session, wheels: Sequence[LocalPackage], options: TrialOptions, given: Sequence[Path] = ()
) -> list[Modules]:
    """Test the wheels, and return the sound ones. `given` has every wheel file that was named, unreadable or not."""
    if not wheels:
        return []
    inputs = _wheel_inputs(session, wheels)
    inspected = [inspect_wheel(session, wheel) for wheel in wheels]
    names = [*(wheel.name for wheel in wheels), *(project_of(path.name) for path in given)]
    sound = without_dependents([modules for modules in inspected if modules], names)
    if not sound:
        return []
    projects = set(filter(None, names))
    pairing = pair_up(trial_context(session), sound, inputs, options, projects)
    _record_untried(session, pairing, sound)
    outcomes = _run_and_read(session, pairing, sound, projects)
    if root := root_application(session.project, projects):
        broken = projects - {modules.archive.wheel.name for modules in sound}
        _run_root(session, root, outcomes, broken)
    return sound


def _record_untried(session: Session, pairing: Pairing, wheels: Sequence[Modules]) -> None:
    collector = session.collector
    for targets in pairing.foreign:
        collector.record_foreign(targets)
        # Another machine may have a wheel of its own, so the target stays foreign too.
        if lacking := without_wheel(targets, wheels, session.host):
            collector.record(StepKind.READ, "skipped", "no wheel fits", targets=lacking, cause=SkipCause.NO_WHEEL)
    for untried in pairing.untried:
        collector.record(StepKind.INSTALL, untried.status, untried.reason, targets=untried.targets, cause=untried.cause)


def _run_and_read(
    session: Session, pairing: Pairing, wheels: Sequence[Modules], projects: Collection[str]
) -> list[TrialOutcome]:
    """Run the trials, and read the wheels while the trials wait for their processes."""
    outcomes: list[TrialOutcome] = []
    readings: list[WheelReading] = []

    def run_and_record(pair: Pair) -> TrialOutcome:
        stages = run_trial(pair.trial)
        record_stages(session, stages, pair.targets)
        return TrialOutcome(pair, stages)

    def run_all() -> None:
        outcomes.extend(parallel(run_and_record, pairing.pairs, session.jobs))

    def read_all() -> None:
        for modules in wheels:
            duties = duties_of(modules, wheels, session.project, projects)
            readings.append(read_for_targets(session, modules, pairing.targets, duties.api_modules))

    parallel(lambda work: work(), [run_all, read_all], session.jobs)
    for reading in readings:
        record_reading(session, reading, observed(reading.modules, outcomes))
    return outcomes


def _run_root(session: Session, root: Member, outcomes: Sequence[TrialOutcome], broken: Collection[str]) -> None:
    """Run the commands of the application at a workspace's root, once on each Python that had a wheel."""
    by_python: dict[Python, list[TrialOutcome]] = {}
    for outcome in outcomes:
        by_python.setdefault(outcome.pair.targets[0].python, []).append(outcome)

    def run_and_record(on_python: list[TrialOutcome]) -> None:
        targets = dict.fromkeys(target for outcome in on_python for target in outcome.pair.targets)
        record_stages(session, try_root(root, on_python, broken), list(targets))

    parallel(run_and_record, list(by_python.values()), session.jobs)


def trial_context(session: Session) -> TrialContext:
    return TrialContext(session.project, session.indexes, session.resolvers, session.runner, session.jobs)


def record_stages(session: Session, stages: Iterable[Stage], targets: Sequence[Target]) -> None:
    collector = session.collector
    labels = tuple(map(str, targets))
    for stage in stages:
        step = OpenStep(labels, reason=stage.reason, is_skipped=stage.is_skipped, is_cut_short=stage.is_cut_short)
        step.counts = stage.test_counts
        step.add(stage.findings)
        if stage.outage:
            step.mark_incomplete(stage.outage)
        collector.close_step(stage.kind, stage.subject, step, stage.duration)
        collector.notes += stage.notes
        collector.tests += [replace(test, targets=labels) for test in stage.tests]
        collector.skipped += [SkippedModule(name, reason, labels) for name, reason in stage.skipped_modules.items()]


def _wheel_inputs(session: Session, wheels: Sequence[LocalPackage]) -> LockInputs:
    require_extras(session.settings.asked_extras, wheels)
    require_suite(session.settings)
    layout = session.layout
    inputs = lock_inputs_for(session.project, layout.spec(WHEEL), layout.specs(), wheels)
    assert inputs
    inputs.require_hashable()
    session.indexes.remember_logins(inputs.requirements)
    return inputs
