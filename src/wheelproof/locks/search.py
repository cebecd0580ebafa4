"""Asking a resolver for pins, round after round, until its answer verifies, and saying why there is none."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from wheelproof.index.pool import Index
from wheelproof.index.store import Gone
from wheelproof.locks.closure import Closure, EvidenceByPin, walk
from wheelproof.locks.verify import examine
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect, Finding, Fix
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.releases import OTHER, IndexFile, best_file, forbidden_sdist, locked_files
from wheelproof.model.targets import Target
from wheelproof.model.text import some, without_login
from wheelproof.project.main_lock import TOOL_BY_LOCK
from wheelproof.resolver.protocol import BuildFailed, ResolveRequest, ResolverFailed
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.resolver.view import IndexView
from wheelproof.system.threads import parallel


@dataclass(frozen=True)
class HashChooser:
    view: IndexView
    old_pins: tuple[Pin, ...]
    renewed: frozenset[str]  # the packages whose old hashes are dropped
    refresh: bool  # whether every pin gains the hashes of files that were added to its release

    def with_hashes(self, pin: Pin) -> Pin:
        """Give the pin its hashes.

        A kept pin keeps its own. It gains the release's others when asked to, or when none of its own will do.
        """
        pin = self._with_locked_hashes(pin)
        try:
            pin = self._without_unwanted_hashes(pin)
            if not self._lacks_hashes(pin):
                return pin
            files = self._files(pin)
        except (Unavailable, Mismatch):
            return pin  # it matters only if the pin is needed, and then the checks meet the same failure
        if pin.hashes and not self.refresh and not self._serves_target(files):
            return pin
        return replace(pin, hashes=pin.hashes | {f"sha256:{file.sha256}" for file in files})

    def _with_locked_hashes(self, pin: Pin) -> Pin:
        earlier = [old for old in self.old_pins if is_same_release(old, pin)]
        hashes: frozenset[str] = frozenset()
        if pin.archive and pin.hashes:
            hashes = pin.hashes
        elif pin.name not in self.renewed:
            for old in earlier:
                hashes |= old.hashes
        known = next(iter(earlier), pin)
        return Pin(
            name=pin.name,
            version=pin.version,
            hashes=hashes,
            origin=pin.origin,
            via=pin.via or known.via,
            place=known.place,
        )

    def _without_unwanted_hashes(self, pin: Pin) -> Pin:
        """Drop those of files from another source or after the cut-off, which an installer would be free to take."""
        release = self.view.index.release(pin)
        late = [file.hashes for file in release.files if self.view.policy.is_too_new(file)]
        if len(late) == len(release.files):
            return pin  # nothing would be left, and the checks say why
        return replace(pin, hashes=pin.hashes.difference(release.stray_hashes, *late))

    def _files(self, pin: Pin) -> list[IndexFile]:
        """The release's wheels and sdists, as they were at the cut-off, on the index that the package comes from."""
        files = list(self.view.index.release(pin).files)
        if pin.archive or not pin.version:
            return files
        if self.view.index.project(pin.name).objection:
            return []
        visible = [self.view.index.store.remembered(file) for file in self.view.files(pin.name, pin.version)]
        known = {(file.filename, mark) for file in visible for mark in (file.source, file.sha256)}
        wanted = [file for file in files if known & {(file.filename, file.source), (file.filename, file.sha256)}]
        return [file for file in wanted if file.kind != OTHER]

    def _lacks_hashes(self, pin: Pin) -> bool:
        if not pin.hashes:
            return True
        if pin.archive:
            return False
        locked = locked_files(self.view.index.release(pin).files, pin)
        return self.refresh or bool(locked and not self._serves_target(locked))

    def _serves_target(self, files: list[IndexFile]) -> bool:
        best = best_file(files, self.view.target, self.view.policy.binary)
        return best is not None and best.yanked is None


def is_same_release(old: Pin, new: Pin) -> bool:
    """Whether two pins name one version from one place, whatever their hashes, markers and logins."""
    if old.name != new.name or old.version != new.version:
        return False
    return _archive_url(old) == _archive_url(new)


def _archive_url(pin: Pin) -> str | None:
    if pin.archive is None:
        return None
    return without_login(pin.archive.url)


# Other versions cannot cure a hash that went astray: the finished lock's own verification reports it.
_INCURABLE = (Rule.HASH_UNKNOWN.code, Rule.HASH_MISMATCH.code)
_STATED_SHA256 = re.compile(r"[#&]sha256=(\w+)")


@dataclass(frozen=True)
class Proposal:
    """Pins with their hashes, and what is wrong with them."""

    evidence_by_pin: EvidenceByPin
    closure: Closure
    errors: list[Finding]  # only those that other versions might cure

    @property
    def pins(self) -> dict[str, Pin]:
        return {pin.name: pin for pin in self.evidence_by_pin}


@dataclass(frozen=True)
class Examiner:
    index: Index
    target: Target
    inputs: TargetInputs
    options: tuple[Option, ...]
    hashes: HashChooser
    is_ignored: Callable[[Finding], bool]
    path: str = ""  # of the old lock

    def examine(self, pins: Iterable[Pin]) -> Proposal:
        """Hash the pins and verify them. Raises Unavailable if the index could not answer for one."""
        pins = list(pins)
        hashed = parallel(self.hashes.with_hashes, pins, self.index.threads_for(pins))
        lock = Lock(self.path, tuple(hashed), self.options)
        verification = examine(self.index, lock, self.inputs, self.target)
        if outage := verification.outages.get(self.target):
            raise Unavailable(outage)
        return Proposal(
            evidence_by_pin=verification.evidence_by_pin[self.target],
            closure=verification.closures[self.target],
            errors=list(filter(self._is_curable_error, verification.findings)),
        )

    def _is_curable_error(self, finding: Finding) -> bool:
        if finding.severity != "error" or self.is_ignored(finding):
            return False
        return finding.code not in _INCURABLE


def archive_pins(index: Index, requirements: Iterable[Requirement]) -> dict[str, Pin]:
    """Pin each requirement that names a file. Raises Defect if a file is not there, or is ruled out."""
    pins = {}
    for requirement in requirements:
        if requirement.archive:
            pins[requirement.name] = _archive_pin(index, requirement)
    return pins


def _archive_pin(index: Index, requirement: Requirement) -> Pin:
    archive = requirement.archive
    assert archive
    file = index.direct_file(requirement.name, archive.url, archive.written)
    if index.policy.forbids_direct(file):
        raise Defect(forbidden_sdist(requirement))
    try:
        index.store.path(file)
    except Gone:
        message = f"{requirement.name} is not at {archive.written}"
        raise Defect(Rule.NOT_FOUND.at(requirement, message)) from None
    hashes = set()
    if stated := _STATED_SHA256.search(archive.url):
        hashes.add(f"sha256:{stated[1].lower()}")
    return Pin(
        name=requirement.name,
        version=file.version,
        hashes=frozenset(hashes),
        origin=requirement.origin,
        place=requirement.place,
    )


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

    resolvers: Resolvers
    examiner: Examiner
    view: IndexView
    roots: list[Requirement]
    preferred: Mapping[str, Pin]
    pre: bool
    lowest: bool
    overlooked: list[Requirement] = field(default_factory=list)  # requirements that the resolver did not see
    refused: list[Finding] = field(default_factory=list)  # why versions that it chose were rejected

    def run(self) -> tuple[Proposal, str]:
        """Find pins that verify, and name the resolver that chose them. Raises Defect if there are none."""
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
                pins, resolver = self.resolvers.resolve(self.view, self._request(constraints))
            except ResolverFailed as failure:
                self._retry_or_raise(failure, constraints, rejections)
                continue
            proposal = self.examiner.examine(self._with_our_origins(pins))
            if not proposal.errors:
                return proposal, resolver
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

    def _retry_or_raise(self, failure: ResolverFailed, constraints: list[Requirement], rejections: int) -> None:
        """Return if another round could go better. `rejections` counts the versions rejected before this one."""
        if self.view.wheels_first:
            self.view = replace(self.view, wheels_first=frozenset())
            return
        if isinstance(failure, BuildFailed):
            raise Defect(*self._at_inputs([failure.finding(None)])) from None
        if self.refused:
            raise Defect(self.refused[0]) from None
        if len(self.view.rejected) != rejections:
            return  # the index proxy turned the resolver away from a version, so ask again to hear the real reason
        requirements = [*self.roots, *constraints]
        raise Defect(unresolvable(self.view, str(failure), requirements)) from None

    def _with_our_origins(self, pins: list[Pin]) -> list[Pin]:
        """Drop the places and paths in a resolver's answer, which are those of temporary files."""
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
        """What the chosen packages require and did not get, unless the resolver has been told of it already."""
        conflicting = [edge for edge, _ in closure.conflicts]
        missed = []
        for edge in (*closure.missing, *conflicting):
            if edge.parent and edge.requirement not in self.overlooked:
                missed.append(edge.requirement)
        return missed

    def _at_inputs(self, findings: list[Finding]) -> list[Finding]:
        """Point each finding at the input that asks for its package, since a resolver's answer is a temporary file."""
        places = {root.name: root.place for root in self.roots}
        placed = []
        for finding in findings:
            if place := places.get(finding.package or ""):
                placed.append(replace(finding, file=place.file, line=place.line))
            else:
                placed.append(finding)
        return placed


_NAME = r"(?<![\w.-])[a-z0-9][a-z0-9-]*"
_EXTRAS = r"\[[^\]]*\]"
_CLAUSE = r",?[<>=!~]=?[\w.*+!]*[\w*]"
_MENTION = re.compile(rf"({_NAME})(?:{_EXTRAS})?((?:{_CLAUSE})*)")  # such as `oak[fast]>=1,<2`
_MOST_LINES = 6
_MOST_UNSEEN = 3


def impossible_requirements(
    view: IndexView, roots: Sequence[Requirement], constraints: Sequence[Requirement], wheels: Closure
) -> list[Finding]:
    """Find what is hopeless without a resolver: a requirement that no release meets, or wheels that clash."""
    archives = {root.name for root in roots if root.archive}
    by_name: dict[str, list[Requirement]] = {root.name: [] for root in roots if root.name not in archives}
    for requirement in (*roots, *constraints):
        if requirement.name in by_name:
            by_name[requirement.name].append(requirement)
    answers = parallel(partial(_impossible, view), by_name.values(), view.index.client.connections)
    findings = [finding for finding in answers if finding]
    for edge, version in wheels.conflicts:
        requirement = edge.requirement
        message = f"{_asking(requirement)}, but the wheel at hand is {requirement.name} {version}"
        findings.append(Rule.UNRESOLVABLE.at(requirement, message))
    return findings


def _impossible(view: IndexView, requirements: list[Requirement]) -> Finding | None:
    """Report that no release meets all of these requirements, which are for one package."""
    first = requirements[0]
    specifier = SpecifierSet()
    for requirement in requirements:
        specifier &= requirement.specifier
    combined = replace(first, specifier=specifier)
    if reason := view.elsewhere(first.name):
        return Rule.UNRESOLVABLE.at(first, reason, "correct that source")
    project = view.index.project(first.name)
    if project.objection:
        file, line = first.place or (None, None)
        return replace(project.objection, file=file, line=line)
    for version in project.versions:
        if combined.allows(version) and view.best(first.name, version):
            return None
    lines = [f"no release of {first.name} will do:"]
    lines.extend(map(_asking, requirements[:_MOST_LINES]))
    if len(requirements) > 1 and specifier.is_unsatisfiable():
        lines.append("these exclude each other")
    else:
        lines.extend(view.explain(combined))
    return Rule.UNRESOLVABLE.at(first, "\n".join(lines), _relock_theirs(requirements))


def unresolvable(view: IndexView, explanation: str, requirements: Sequence[Requirement]) -> Finding:
    """Report a resolver's failure: its own reasoning, then what it could not see, then the lines that started it."""
    mentioned = _mentioned_in(explanation)
    mentioning = [requirement for requirement in requirements if requirement.name in mentioned]
    blamed = mentioning[:_MOST_LINES]
    unseen: list[str] = []
    for name, mention in mentioned.items():
        if name in view.asked:
            unseen.extend(view.explain(mention))
    names = dict.fromkeys(requirement.name for requirement in blamed)
    subject = some(names) or "the inputs"
    lines = [
        f"no set of versions satisfies {subject}:",
        explanation,
        *unseen[:_MOST_UNSEEN],
        *map(_asking, blamed),
    ]
    first = next(iter(blamed), None)
    return Rule.UNRESOLVABLE.at(first, "\n".join(lines), _relock_theirs(mentioning))


def _relock_theirs(blamed: Iterable[Requirement]) -> Fix | None:
    """A constraint from another tool's lock is not the user's to loosen."""
    files = (PurePath(each.place.file).name for each in blamed if each.place and each.via and each.via.is_constraint)
    name = next((name for name in files if name in TOOL_BY_LOCK), None)
    return (
        Fix(f"{name} is behind: run {{}}, then lock again", tuple(TOOL_BY_LOCK[name].relock.split())) if name else None
    )


def _mentioned_in(explanation: str) -> dict[str, Requirement]:
    """Every word that could be a package's name, with the last bounds that the resolver gave for it."""
    mentioned: dict[str, Requirement] = {}
    for name, clauses in _MENTION.findall(explanation):
        if not clauses:
            mentioned.setdefault(name, Requirement(name))
            continue
        with contextlib.suppress(InvalidSpecifier):
            mentioned[name] = Requirement(name, SpecifierSet(clauses))
    return mentioned


def _asking(requirement: Requirement) -> str:
    asker = requirement.place or requirement.via or "the command line"
    if requirement.via and requirement.via.is_constraint:
        return f"{asker} allows only {requirement}"
    return f"{asker} asks for {requirement}"
