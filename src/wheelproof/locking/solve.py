"""Pins for one target: the old ones if they still verify, else an engine's, tried again until they do."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.engines.engine import EngineFailed
from wheelproof.engines.selection import Engines, ResolveRequest
from wheelproof.engines.view import IndexView
from wheelproof.index.pool import Index
from wheelproof.index.store import Gone, Mismatch
from wheelproof.locking.conflict import impossible_requirements, unresolvable
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import BinaryPolicy, Lock, Option, Pin, Requirement, TargetInputs
from wheelproof.model.releases import OTHER, best_file
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.system.threads import parallel
from wheelproof.verifying.closure import Closure, direct_requirements, walk
from wheelproof.verifying.evidence import EvidenceByPin
from wheelproof.verifying.verification import Verification, examine

_log = logging.getLogger(__name__)
_MAX_ROUNDS = 50
_UNFIT = {rule.code for rule in (Rule.YANKED, Rule.PYTHON_EXCLUDED, Rule.NO_INSTALLABLE_FILE, Rule.PROJECT_STATUS)}


@dataclass(frozen=True)
class LockOptions:
    """What the user asked of this run, beyond the inputs."""

    upgrade: bool = False
    packages: tuple[Requirement, ...] = ()  # -P
    refresh_hashes: bool = False
    pre: bool = False
    cutoff: datetime | None = None
    lowest: bool = False
    is_ignored: Callable[[Finding], bool] = lambda finding: False

    def names(self, name: str) -> bool:
        return any(requirement.name == name for requirement in self.packages)


@dataclass(frozen=True)
class Solution:
    view: IndexView
    evidence_by_pin: EvidenceByPin
    closure: Closure
    engines: frozenset[str]  # empty if no resolver ran
    reasons: Mapping[str, str]  # why each old pin could not stay
    warnings: tuple[Finding, ...]

    @property
    def pins(self) -> dict[str, Pin]:
        return {pin.name: pin for pin in self.evidence_by_pin}


@dataclass
class _Search:
    view: IndexView
    inputs: TargetInputs
    preferred: dict[str, Pin]
    overlooked: list[Requirement] = field(default_factory=list)  # needs that the engine did not see
    refused: list[Finding] = field(default_factory=list)  # why versions that it chose were rejected


@dataclass(frozen=True)
class Solver:
    index: Index
    engines: Engines
    lock_options: LockOptions
    options: tuple[Option, ...] = ()
    old: Lock | None = None

    def kept(self, target: Target) -> dict[str, Pin]:
        pins = self.old.active(target) if self.old and not self.lock_options.upgrade else []
        return {pin.name: pin for pin in pins if pin.is_exact and not self.lock_options.names(pin.name)}

    def solve(
        self,
        target: Target,
        inputs: TargetInputs,
        hints: Iterable[Pin] = (),
        forced: Mapping[str, Version] | None = None,
    ) -> Solution:
        """Prefers the old lock's pins, then `hints`. Raises Defect if there is no solution."""
        exact = [Requirement(name, SpecifierSet(f"=={version}")) for name, version in (forced or {}).items()]
        wished = [replace(requirement, via=None) for requirement in self.lock_options.packages if requirement.specifier]
        inputs = replace(inputs, constraints=(*inputs.constraints, *wished, *exact))
        roots = direct_requirements(inputs, target)
        view = self._view(target, inputs, roots)
        preferred = {pin.name: pin for pin in hints} | self.kept(target)
        preferred |= {name: Pin(name, version) for name, version in (forced or {}).items()}
        preferred = {
            name: pin for name, pin in preferred.items() if not pin.archive and name not in inputs.local_packages
        }
        search = _Search(view, inputs, preferred)
        direct = [self._direct(requirement) for requirement in roots if requirement.archive]
        verdict = self._examine(search, {**preferred, **{pin.name: pin for pin in direct}}.values())
        errors = self._errors(verdict)
        if not errors and not self._is_doubtful(verdict, view):
            return Solution(view, verdict.evidence_by_pin[target], verdict.closures[target], frozenset(), {}, ())
        reasons = {finding.package or "": finding.message for finding in reversed(errors)}
        withdrawn = self._withdraw(search, reasons)
        verdict, engine = self._search(search, roots)
        chosen = {pin.name: pin.version for pin in verdict.evidence_by_pin[target]}
        warnings = tuple(finding for pin, finding in withdrawn if chosen.get(pin.name, pin.version) != pin.version)
        return Solution(
            view, verdict.evidence_by_pin[target], verdict.closures[target], frozenset([engine]), reasons, warnings
        )

    def _view(self, target: Target, inputs: TargetInputs, roots: list[Requirement]) -> IndexView:
        wheels_first = {requirement.name for requirement in roots if self.lock_options.lowest}
        wheels_first |= {":all:" for option in self.options if option.name == "--prefer-binary"}
        policy = BinaryPolicy.of(self.options)
        return IndexView(
            self.index, target, policy, self.lock_options.cutoff, inputs.local_packages, frozenset(wheels_first)
        )

    def _search(self, search: _Search, roots: list[Requirement]) -> tuple[Verification, str]:
        target = search.view.target
        constraints = [requirement for requirement in search.inputs.constraints if target.matches(requirement.marker)]
        if hopeless := impossible_requirements(search.view, roots, constraints, walk(search.inputs, {}, target)):
            raise Defect(*hopeless)
        pre = self.lock_options.pre or any(
            line.identity in (("--pre", ""), ("--all-releases", ":all:")) for line in self.options
        )
        _log.info("resolving for %s", target)
        for _ in range(_MAX_ROUNDS):
            view, rejections = search.view, len(search.view.rejected)
            versions = {name: pin.version for name, pin in search.preferred.items() if pin.version}
            versions = {name: version for name, version in versions.items() if (name, version) not in view.rejected}
            bounds = [requirement for requirement in constraints if not requirement.archive]
            request = ResolveRequest([*roots, *search.overlooked], bounds, versions, pre, self.lock_options.lowest)
            try:
                pins, engine = self.engines.resolve(view, request)
            except EngineFailed as failure:
                if view.wheels_first:
                    search.view = replace(view, wheels_first=frozenset())
                elif search.refused:
                    raise Defect(*search.refused[:1]) from None
                elif len(view.rejected) == rejections:  # or else ask again, for a reason that is not the gateway's ruse
                    raise Defect(unresolvable(view, str(failure), [*roots, *constraints])) from None
                continue
            located = {requirement.name: self._direct(requirement) for requirement in roots if requirement.archive}
            pins = [replace(located.get(pin.name) or replace(pin, place=None), via=pin.via) for pin in pins]
            verdict = self._examine(search, pins)
            if not (errors := self._errors(verdict)):
                return verdict, engine
            self._learn(search, verdict, errors, roots)
        raise Unavailable(f"no pins that verify were found in {_MAX_ROUNDS} rounds")

    def _learn(self, search: _Search, verdict: Verification, errors: list[Finding], roots: list[Requirement]) -> None:
        """Make the next round differ: hide the versions that failed, and spell out the needs that were missed."""
        view = search.view
        closure, pins = verdict.closures[view.target], {pin.name: pin for pin in verdict.evidence_by_pin[view.target]}
        places = {requirement.name: requirement.place for requirement in roots}
        errors = [_placed(finding, places) for finding in errors]
        unfit = [(pins[f.package], f) for f in errors if f.code in _UNFIT and f.package in pins]
        edges = [*closure.missing, *(edge for edge, _ in closure.conflicts)]
        missed = [edge.requirement for edge in edges if edge.parent and edge.requirement not in search.overlooked]
        if any(pin.archive for pin, _ in unfit) or not (unfit or missed):
            raise Defect(*errors)
        for pin, finding in unfit:
            assert pin.version
            view.rejected[pin.name, pin.version] = finding.message
            search.refused.append(finding)
        search.overlooked += [] if unfit else missed

    def _withdraw(self, search: _Search, reasons: dict[str, str]) -> list[tuple[Pin, Finding]]:
        """Stop preferring pins that can no longer be had. Returns a warning for those that were yanked or deleted."""
        view, warnings, kept = search.view, [], self.kept(search.view.target)
        pins = [pin for pin in search.preferred.values() if pin.version]
        hidden = parallel(lambda pin: view.why_hidden(pin.name, pin.version or Version("0")), pins)
        for pin, why in zip(pins, hidden, strict=True):
            assert pin.version
            if not why:
                continue
            rule = Rule.YANKED if why.startswith("yanked") else None
            if not self.index.project(pin.name).files(pin.version):
                rule, why = Rule.NOT_FOUND, "no longer on the index"
            if rule and pin is kept.get(pin.name):
                hint = "review the new pin, and commit the lock"
                warning = rule.at(pin, f"{pin} was replaced: {why}", hint, severity="warning").on(view.target)
                if rule is Rule.YANKED and self.lock_options.is_ignored(warning):
                    continue
                warnings.append((pin, warning))
            reasons[pin.name] = f"{pin}: {why}"
            del search.preferred[pin.name]
        return warnings

    def _examine(self, search: _Search, pins: Iterable[Pin]) -> Verification:
        view = search.view
        hashed = parallel(lambda pin: self._hashed(pin, view), pins, self.index.client.connections)
        verdict = examine(self.index, Lock("", tuple(hashed), self.options), search.inputs, view.target)
        for reason in verdict.outages.values():
            raise Unavailable(reason)
        return verdict

    def _errors(self, verdict: Verification) -> list[Finding]:
        """Other versions cannot cure a hash that went astray: the finished lock's own verification reports it."""
        incurable = (Rule.HASH_UNKNOWN.code, Rule.HASH_MISMATCH.code)
        errors = [f for f in verdict.findings if f.severity == "error" and not self.lock_options.is_ignored(f)]
        return [finding for finding in errors if finding.code not in incurable]

    def _is_doubtful(self, verdict: Verification, view: IndexView) -> bool:
        """Whether pins that verify need an engine all the same."""
        closure, evidence_by_pin = verdict.closures[view.target], verdict.evidence_by_pin[view.target]
        if view.cutoff and any(
            p.version and not p.archive and not view.best(p.name, p.version) for p in evidence_by_pin
        ):
            return True
        # What only a build can tell is known from our own comments, and only for the targets that they were made for.
        is_recorded = self.old and self.old.header.is_ours and view.target.platform in self.old.header.platforms
        kept = self.kept(view.target) if is_recorded else {}
        vouched = {pin.name for pin in evidence_by_pin if pin.name in kept and _is_same(kept[pin.name], pin)}
        return any(name not in vouched or closure.reached[name] != {""} for name in closure.unread)

    def _direct(self, requirement: Requirement) -> Pin:
        assert requirement.archive
        file = self.index.direct_file(requirement.name, requirement.archive.url, requirement.archive.written)
        try:
            self.index.store.path(file)
        except Gone:
            raise Defect(
                Rule.NOT_FOUND.at(requirement, f"{requirement.name} is not at {requirement.archive.written}")
            ) from None
        stated = re.search(r"[#&]sha256=(\w+)", requirement.archive.url)
        hashes = frozenset([f"sha256:{stated[1].lower()}"] if stated else [])
        return Pin(requirement.name, file.version, hashes, origin=requirement.origin, place=requirement.place)

    def _hashed(self, pin: Pin, view: IndexView) -> Pin:
        """A kept pin keeps its hashes. It gains the release's others when asked to, or when none of its own will do."""
        earlier = [old for old in (self.old.pins if self.old else ()) if _is_same(old, pin)]
        locked = frozenset().union(*(old.hashes for old in earlier if not self.lock_options.names(pin.name)))
        locked = pin.hashes if pin.archive and pin.hashes else locked
        known = earlier[0] if earlier else pin
        pin = Pin(pin.name, pin.version, locked, origin=pin.origin, via=pin.via or known.via, place=known.place)
        try:
            files = list(self.index.release(pin).files)
            if not pin.archive and pin.version:
                names = {file.filename for file in view.files(pin.name, pin.version)}
                files = [file for file in files if file.filename in names and file.kind != OTHER]
        except (Unavailable, Mismatch):
            return pin  # it matters only if the pin is needed, and then the checks meet the same failure
        own = best_file((file for file in files if file.hashes & locked), view.target, view.policy)
        best = best_file(files, view.target, view.policy)
        is_short = best and best.yanked is None and (not own or own.yanked is not None)
        if locked and (pin.archive or not (self.lock_options.upgrade or self.lock_options.refresh_hashes or is_short)):
            return pin
        return replace(pin, hashes=locked | {f"sha256:{file.sha256}" for file in files})


def _is_same(old: Pin, pin: Pin) -> bool:
    places = [without_login(side.archive.url) if side.archive else None for side in (old, pin)]
    return (old.name, old.version, places[0]) == (pin.name, pin.version, places[1])


def _placed(finding: Finding, places: Mapping[str, Place | None]) -> Finding:
    """An engine's answer is in a temporary file, so point at the input that asks for the package."""
    place = places.get(finding.package or "")
    return replace(finding, file=place.file, line=place.line) if place else finding
