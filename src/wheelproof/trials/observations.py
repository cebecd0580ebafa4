"""What the trials of a wheel showed, to be set against what reading it predicts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wheelproof.artifacts.modules import Modules
from wheelproof.model.findings import Finding
from wheelproof.model.report import StepKind
from wheelproof.report.reconciling import Observed
from wheelproof.trials.pairing import Pair
from wheelproof.trials.stages import Stage


class TrialOutcome(NamedTuple):
    pair: Pair
    stages: Sequence[Stage]


def observed(modules: Modules, outcomes: Iterable[TrialOutcome]) -> Observed:
    """Gather the imports of one wheel. A target counts as run only if they got to their end."""
    targets: set[str] = set()
    findings: list[Finding] = []
    skipped: list[set[str]] = []
    for pair, stages in outcomes:
        imports = [stage for stage in stages if stage.kind is StepKind.IMPORT]
        if pair.trial.modules is not modules or not imports:
            continue
        findings += [finding.on(*pair.targets) for stage in imports for finding in stage.findings]
        without_extras = imports[0]
        if not without_extras.outage and not without_extras.is_cut_short:
            targets.update(map(str, pair.targets))
            skipped.append(set(without_extras.skipped_modules))
    if not skipped:
        return Observed(findings=findings)
    return Observed(targets, findings, set.intersection(*skipped))
