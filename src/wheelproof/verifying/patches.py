"""A lock for 3.11 serves every patch release, and one for macOS 14 every later macOS.

The target `3.11` stands for the latest ones. Where a marker changes its answer, as `python_full_version < "3.11.8"`
does, the releases before that boundary are one more target, which the last of them stands for: here 3.11.7.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from wheelproof.model.findings import Finding
from wheelproof.model.inputs import InputsByTarget, TargetInputs
from wheelproof.model.locks import Lock
from wheelproof.model.targets import Target
from wheelproof.verifying.closure import Closure
from wheelproof.verifying.evidence import Evidence

if TYPE_CHECKING:
    from wheelproof.verifying.verification import Verification


def is_ruled_out(early: Target, closure: Closure, inputs: TargetInputs | None, shared: Iterable[Evidence]) -> bool:
    """Whether a Requires-Python leaves these early patch releases out, so that the lock need not serve them.

    `shared` are the latest releases' pins. They do not count if a requirement asks for other versions here.
    """
    ranges: dict[str, str | None] = {}
    if not closure.conflicts:
        ranges.update((evidence.pin.name, evidence.requires_python) for evidence in shared)
    if inputs:
        ranges.update((name, package.requires_python) for name, package in inputs.local_packages.items())
    return not all(early.python.satisfies(ranges.get(name)) for name in closure.reached)


def on_every_patch(
    verify: Callable[[InputsByTarget], Verification], lock: Lock, inputs: InputsByTarget
) -> Verification:
    """Verify the targets, and the earlier patch releases on which a marker differs."""
    targets = dict(inputs)
    series_of: dict[Target, Target] = {}
    verification = verify(targets)
    while unseen := _unseen(lock, inputs, series_of, verification):
        series_of.update(unseen)
        targets.update((early, inputs[series]) for early, series in unseen.items())
        verification = verify(targets)
    excluded = [early for early in series_of if _is_excluded(early, series_of[early], targets[early], verification)]
    if excluded:
        verification = verify({target: given for target, given in targets.items() if target not in excluded})
    return _folded(verification, series_of)


def _unseen(
    lock: Lock, inputs: InputsByTarget, series_of: Mapping[Target, Target], verification: Verification
) -> dict[Target, Target]:
    """The early patch releases and later systems that are yet to be verified, each with the target that was named."""
    unseen = {}
    for target, closure in verification.closures.items():
        series = series_of.get(target, target)
        boundaries = closure.patch_boundaries.union(*(series.patch_boundaries(pin.marker) for pin in lock.pins))
        platforms = closure.later_platforms.union(*(series.later_platforms(pin.marker) for pin in lock.pins))
        others = [Target(series.python, platform) for platform in sorted(platforms)]
        if series.python.is_series:
            others += [series.at_patch(boundary - 1) for boundary in sorted(boundaries)]
        unseen.update({other: series for other in others if other not in series_of and other not in inputs})
    return unseen


def _is_excluded(early: Target, series: Target, inputs: TargetInputs | None, verification: Verification) -> bool:
    if early not in verification.closures:
        return True  # the lock itself says that it is not for them
    active = verification.evidence_by_pin[early]
    shared = [evidence for pin, evidence in verification.evidence_by_pin[series].items() if pin in active]
    return is_ruled_out(early, verification.closures[early], inputs, shared)


def _folded(verification: Verification, series_of: Mapping[Target, Target]) -> Verification:
    """Report what was found on early patch releases under their series."""
    if not series_of:
        return verification
    labels = {str(early): str(series) for early, series in series_of.items()}
    findings = dict.fromkeys(_relabelled(finding, labels) for finding in verification.findings)
    outages = {series_of.get(target, target): reason for target, reason in verification.outages.items()}
    return replace(verification, findings=list(findings), outages=outages)


def _relabelled(finding: Finding, labels: Mapping[str, str]) -> Finding:
    targets = dict.fromkeys(labels.get(label, label) for label in finding.targets)
    return finding.on(*targets)
