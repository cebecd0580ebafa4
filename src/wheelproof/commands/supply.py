"""What goes into a test environment: the wheel's own closure from its lock, and later the rest of that lock."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.engines.view import IndexView
from wheelproof.locking.solve import LockOptions, Solver
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.pins import LocalPackage, Lock, Pin, Requirement, TargetInputs
from wheelproof.model.targets import Target
from wheelproof.model.via import Via
from wheelproof.project.inputs import LockInputs
from wheelproof.project.planning import target_inputs_for
from wheelproof.report.collector import OpenStep
from wheelproof.system.threads import parallel
from wheelproof.verifying.checks import as_stale
from wheelproof.verifying.closure import Closure
from wheelproof.verifying.evidence import EvidenceByPin
from wheelproof.verifying.verification import examine


@dataclass(frozen=True)
class Selection:
    evidence_by_pin: EvidenceByPin
    closure: Closure
    wheels: list[LocalPackage]  # of those that were given, the ones that the closure reaches


@dataclass(frozen=True)
class Supply:
    """For one wheel on one real interpreter. With no `lock`, pins are resolved, and kept in memory only."""

    session: Session
    target: Target
    wheel: LocalPackage
    siblings: Sequence[LocalPackage]
    sources: LockInputs
    lock: Lock | None
    lowest: bool

    @property
    def view(self) -> IndexView:
        options = self.lock.options if self.lock else self.sources.options
        return IndexView(self.session.indexes.pool(options, self.sources.options), self.target)

    @property
    def origin(self) -> str:
        if self.lowest:
            return "the lowest versions"
        return "the lock" if self.lock else "a temporary lock"

    def own(self, step: OpenStep, extra: str) -> Selection:
        """Only what the wheel declares. What the test tools' input asks for may bound it, but adds nothing."""
        everything = self._inputs()
        bounds = [
            requirement
            for requirement in self.sources.requirements
            if not (self.lock or self.lowest or requirement.archive)
        ]
        requirement = Requirement(self.wheel.name, extras=frozenset(filter(None, [extra])))
        inputs = replace(everything, requirements=(requirement,), constraints=(*everything.constraints, *bounds))
        return self._locked(step, self.lock, inputs, extra) if self.lock else self._resolved(inputs, (), self.lowest)

    def with_tools(self, step: OpenStep, installed: Collection[Pin], extras: Collection[str]) -> Selection:
        everything = self._inputs()
        tools = [
            Requirement(self.wheel.name),
            *self.sources.requirements,
            Requirement("pytest", via=Via("running the tests")),
        ]
        if self.lock:
            rest = [
                Requirement(pin.name, extras=pin.extras) for pin in self.lock.active(self.target) if not pin.optional
            ]
            return self._locked(step, self.lock, replace(everything, requirements=(*tools, *rest)))
        try:
            complete = Requirement(self.wheel.name, extras=frozenset(extras))
            return self._resolved(replace(everything, requirements=(*tools, complete)), installed, lowest=False)
        except Defect:
            if len(extras) < 2:
                raise
            return self._resolved(
                replace(everything, requirements=tuple(tools)), installed, lowest=False
            )  # they exclude each other

    def files(self, selection: Selection, installed: Selection | None = None) -> dict[str, Path]:
        """Fetch each file that is not yet installed, checked against its hash."""
        present = {(pin.name, pin.version) for pin in installed.evidence_by_pin} if installed else set()
        files = [
            e.file for pin, e in selection.evidence_by_pin.items() if e.file and (pin.name, pin.version) not in present
        ]
        paths = parallel(self.session.indexes.store.path, files, self.session.indexes.client.connections)
        wheels = [wheel for wheel in selection.wheels if not installed or wheel not in installed.wheels]
        return {file.name: path for file, path in zip(files, paths, strict=True)} | {
            w.name: w.path for w in wheels if w.path
        }

    def _inputs(self) -> TargetInputs:
        inputs = target_inputs_for(self.session.project, self.sources, [self.target], None)[self.target]
        by_age = sorted(self.siblings, key=lambda wheel: (wheel.version, -(self.target.rank(wheel.tags or "") or 0)))
        return replace(inputs, local_packages={wheel.name: wheel for wheel in (*by_age, self.wheel)})

    def _locked(self, step: OpenStep, lock: Lock, inputs: TargetInputs, extra: str = "") -> Selection:
        verdict = examine(self.view.index, lock, inputs, self.target)
        uncovered = Rule.DEPENDENCY_MISSING.code  # whoever asks for it, the lock does not cover the wheel
        findings = [
            *lock.problems,
            *(as_stale(found) if found.code == uncovered else found for found in verdict.findings),
        ]
        if extra:  # a plain `lock` would leave it out again
            fix = f"lock again with `--extra {extra}`, and commit the result"
            findings = [replace(found, hint=fix) if found.code == Rule.STALE.code else found for found in findings]
        if any(finding.severity == "error" and self.session.collector.fails(finding) for finding in findings):
            raise Defect(*findings)
        step.add(findings)
        for reason in verdict.outages.values():
            raise Unavailable(reason)
        return _selection(verdict.evidence_by_pin[self.target], verdict.closures[self.target], inputs)

    def _resolved(self, inputs: TargetInputs, hints: Collection[Pin], lowest: bool) -> Selection:
        session, settings = self.session, self.session.settings
        options = (*self.sources.options, *session.project.binary_options())
        lock_options = LockOptions(
            pre=settings.pre, cutoff=settings.exclude_newer, lowest=lowest, is_ignored=session.collector.is_ignored
        )
        solution = Solver(self.view.index, session.engines, lock_options, options).solve(self.target, inputs, hints)
        return _selection(solution.evidence_by_pin, solution.closure, inputs)


def _selection(evidence_by_pin: EvidenceByPin, closure: Closure, inputs: TargetInputs) -> Selection:
    return Selection(
        evidence_by_pin, closure, [wheel for name, wheel in inputs.local_packages.items() if name in closure.reached]
    )
