"""The `read` step: what a wheel's source shows for the targets where it is not run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wheelproof.artifacts.modules import Modules
from wheelproof.commands.session import Session
from wheelproof.inspection.predictions import predict
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.inspection.targets import ReadingTargets, classified_minors, reading_targets
from wheelproof.model.findings import Finding
from wheelproof.model.report import StepKind
from wheelproof.model.targets import Target
from wheelproof.report.collector import OpenStep
from wheelproof.report.reconciling import Observed, Predicted, reconciled
from wheelproof.trials.stages import Stage, running

_NOT_RUN = "only read, not run"


@dataclass(frozen=True)
class WheelReading:
    modules: Modules
    chosen: ReadingTargets
    predicted: Predicted
    stage: Stage  # how long it took, and what stopped it


def read_for_targets(
    session: Session, modules: Modules, targets: Sequence[Target], api_modules: Sequence[str]
) -> WheelReading:
    """Read a wheel for the run's targets, and for the other Pythons that it allows. Nothing is recorded yet."""
    archive = modules.archive
    chosen = reading_targets(archive.wheel, targets, classified_minors(archive), session.host)
    predicted = Predicted()
    with running(StepKind.READ, archive.path.name) as stage:
        predicted = predict(modules, chosen, api_modules, session.settings.why_skipped)
    return WheelReading(modules, chosen, predicted, stage)


def record_reading(session: Session, reading: WheelReading, observed: Observed) -> None:
    """Record what the run left standing: under `read` for a target that was only read, and else under `inspect`."""
    collector = session.collector
    stage = reading.stage
    findings = [*stage.findings, *reconciled(reading.predicted, observed)]
    only_read = [str(target) for target in reading.chosen.targets if str(target) not in observed.targets]
    if only_read:
        step = OpenStep(tuple(only_read), reason=_NOT_RUN)
        step.add(_among(findings, only_read))
        if stage.outage:
            step.mark_incomplete(stage.outage)
        collector.close_step(StepKind.READ, stage.subject, step, stage.duration)
    if too_new := [target for target in reading.chosen.too_new if str(target) not in observed.targets]:
        reason = f"the standard library is known only up to Python 3.{NEWEST_MINOR}"
        collector.record(StepKind.READ, "skipped", reason, stage.subject, too_new)
    _record_others(session, stage.subject, findings, only_read)


def _record_others(session: Session, subject: str, findings: Sequence[Finding], only_read: Collection[str]) -> None:
    """Record the findings for targets that ran, which their imports could not show."""
    named = dict.fromkeys(label for finding in findings for label in finding.targets)
    labels = tuple(label for label in named if label not in only_read)
    step = OpenStep(labels)
    step.add(_among(findings, labels))
    if step.findings:
        session.collector.close_step(StepKind.INSPECT, subject, step, duration=0.0)


def _among(findings: Sequence[Finding], labels: Collection[str]) -> list[Finding]:
    """The findings that concern these targets, for these targets alone."""
    narrowed = []
    for finding in findings:
        shared = [label for label in finding.targets if label in labels]
        if shared or not finding.targets:
            narrowed.append(finding.on(*shared))
    return narrowed
