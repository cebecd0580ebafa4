"""Testing wheels, for `test` and `run`: inspect each, run the trials, and record their stages."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.commands.inspecting import inspect_wheel
from wheelproof.commands.session import Session
from wheelproof.formats.filenames import project_of
from wheelproof.model.pins import LocalPackage
from wheelproof.model.report import SkippedModule, StepKind
from wheelproof.model.targets import Target
from wheelproof.project.inputs import LockInputs, require_extras
from wheelproof.project.layout import WHEEL
from wheelproof.project.planning import lock_inputs_for
from wheelproof.report.collector import OpenStep
from wheelproof.system.threads import parallel
from wheelproof.trials.context import TrialContext
from wheelproof.trials.pairing import Pair, TrialOptions, pair_up, without_dependents
from wheelproof.trials.stages import Stage
from wheelproof.trials.trial import run_trial


def smoke_test(
    session: Session, wheels: Sequence[LocalPackage], options: TrialOptions, given: Sequence[Path] = ()
) -> None:
    """Test the wheels. `given` has every wheel file that was named, the unreadable ones too."""
    if not wheels:
        return
    inputs = _wheel_inputs(session, wheels)
    inspected = [inspect_wheel(session, wheel) for wheel in wheels]
    names = [*(wheel.name for wheel in wheels), *(project_of(path.name) for path in given)]
    sound = without_dependents([modules for modules in inspected if modules], names)
    if not sound:
        return
    pairing = pair_up(trial_context(session), sound, inputs, options, projects=set(filter(None, names)))
    for targets in pairing.foreign:
        session.collector.record_foreign(targets)
    for untried in pairing.untried:
        session.collector.record(StepKind.INSTALL, untried.status, untried.reason, targets=untried.targets)

    def run_and_record(pair: Pair) -> None:
        record_stages(session, run_trial(pair.trial), pair.targets)

    parallel(run_and_record, pairing.pairs, session.jobs)


def trial_context(session: Session) -> TrialContext:
    return TrialContext(session.project, session.indexes, session.engines, session.runner, session.jobs)


def record_stages(session: Session, stages: Iterable[Stage], targets: Sequence[Target]) -> None:
    collector = session.collector
    labels = tuple(map(str, targets))
    for stage in stages:
        step = OpenStep(labels, reason=stage.reason, is_skipped=stage.is_skipped, is_cut_short=stage.is_cut_short)
        step.add(stage.findings)
        if stage.outage:
            step.mark_incomplete(stage.outage)
        collector.close_step(stage.kind, stage.subject, step, stage.duration)
        collector.notes += stage.notes
        collector.tests += [replace(test, targets=labels) for test in stage.tests]
        collector.skipped += [SkippedModule(name, reason, labels) for name, reason in stage.skipped_modules.items()]


def _wheel_inputs(session: Session, wheels: Sequence[LocalPackage]) -> LockInputs:
    require_extras(session.settings.asked_extras, wheels)
    layout = session.layout
    inputs = lock_inputs_for(session.project, layout.spec(WHEEL), layout.specs(), wheels)
    assert inputs
    inputs.require_hashable()
    session.indexes.remember_logins(inputs.requirements)
    return inputs
