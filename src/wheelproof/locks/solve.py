"""Pins for one target: the old ones if they still verify, else those that a search finds."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.index.pool import Index
from wheelproof.locks.closure import Closure, EvidenceByPin, chosen_in, direct_requirements
from wheelproof.locks.search import Examiner, HashChooser, Proposal, Search, archive_pins, is_same_release
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.targets import Target
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.resolver.view import Hidden, HiddenCause, IndexView
from wheelproof.system.threads import parallel

_PRERELEASE_OPTIONS = (("--pre", ""), ("--all-releases", ":all:"))
_NO_EXTRAS = {""}


@dataclass(frozen=True)
class LockOptions:
    """What the user asked of this run, beyond the inputs."""

    upgrade: bool = False
    packages: tuple[Requirement, ...] = ()  # -P
    refresh_hashes: bool = False
    pre: bool = False
    lowest: bool = False
    is_ignored: Callable[[Finding], bool] = lambda finding: False
    is_frozen: bool = False  # for a check: pins that would have to move are an error, and no resolver looks for others
    trusts_cache: bool = False
    trusts_hints: bool = False  # a resolver chose them for another target, so they tell what their sdists need

    def names(self, name: str) -> bool:
        """Whether -P names the package."""
        return any(requirement.name == name for requirement in self.packages)


@dataclass(frozen=True)
class Solution:
    """The verified pins for one target."""

    view: IndexView
    evidence_by_pin: EvidenceByPin
    closure: Closure
    resolvers: frozenset[str]  # empty if no resolver ran
    reasons: Mapping[str, str]  # why each old pin could not stay
    warnings: tuple[Finding, ...]

    @property
    def pins(self) -> dict[str, Pin]:
        return {pin.name: pin for pin in self.evidence_by_pin}


@dataclass
class _Withdrawn:
    """The preferred pins that can no longer be had."""

    reasons: dict[str, str] = field(default_factory=dict)  # by package
    warnings: dict[Pin, Finding] = field(default_factory=dict)  # for locked pins that were yanked or deleted

    def warnings_for(self, chosen: Mapping[str, Pin]) -> tuple[Finding, ...]:
        """The warnings for those pins that another version has replaced."""
        replaced = []
        for pin, warning in self.warnings.items():
            if pin.name in chosen and chosen[pin.name].version != pin.version:
                replaced.append(warning)
        return tuple(replaced)


@dataclass(frozen=True)
class Solver:
    """Solves the targets of one lock. `old` has the pins to keep where they still fit."""

    index: Index
    resolvers: Resolvers
    lock_options: LockOptions
    options: tuple[Option, ...] = ()
    old: Lock | None = None

    @property
    def _old_pins(self) -> tuple[Pin, ...]:
        if self.old is None:
            return ()
        return self.old.pins

    def kept(self, target: Target) -> dict[str, Pin]:
        """The old lock's pins that should stay if they can."""
        if self.old is None or self.lock_options.upgrade:
            return {}
        pins = {}
        for pin in self.old.active(target):
            if pin.is_exact and not self.lock_options.names(pin.name):
                pins[pin.name] = pin
        return pins

    def solve(
        self,
        target: Target,
        inputs: TargetInputs,
        hints: Iterable[Pin] = (),
        forced: Mapping[str, Version] | None = None,
    ) -> Solution:
        """Pin the inputs, preferring the old lock's pins and then `hints`. Raises Defect if there is no solution."""
        forced = forced or {}
        inputs = self._constrained(inputs, forced)
        roots = direct_requirements(inputs, target)
        view = self._view(target, inputs, roots)
        examiner = self._examiner(view, inputs)
        preferred = self._preferred(view, hints, forced)
        pins = preferred | archive_pins(self.index, roots)
        proposal = examiner.examine(pins.values())
        if self.lock_options.is_frozen:
            if errors := [finding for finding in proposal.errors if finding.code != Rule.YANKED.code]:
                raise Defect(*errors)
        elif proposal.errors or self._needs_resolver(proposal, view, preferred):
            return self._resolve(view, examiner, roots, preferred, proposal.errors)
        return Solution(
            view=view,
            evidence_by_pin=proposal.evidence_by_pin,
            closure=proposal.closure,
            resolvers=frozenset(),
            reasons={},
            warnings=(),
        )

    def _resolve(
        self,
        view: IndexView,
        examiner: Examiner,
        roots: list[Requirement],
        preferred: dict[str, Pin],
        errors: list[Finding],
    ) -> Solution:
        """Let a resolver mend the preferred pins, which have these `errors`."""
        withdrawn = self._withdrawn(view, preferred)
        search = Search(
            resolvers=self.resolvers,
            examiner=examiner,
            view=view,
            roots=roots,
            preferred={name: pin for name, pin in preferred.items() if name not in withdrawn.reasons},
            pre=self._allows_prereleases(),
            lowest=self.lock_options.lowest,
        )
        proposal, resolver = search.run()
        first_errors = {finding.package or "": finding.message for finding in reversed(errors)}
        return Solution(
            view=view,
            evidence_by_pin=proposal.evidence_by_pin,
            closure=proposal.closure,
            resolvers=frozenset([resolver]),
            reasons=first_errors | withdrawn.reasons,
            warnings=withdrawn.warnings_for(proposal.pins),
        )

    def _constrained(self, inputs: TargetInputs, forced: Mapping[str, Version]) -> TargetInputs:
        """Add the bounds that -P gives, and the forced versions, as constraints."""
        constraints = list(inputs.constraints)
        for requirement in self.lock_options.packages:
            if requirement.specifier:
                constraints.append(replace(requirement, via=None))
        for name, version in forced.items():
            constraints.append(Requirement(name, SpecifierSet(f"=={version}")))
        return replace(inputs, constraints=tuple(constraints))

    def _view(self, target: Target, inputs: TargetInputs, roots: list[Requirement]) -> IndexView:
        wheels_first: set[str] = set()
        if self.lock_options.lowest:
            wheels_first.update(root.name for root in roots)
        if any(option.name == "--prefer-binary" for option in self.options):
            wheels_first.add(":all:")
        return IndexView(
            index=self.index.on(target, chosen_in(inputs, target)),
            target=target,
            local_packages=inputs.local_packages,
            overrides=inputs.overrides,
            wheels_first=frozenset(wheels_first),
        )

    def _examiner(self, view: IndexView, inputs: TargetInputs) -> Examiner:
        lock_options = self.lock_options
        hashes = HashChooser(
            view=view,
            old_pins=self._old_pins,
            renewed=frozenset(requirement.name for requirement in lock_options.packages),
            refresh=lock_options.upgrade or lock_options.refresh_hashes,
        )
        return Examiner(
            index=view.index,
            target=view.target,
            inputs=inputs,
            options=self.options,
            hashes=hashes,
            path=self.old.path if self.old else "",
            is_ignored=lock_options.is_ignored,
        )

    def _preferred(self, view: IndexView, hints: Iterable[Pin], forced: Mapping[str, Version]) -> dict[str, Pin]:
        pins = {pin.name: pin for pin in hints}
        pins.update(self.kept(view.target))
        for name, version in forced.items():
            pins[name] = Pin(name, version)
        from_index = (pin for pin in pins.values() if not pin.archive and not view.elsewhere(pin.name))
        return {pin.name: pin for pin in from_index if pin.name not in view.local_packages}

    def _allows_prereleases(self) -> bool:
        if self.lock_options.pre:
            return True
        return any(option.identity in _PRERELEASE_OPTIONS for option in self.options)

    def _withdrawn(self, view: IndexView, preferred: Mapping[str, Pin]) -> _Withdrawn:
        kept = self.kept(view.target)
        pins = [pin for pin in preferred.values() if pin.version]
        answers = parallel(lambda pin: view.hidden(pin.name, _version(pin)), pins)
        withdrawn = _Withdrawn()
        for pin, hidden in zip(pins, answers, strict=True):
            if hidden is None:
                continue
            rule, explanation = self._diagnose(view, pin, hidden)
            if rule and pin is kept.get(pin.name):
                warning = _replacement_warning(rule, pin, explanation).on(view.target)
                if rule is Rule.YANKED and self.lock_options.is_ignored(warning):
                    continue
                withdrawn.warnings[pin] = warning
            withdrawn.reasons[pin.name] = f"{pin}: {explanation}"
        return withdrawn

    def _diagnose(self, view: IndexView, pin: Pin, hidden: Hidden) -> tuple[Rule | None, str]:
        """Say why a pin cannot be had, with the rule to warn under if it was deleted or yanked."""
        if view.index.release(pin).strays:
            return None, "its source is another index"
        if not view.index.project(pin.name).files(_version(pin)):
            return Rule.NOT_FOUND, "no longer on the index"
        if hidden.cause is HiddenCause.YANKED:
            return Rule.YANKED, hidden.explanation
        return None, hidden.explanation

    def _needs_resolver(self, proposal: Proposal, view: IndexView, preferred: Collection[str]) -> bool:
        """Whether pins that verify need a resolver all the same."""
        trusts_hints = self.lock_options.trusts_hints
        recorded = preferred if trusts_hints else self._with_recorded_dependencies(proposal, view.target)
        closure = proposal.closure
        return any(name not in recorded or closure.reached[name] != _NO_EXTRAS for name in closure.unread)

    def _with_recorded_dependencies(self, proposal: Proposal, target: Target) -> set[str]:
        """The packages whose dependencies the old lock records.

        What only a build can tell is known from our own comments, and only for the targets that they were made for.
        """
        if self.old is None:
            return set()
        header = self.old.header
        if not header.is_ours or not any(map(target.platform.is_release_of, header.platforms)):
            return set()
        kept = self.kept(target)
        names = set()
        for pin in proposal.evidence_by_pin:
            if pin.name in kept and is_same_release(kept[pin.name], pin):
                names.add(pin.name)
        return names


def _version(pin: Pin) -> Version:
    assert pin.version
    return pin.version


def _replacement_warning(rule: Rule, pin: Pin, explanation: str) -> Finding:
    message = f"{pin} was replaced: {explanation}"
    return rule.at(pin, message, "review the new pin, and commit the lock", severity="warning")
