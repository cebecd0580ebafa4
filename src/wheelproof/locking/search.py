"""Asking an engine for pins, round after round, until its answer verifies."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from wheelproof.engines.engine import BuildFailed, EngineFailed
from wheelproof.engines.request import ResolveRequest
from wheelproof.engines.selection import Engines
from wheelproof.engines.view import IndexView
from wheelproof.locking.conflict import impossible_requirements, unresolvable
from wheelproof.locking.proposals import Examiner, Proposal, archive_pins
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Pin, Requirement
from wheelproof.verifying.closure import Closure, walk

_log = logging.getLogger(__name__)
_MAX_ROUNDS = 50
# What is wrong with one version, so that another might do.
_UNFIT = {
    Rule.YANKED.code,
    Rule.PYTHON_EXCLUDED.code,
    Rule.NO_INSTALLABLE_FILE.code,
    Rule.PROJECT_STATUS.code,
}


@dataclass
class Search:
    """One search for one target, with what its rounds have learnt so far."""

    engines: Engines
    examiner: Examiner
    view: IndexView
    roots: list[Requirement]
    preferred: Mapping[str, Pin]
    pre: bool
    lowest: bool
    overlooked: list[Requirement] = field(default_factory=list)  # requirements that the engine did not see
    refused: list[Finding] = field(default_factory=list)  # why versions that it chose were rejected

    def run(self) -> tuple[Proposal, str]:
        """Find pins that verify, and name the engine that chose them. Raises Defect if there are none."""
        target = self.view.target
        inputs = self.examiner.inputs
        constraints = [constraint for constraint in inputs.constraints if target.matches(constraint.marker)]
        local_closure = walk(inputs, {}, target)
        if hopeless := impossible_requirements(self.view, self.roots, constraints, local_closure):
            raise Defect(*hopeless)
        _log.info("resolving for %s", target)
        for _ in range(_MAX_ROUNDS):
            rejections = len(self.view.rejected)
            try:
                pins, engine = self.engines.resolve(self.view, self._request(constraints))
            except EngineFailed as failure:
                self._retry_or_raise(failure, constraints, rejections)
                continue
            proposal = self.examiner.examine(self._with_our_origins(pins))
            if not proposal.errors:
                return proposal, engine
            self._learn(proposal)
        raise Unavailable(f"no pins that verify were found in {_MAX_ROUNDS} rounds")

    def _request(self, constraints: list[Requirement]) -> ResolveRequest:
        versions: dict[str, Version] = {}
        for name, pin in self.preferred.items():
            if pin.version and (name, pin.version) not in self.view.rejected:
                versions[name] = pin.version
        return ResolveRequest(
            requirements=[*self.roots, *self.overlooked],
            constraints=[constraint for constraint in constraints if not constraint.archive],
            preferred=versions,
            pre=self.pre,
            lowest=self.lowest,
        )

    def _retry_or_raise(self, failure: EngineFailed, constraints: list[Requirement], rejections: int) -> None:
        """Return if another round could go better. `rejections` counts the versions rejected before this one."""
        if self.view.wheels_first:
            self.view = replace(self.view, wheels_first=frozenset())
            return
        if isinstance(failure, BuildFailed):
            raise Defect(*self._at_inputs([failure.finding(None)])) from None
        if self.refused:
            raise Defect(self.refused[0]) from None
        if len(self.view.rejected) != rejections:
            return  # the gateway turned the engine away from a version, so ask again to hear the real reason
        requirements = [*self.roots, *constraints]
        raise Defect(unresolvable(self.view, str(failure), requirements)) from None

    def _with_our_origins(self, pins: list[Pin]) -> list[Pin]:
        """Drop the places and paths in an engine's answer, which are those of temporary files."""
        archives = archive_pins(self.view.index, self.roots)
        restored = []
        for pin in pins:
            if pin.name in archives:
                restored.append(replace(archives[pin.name], via=pin.via))
            else:
                restored.append(replace(pin, place=None))
        return restored

    def _learn(self, proposal: Proposal) -> None:
        """Make the next round differ: hide the versions that failed, or spell out the requirements that were missed."""
        errors = self._at_inputs(proposal.errors)
        pins = proposal.pins
        unfit = []
        for finding in errors:
            if finding.code in _UNFIT and finding.package in pins:
                unfit.append((pins[finding.package], finding))
        if any(pin.archive for pin, _ in unfit):
            raise Defect(*errors)
        if unfit:
            for pin, finding in unfit:
                self._reject(pin, finding)
        elif missed := self._missed(proposal.closure):
            self.overlooked += missed
        else:
            raise Defect(*errors)

    def _reject(self, pin: Pin, finding: Finding) -> None:
        assert pin.version
        self.view.rejected[pin.name, pin.version] = finding.message
        self.refused.append(finding)

    def _missed(self, closure: Closure) -> list[Requirement]:
        """What the chosen packages require and did not get, unless the engine has been told of it already."""
        conflicting = [edge for edge, _ in closure.conflicts]
        missed = []
        for edge in (*closure.missing, *conflicting):
            if edge.parent and edge.requirement not in self.overlooked:
                missed.append(edge.requirement)
        return missed

    def _at_inputs(self, findings: list[Finding]) -> list[Finding]:
        """Point each finding at the input that asks for its package, since an engine's answer is a temporary file."""
        places = {root.name: root.place for root in self.roots}
        placed = []
        for finding in findings:
            if place := places.get(finding.package or ""):
                placed.append(replace(finding, file=place.file, line=place.line))
            else:
                placed.append(finding)
        return placed
