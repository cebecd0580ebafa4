"""Resolving with no engine, where nothing has to be given up.

A resolver tries each package's first choice before any other. If all the first choices fit together, they are its
answer, and the cached metadata shows that far sooner than an engine can start.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from wheelproof.index.store import Mismatch
from wheelproof.locks.closure import Closure, Evidence, EvidenceByPin, direct_requirements, walk
from wheelproof.model.errors import Unavailable
from wheelproof.model.locks import TargetInputs
from wheelproof.model.pins import Pin, Requirement, Via
from wheelproof.model.releases import IndexFile
from wheelproof.resolver.view import IndexView
from wheelproof.system.threads import parallel


def first_choices(
    view: IndexView, inputs: TargetInputs, *, lowest: bool = False, built: Collection[Pin] = ()
) -> EvidenceByPin | None:
    """The newest version of each package, or None if it takes an engine to choose.

    With `lowest`, direct requirements get their oldest wheel. `built` has an engine's pins for another target, which
    are the second try, and tell what an sdist needs without building it again.
    """
    oldest: set[str] = set()
    if lowest:
        oldest = {requirement.name for requirement in direct_requirements(inputs, view.target)}
    chooser = _Chooser(view, oldest, known={})
    try:
        chosen = _follow(chooser, inputs, built)
        if chosen is None and built:
            known = {pin.name: pin.version for pin in built}
            return _follow(replace(chooser, known=known), inputs, built)
        return chosen
    except (Unavailable, Mismatch):
        return None  # the engine meets it again, unless it can do without that package


def _follow(chooser: "_Chooser", inputs: TargetInputs, built: Collection[Pin]) -> EvidenceByPin | None:
    view = chooser.view
    constraints = [constraint for constraint in inputs.constraints if view.target.matches(constraint.marker)]
    chosen: dict[Pin, Evidence] = {}
    while True:
        closure = walk(inputs, chosen, view.target)
        if closure.conflicts or not _is_read_or_built(closure, chosen, built):
            return None
        wanted = _wanted(closure, constraints)
        if not wanted:
            return chosen
        for evidence in parallel(chooser.choose, wanted, view.index.client.connections):
            if evidence is None:
                return None
            chosen[evidence.pin] = evidence
            if evidence.metadata and evidence.metadata.is_dynamic:
                children = [Requirement(pin.name) for pin in built if Via(evidence.pin.name) in pin.via]
                inputs = replace(inputs, requirements=(*inputs.requirements, *children))


def _is_read_or_built(closure: Closure, chosen: EvidenceByPin, built: Collection[Pin]) -> bool:
    """Whether each pin's dependencies are known: from its metadata, or from an engine's build of the same release."""
    releases = {(pin.name, pin.version) for pin in built}
    for pin in chosen:
        if pin.name not in closure.unread:
            continue
        has_extras = closure.reached[pin.name] != {""}
        if has_extras or (pin.name, pin.version) not in releases:
            return False
    return True


def _wanted(closure: Closure, constraints: Sequence[Requirement]) -> list[list[Requirement]]:
    """For each package that has yet to be chosen, all that is asked of it."""
    by_name: dict[str, list[Requirement]] = {}
    for edge in closure.missing:
        by_name.setdefault(edge.requirement.name, []).append(edge.requirement)
    for constraint in constraints:
        if constraint.name in by_name:
            by_name[constraint.name].append(constraint)
    return list(by_name.values())


@dataclass(frozen=True)
class _Chooser:
    view: IndexView
    oldest: Collection[str]  # the packages whose first choice is their oldest release
    known: Mapping[str, Version | None]  # versions that fit together on another target, and so come first

    def choose(self, requirements: Sequence[Requirement]) -> Evidence | None:
        """The first choice for one package, or None if it is not a plain one."""
        if any(requirement.archive or requirement.specifier.prereleases for requirement in requirements):
            return None
        file = self._first_file(requirements)
        if file is None:
            return None
        pin = Pin(requirements[0].name, file.version)
        metadata = self.view.index.metadata(self._described_by(file), pin)
        if metadata.fault or not self.view.target.python.satisfies(metadata.requires_python):
            return None
        return Evidence(pin, file=file, metadata=metadata)

    def _first_file(self, requirements: Sequence[Requirement]) -> IndexFile | None:
        name = requirements[0].name
        if self.view.elsewhere(name) or self.view.index.project(name).objection:
            return None
        versions = list(self.view.index.project(name).versions)
        if name in self.oldest:
            versions.reverse()
        if known := self.known.get(name):
            versions.insert(0, known)
        for version in versions:
            if version.is_prerelease or not all(requirement.allows(version) for requirement in requirements):
                continue
            file = self.view.best(name, version)
            if file and file.yanked is None and (file.is_wheel or name not in self.oldest):
                return file
        return None

    def _described_by(self, file: IndexFile) -> IndexFile:
        """The file to read dependencies from. Any wheel of the release spares the download and build of its sdist."""
        if file.is_wheel or file.version is None:
            return file
        return next((other for other in self.view.files(file.name, file.version) if other.is_wheel), file)
