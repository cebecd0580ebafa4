"""The three ways to choose what a trial installs: a lock's pins, the newest versions, or the lowest."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from wheelproof.index.pool import Index
from wheelproof.locks.closure import Closure, EvidenceByPin, chosen_in
from wheelproof.locks.closure_checks import as_stale, check_extras
from wheelproof.locks.guessing import first_choices
from wheelproof.locks.solve import LockOptions, Solver
from wheelproof.locks.trees import Expander, Expansion, as_requirement
from wheelproof.locks.verify import examine
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import LocalPackage, Lock, Option, TargetInputs
from wheelproof.model.origins import GitOrigin, IndexOrigin, is_commit, is_hashable
from wheelproof.model.pins import Pin, Requirement, Via
from wheelproof.model.targets import Target
from wheelproof.project.inputs import LockInputs
from wheelproof.project.planning import input_options, target_inputs_for
from wheelproof.resolver.view import IndexView
from wheelproof.trials.context import TrialContext

PYTEST = Requirement("pytest", via=Via("running the tests"))
_BINARY_OPTIONS = ("--only-binary", "--no-binary")
_PREFERENCE_OPTIONS = ("--pre", "--all-releases", "--prefer-binary")


@dataclass(frozen=True)
class Selection:
    """The packages for one environment."""

    evidence_by_pin: EvidenceByPin
    closure: Closure
    wheels: list[LocalPackage]  # of those under test, the ones that the closure reaches
    findings: Sequence[Finding] = ()  # which do not stop the install
    built: Mapping[str, Path] = field(default_factory=dict)  # the wheel of each folder and git requirement


@dataclass(frozen=True)
class PinChoice(ABC):
    """Chooses the dependencies of one wheel on one real interpreter."""

    description: ClassVar[str]

    context: TrialContext
    target: Target
    wheel: LocalPackage
    siblings: Sequence[LocalPackage]  # the wheels under test that satisfy requirements here, one for each project
    inputs: LockInputs

    @abstractmethod
    def for_wheel(self, extra: str) -> Selection:
        """Only what the wheel declares, with one of its extras or with none."""

    @abstractmethod
    def for_tests(self, installed: Collection[Pin], extras: Collection[str]) -> Selection:
        """What is installed, and the tools that the user's tests need."""

    @abstractmethod
    def for_inputs(self) -> Selection:
        """All that the lock is for, as an application installs it."""

    @property
    def options(self) -> Sequence[Option]:
        return input_options(self.context.project, self.inputs, self.target.python)

    @property
    def index(self) -> Index:
        return self.context.indexes.pool(self.options, self.inputs.options)

    @property
    def view(self) -> IndexView:
        return IndexView(self.index, self.target)

    def _asking_for(self, *requirements: Requirement) -> TargetInputs:
        """The inputs' constraints, with these requirements in place of their own."""
        inputs = self._own_inputs()
        wheels = {wheel.name: wheel for wheel in (*self.siblings, self.wheel)}
        return replace(inputs, requirements=requirements, local_packages=wheels)

    def _own_inputs(self, old: Lock | None = None) -> TargetInputs:
        return target_inputs_for(self.context.project, self.inputs, [self.target], old)[self.target]

    def _expander(self) -> Expander:
        return Expander(self.context.project, self.options)

    def _expanded(self, inputs: TargetInputs) -> Expansion:
        """Add the folders and git requirements. Those of the lock's input supply whatever asks for their names."""
        roots = [requirement for requirement in inputs.requirements if not is_hashable(requirement.origin)]
        rest = tuple(requirement for requirement in inputs.requirements if is_hashable(requirement.origin))
        return self._expander().expand(replace(inputs, requirements=rest), self.target, roots, self._offers())

    def _offers(self) -> list[Requirement]:
        return self.inputs.trees

    def _selection(
        self, expansion: Expansion, evidence: EvidenceByPin, closure: Closure, findings: Sequence[Finding]
    ) -> Selection:
        """Build the trees that the closure reaches, except a workspace's members with `package = false`."""
        wheels = []
        built = {}
        for package in _reached(expansion.inputs, closure):
            tree = expansion.trees.get(package.name)
            if not tree:
                wheels.append(package)
            elif not self.context.project.is_virtual(tree.requirement):
                reader = self.context.project.reader.trees
                assert reader
                built[package.name] = reader.wheel(tree.requirement, self.options, self.target)
        return Selection(evidence, closure, wheels, findings, built)

    def _wheel_with(self, *extras: str) -> Requirement:
        return Requirement(self.wheel.name, extras=frozenset(filter(None, extras)))

    def _test_tools(self) -> list[Requirement]:
        return [self._wheel_with(), *self.inputs.requirements, PYTEST]


@dataclass(frozen=True)
class LockedPins(PinChoice):
    """The pins of a lock, verified first. Nothing is added to them."""

    description = "the lock"

    lock: Lock

    @property
    def options(self) -> Sequence[Option]:
        """The lock's option lines. Its input's rules on sdists hold too, even if the lock has yet to gain them."""
        binary_rules = [option for option in self.inputs.options if option.name in _BINARY_OPTIONS]
        return (*binary_rules, *self.lock.options)

    @property
    def index(self) -> Index:
        return self.context.indexes.pool(self.options, self.inputs.options, lock=self.lock)

    def for_wheel(self, extra: str) -> Selection:
        return self._verified(self._asking_for(self._wheel_with(extra)), extra)

    def for_tests(self, installed: Collection[Pin], extras: Collection[str]) -> Selection:
        return self._verified(self._asking_for(*self._test_tools(), *self._all_pinned()))

    def for_inputs(self) -> Selection:
        inputs = self._own_inputs(self.lock)
        return self._verified(replace(inputs, requirements=(*inputs.requirements, *self._all_pinned())))

    def _all_pinned(self) -> list[Requirement]:
        """A requirement for each pin that installing the whole lock takes."""
        pins = [pin for pin in self.lock.active(self.target) if not pin.optional]
        return [Requirement(pin.name, extras=pin.extras) for pin in pins]

    def _expander(self) -> Expander:
        pins = [pin for pin in self.lock.pins if isinstance(pin.origin, GitOrigin) and is_commit(pin.origin.revision)]
        is_ours = self.lock.header.is_ours
        return replace(super()._expander(), inherited=pins, frozen=self.lock, compares_revisions=is_ours)

    def _offers(self) -> list[Requirement]:
        """Offer too each commit that a hashed pin asks for. The others are fetched only if the wheel needs them."""
        hashed = {Via(pin.name) for pin in self.lock.pins if pin.is_exact}
        needed = [pin for pin in self._expander().inherited if hashed.intersection(pin.via)]
        return [*super()._offers(), *map(as_requirement, needed)]

    def _verified(self, inputs: TargetInputs, extra: str = "") -> Selection:
        expansion = self._expanded(replace(inputs, overrides=inputs.overrides or self.lock.overrides))
        verification = examine(self.index, self.lock, expansion.inputs, self.target)
        findings = [*self.lock.problems, *(_as_uncovered(finding, extra) for finding in verification.findings)]
        errors = [finding for finding in findings if finding.severity == "error"]
        if any(map(self.context.settings.fails, errors)):
            raise Defect(*findings)
        if outage := verification.outages.get(self.target):
            raise Unavailable(outage)
        closure = verification.closures[self.target]
        return self._selection(expansion, verification.evidence_by_pin[self.target], closure, findings)


@dataclass(frozen=True)
class NewestPins(PinChoice):
    """What a user with no lock would get today. The pins are kept in memory only."""

    description = "a temporary lock"

    preferred: Collection[Pin] = ()  # kept where they fit, which spares an engine
    guesses: bool = False  # try each package's first choice before an engine

    def first_choices(self, extra: str, built: Collection[Pin] = ()) -> EvidenceByPin | None:
        """The wheel's dependencies, if it takes no engine to choose them. Their hashes are not verified."""
        return self._first_choices(self._asking_for(self._wheel_with(extra)), lowest=False, built=built)

    def _first_choices(
        self, inputs: TargetInputs, *, lowest: bool, built: Collection[Pin] = ()
    ) -> EvidenceByPin | None:
        if self.context.settings.pre or any(option.name in _PREFERENCE_OPTIONS for option in self.options):
            return None
        inputs = self._expanded(inputs).inputs
        view = IndexView(self.index.on(self.target, chosen_in(inputs, self.target)), self.target)
        return first_choices(view, inputs, lowest=lowest, built=built)

    def for_wheel(self, extra: str) -> Selection:
        inputs = self._asking_for(self._wheel_with(extra))
        # What the test tools' input asks for may bound the wheel's dependencies, but adds nothing to them.
        bounds = [
            requirement for requirement in self.inputs.requirements if isinstance(requirement.origin, IndexOrigin)
        ]
        return self._resolved(replace(inputs, constraints=(*inputs.constraints, *bounds)), self.preferred)

    def for_tests(self, installed: Collection[Pin], extras: Collection[str]) -> Selection:
        try:
            return self._resolved(self._asking_for(*self._test_tools(), self._wheel_with(*extras)), installed)
        except Defect:
            if len(extras) < 2:
                raise
        return self._resolved(self._asking_for(*self._test_tools()), installed)  # the extras exclude each other

    def for_inputs(self) -> Selection:
        return self._resolved(self._own_inputs(), self.preferred)

    def _resolved(self, inputs: TargetInputs, preferred: Collection[Pin] = (), *, lowest: bool = False) -> Selection:
        settings = self.context.settings
        lock_options = LockOptions(
            pre=settings.pre,
            lowest=lowest,
            is_ignored=settings.is_ignored,
        )
        if self.guesses:
            preferred = self._first_choices(inputs, lowest=lowest) or preferred
        solver = Solver(self.index, self.context.resolvers, lock_options, tuple(self.options))
        expansion = self._expanded(inputs)
        solution = solver.solve(self.target, expansion.inputs, preferred)
        findings = list(check_extras(solution.closure, solution.evidence_by_pin))
        return self._selection(expansion, solution.evidence_by_pin, solution.closure, findings)


class LowestPins(NewestPins):
    """The oldest direct dependencies that the wheel allows, and the newest of everything else."""

    description = "the lowest versions"

    def for_wheel(self, extra: str) -> Selection:
        return self._resolved(self._asking_for(self._wheel_with(extra)), lowest=True)

    def for_inputs(self) -> Selection:
        return self._resolved(self._own_inputs(), lowest=True)


def _reached(inputs: TargetInputs, closure: Closure) -> list[LocalPackage]:
    return [wheel for name, wheel in inputs.local_packages.items() if name in closure.reached]


def _as_uncovered(finding: Finding, extra: str) -> Finding:
    """Report a package that is not pinned as `stale`: whoever asks for it, the lock does not cover the wheel."""
    if finding.code == Rule.DEPENDENCY_MISSING.code:
        finding = as_stale(finding)
    if extra and finding.code == Rule.STALE.code:  # a plain `lock` would leave the extra out again
        return replace(finding, hint=f"lock again with `--extra {extra}`, and commit the result")
    return finding
