"""Letting folders and git requirements stand for their dependencies, and pinning commits in the VCS lock."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

from wheelproof.formats.locks.vcs import (
    asked_of,
    commit_of,
    git_origin,
    git_pin,
    is_vcs_lock,
    vcs_lock_path,
    vcs_pins,
    write_vcs_lock,
)
from wheelproof.formats.requirements import with_tree_origin
from wheelproof.locks.closure import Closure, Edge, chosen_in, walk
from wheelproof.locks.merge import marker_for_targets
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.locks import LocalPackage, Lock, Option, TargetInputs
from wheelproof.model.origins import FolderOrigin, GitOrigin, GitRequest, IndexOrigin, is_hashable, request_of
from wheelproof.model.pins import ANY_VERSION, Pin, Requirement, Via
from wheelproof.model.releases import BinaryPolicy
from wheelproof.model.report import Change
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import some
from wheelproof.project.inputs import LockInputs
from wheelproof.project.planning import read_layers
from wheelproof.project.project import Project
from wheelproof.project.trees import forbidden_repository
from wheelproof.system.files import read_bytes, shown
from wheelproof.system.secrets import redact


@dataclass(frozen=True)
class Tree:
    """A folder, or a repository at a commit."""

    requirement: Requirement  # with the package's name, and the commit as its revision
    package: LocalPackage
    pin: Pin | None  # None for a folder
    is_read: bool = True  # if not, its dependencies are those that the lock's comments name


@dataclass(frozen=True)
class Expansion:
    inputs: TargetInputs
    trees: Mapping[str, Tree]  # those that the inputs bring in, and the offers
    reached: set[str]  # the names that the inputs and the local packages ask for

    @property
    def pins(self) -> list[Pin]:
        return [tree.pin for tree in self.trees.values() if tree.pin]


@dataclass(frozen=True)
class Expander:
    """Adds to a lock's inputs each source tree that they name, and those that the trees name in turn."""

    project: Project
    options: Sequence[Option]
    kept: Sequence[Pin] = ()  # each answers a requirement that asks for what it did
    inherited: Sequence[Pin] = ()  # each answers any requirement of its name
    frozen: Lock | None = None  # set if no commit may be chosen: a requirement with no pin makes this lock stale
    may_build: bool = True
    compares_revisions: bool = True  # another tool's lock does not say what was asked for
    _unread: set[Target] = field(default_factory=set)  # where some tree's dependencies could not be read

    def expand(
        self, given: TargetInputs, target: Target, roots: Iterable[Requirement], offers: Iterable[Requirement] = ()
    ) -> Expansion:
        """Require the `roots`. An offer is used only if something asks for its name. Raises Defect or Unavailable."""
        trees: dict[str, Tree] = {}
        for offer in offers:
            self._add(offer, target, given, trees)
        offered = set(trees)
        requirements = list(given.requirements)
        for root in roots:
            if name := self._add(root, target, given, trees):
                requirements.append(replace(root, name=name))
        inputs, edges = self._follow(replace(given, requirements=tuple(requirements)), target, trees)
        reached = {edge.requirement.name for edge in edges}
        trees = {name: tree for name, tree in trees.items() if name in reached or name in offered}
        for edge in edges:
            if tree := trees.get(edge.requirement.name):
                self._require_agreement(with_tree_origin(edge.requirement, self.project.reader.base), tree)
        for tree in trees.values():
            self._require_usable(tree, target)
        sourced = [self._from_source(edge.requirement, target, inputs) for edge in edges]
        archives = [new for new, edge in zip(sourced, edges, strict=True) if new.archive and new != edge.requirement]
        archives = [replace(new, marker=None) for new in archives if new.name not in inputs.local_packages]
        inputs = replace(inputs, requirements=(*inputs.requirements, *archives))
        if target in self._unread:
            inputs = replace(inputs, is_partial=True)
        return Expansion(inputs, trees, reached)

    def _follow(self, given: TargetInputs, target: Target, trees: dict[str, Tree]) -> tuple[TargetInputs, list[Edge]]:
        """Add trees until none is missing. Returns the inputs with them as local packages, and all that is asked."""
        while True:
            packages = {name: tree.package for name, tree in trees.items()}
            inputs = replace(given, local_packages={**packages, **given.local_packages})
            edges = _edges(inputs, target)
            if not self._add_next(edges, target, inputs, trees):
                return inputs, edges

    def _add_next(self, edges: list[Edge], target: Target, inputs: TargetInputs, trees: dict[str, Tree]) -> bool:
        """Add one tree that a package asks for. Returns whether there was one."""
        for edge in edges:
            requirement = with_tree_origin(edge.requirement, self.project.reader.base)
            if requirement.name in inputs.local_packages:
                continue
            requirement = self._from_source(requirement, target, inputs)
            if is_hashable(requirement.origin) and not self._inherited_pin(requirement, target):
                continue
            _refuse_folder_of_repository(requirement, trees)
            name = self._add(replace(requirement, marker=None), target, inputs, trees)
            if name in trees:
                return True
        return False

    def _from_source(self, requirement: Requirement, target: Target, inputs: TargetInputs) -> Requirement:
        """Take a package from the workspace or from its stated source, so that no namesake stands in for it."""
        if not isinstance(requirement.origin, IndexOrigin):
            return requirement
        workspace = self.project.workspace
        if workspace and (member := workspace.member(requirement.name)):
            return replace(requirement, origin=FolderOrigin(str(member.folder), shown(member.folder)))
        sources = self.project.sources()
        if sources.of(requirement.name):
            for source in sources.of(requirement.name, target, chosen_in(inputs, target)):
                if source.origin and not isinstance(source.origin, Option):
                    return replace(requirement, origin=source.origin, specifier=ANY_VERSION)
        return requirement

    def _add(self, requirement: Requirement, target: Target, given: TargetInputs, trees: dict[str, Tree]) -> str | None:
        """Read a tree, unless a wheel of its name is at hand. Returns its name, if that is known and it applies."""
        if not target.ever_matches(requirement.marker) or requirement.name in given.overrides.excluded:
            return None
        if requirement.name in given.local_packages:
            return requirement.name
        tree = self._read(requirement, target)
        if not tree:
            return None
        name = tree.package.name
        if name not in given.local_packages:
            trees.setdefault(name, tree)
        return name

    def _read(self, requirement: Requirement, target: Target) -> Tree | None:
        reader = self.project.reader.trees
        assert reader
        pin = self._pin(requirement, target)
        if pin:
            requirement = replace(requirement, name=pin.name, origin=pin.origin, place=pin.place or requirement.place)
        package = reader.package(requirement, self.options, may_build=self.may_build)
        if not package:
            self._unread.add(target)
            return self._from_comments(requirement, pin, target)
        if requirement.name not in ("", package.name):
            message = f"{requirement.name} is asked for, but the project there is {package.name}"
            raise Defect(Rule.NOT_FOUND.at(requirement, message, "correct the name or the location"))
        if pin:
            pin = replace(pin, name=package.name)
            package = replace(package, place=requirement.place, lines=())
        return Tree(replace(requirement, name=package.name), package, pin)

    def _from_comments(self, requirement: Requirement, pin: Pin | None, target: Target) -> Tree | None:
        name = requirement.name
        if not name or not self.frozen:
            return None
        requires = tuple(child.name for child in self.frozen.active(target) if Via(name) in child.via)
        return Tree(requirement, LocalPackage(name, None, requires, requirement.extras), pin, is_read=False)

    def _pin(self, requirement: Requirement, target: Target) -> Pin | None:
        """Choose the commit for a requirement. None for a folder."""
        origin = requirement.origin
        if isinstance(origin, FolderOrigin):
            return None
        inherited = self._inherited_pin(requirement, target)
        if not isinstance(origin, GitOrigin):
            return inherited
        request = request_of(origin)
        for pin in (*self.inherited, *self.kept):
            if requirement.name not in ("", pin.name):
                continue
            if pin.origin is origin:
                return pin
            if asked_of(pin) == request:
                return replace(git_pin(pin.name, origin, commit_of(pin)), place=pin.place)
        if inherited:
            return inherited
        if self.frozen:
            message = f"{self.frozen.path} pins no commit for {request}"
            raise Defect(Rule.STALE.at(requirement, redact(message)))
        assert self.project.reader.trees
        return git_pin(requirement.name, origin, self.project.reader.trees.commit_for(requirement))

    def _inherited_pin(self, requirement: Requirement, target: Target) -> Pin | None:
        named = (pin for pin in self.inherited if pin.name == requirement.name)
        return next((pin for pin in named if target.ever_matches(pin.marker)), None)

    def _require_agreement(self, requirement: Requirement, tree: Tree) -> None:
        """Raise Defect if a requirement names another source than the one that its package was taken from."""
        if is_hashable(requirement.origin) and not requirement.archive:
            return
        wanted = _source(requirement)
        taken = _source(tree.requirement)  # the same request, by its commit
        if wanted == taken or not self.compares_revisions:
            return
        if tree.pin:
            taken = asked_of(tree.pin)
        if wanted != taken:
            message = redact(f"{requirement.name} is asked for from {wanted}, and also from {taken}")
            raise Defect(Rule.UNRESOLVABLE.at(requirement, message, "make them name one source, and lock again"))

    def _require_usable(self, tree: Tree, target: Target) -> None:
        package = tree.package
        policy = BinaryPolicy.of([*self.options, *self.project.settings.binary_options()])
        if tree.pin and not policy.allows(package.name, wheel=False):
            raise Defect(forbidden_repository(tree.requirement))
        if not target.python.satisfies(package.requires_python):
            message = f"{package.name} requires Python {package.requires_python}"
            raise Defect(Rule.PYTHON_EXCLUDED.at(tree.requirement, message).on(target))


def _source(requirement: Requirement) -> GitRequest | str:
    origin = requirement.origin
    if isinstance(origin, GitOrigin):
        return request_of(origin)
    if isinstance(origin, FolderOrigin):
        return str(Path(origin.path).resolve())
    return str(requirement)


def _edges(inputs: TargetInputs, target: Target) -> list[Edge]:
    """Every request that the inputs and the local packages make, on any patch release of the target."""
    closures = [walk(inputs, {}, target)]
    if target.python.is_series:
        for boundary in sorted(closures[0].patch_boundaries):
            closures.append(walk(inputs, {}, target.at_patch(boundary - 1)))
    closures += [walk(inputs, {}, Target(target.python, later)) for later in sorted(closures[0].later_platforms)]
    edges: list[Edge] = []
    for closure in closures:
        for requests in closure.edges.values():
            edges.extend(edge for edge in requests if not edge.is_constraint)
    return edges


def _refuse_folder_of_repository(requirement: Requirement, trees: Mapping[str, Tree]) -> None:
    asker = trees.get(str(requirement.via))
    if asker and asker.pin and isinstance(requirement.origin, FolderOrigin):
        message = (
            f"{asker.package.name} comes from git, and needs {requirement.name} from a folder, which no commit pins"
        )
        hint = f"name a source for {requirement.name} in the input"
        raise Defect(Rule.UNRESOLVABLE.at(requirement, message, hint))


def as_requirement(pin: Pin, via: Via | None = None) -> Requirement:
    """A requirement for exactly the commit of a git pin."""
    return Requirement(pin.name, marker=pin.marker, origin=git_origin(pin), place=pin.place, via=via)


def expand_inputs(
    expander: Expander,
    sources: LockInputs,
    inputs: Mapping[Target, TargetInputs],
    staged: Mapping[Path, Lock] | None = None,
) -> dict[Target, Expansion]:
    """Expand a lock's inputs on each target, with the commits of the locks that it builds on."""
    pythons = {target.python for target in inputs}
    by_python = {python: _layered(expander.project, sources, python, staged) for python in pythons}
    expansions = {}
    for target, given in inputs.items():
        layered = by_python[target.python]
        with_layers = replace(expander, inherited=layered.pins)
        given_in_full = replace(given, is_partial=sources.lacks_inputs)
        roots = [*sources.trees, *layered.roots]
        expansions[target] = with_layers.expand(given_in_full, target, roots, layered.offers)
    return expansions


@dataclass
class _Layered:
    """The git pins of the locks that a lock builds on."""

    pins: list[Pin] = field(default_factory=list)
    roots: list[Requirement] = field(default_factory=list)  # from a lock that is included with -r
    offers: list[Requirement] = field(default_factory=list)  # from one that only constrains, with -c


def _layered(project: Project, sources: LockInputs, python: Python, staged: Mapping[Path, Lock] | None) -> _Layered:
    layered = _Layered()
    for name, (path, lock) in read_layers(project, sources, python, staged).items():
        only_constrains = sources.layers[name]
        for pin in vcs_pins(lock):
            layered.pins.append(pin)
            if only_constrains:
                layered.offers.append(as_requirement(pin))
            else:
                layered.roots.append(as_requirement(pin, Via.file(path)))
    return layered


_Identity = tuple[str, GitRequest, str]


@dataclass(frozen=True)
class StagedVcsLock:
    """What becomes of a lock's VCS lock when the lock is moved into place."""

    pins: list[Pin]
    texts: dict[Path, bytes | None]  # to be written, or with None removed
    changes: list[Change]


def _identity(pin: Pin) -> _Identity:
    return pin.name, asked_of(pin), commit_of(pin)


def merged_git_pins(expansions: Mapping[Target, Expansion], closures: Mapping[Target, Closure]) -> list[Pin]:
    """One pin for each commit, marked for the targets that need it. `closures` may have early patch releases too."""
    users: dict[_Identity, dict[Target, Pin]] = {}
    for target, closure in closures.items():
        expansion = next(found for named, found in expansions.items() if target.platform.is_release_of(named.platform))
        for pin in expansion.pins:
            if pin.name in closure.reached:
                users.setdefault(_identity(pin), {})[target] = pin
    return [_merged(members, closures) for members in users.values()]


def _merged(members: Mapping[Target, Pin], closures: Mapping[Target, Closure]) -> Pin:
    pin = next(iter(members.values()))
    via: set[Via] = set()
    for target in members:
        via |= closures[target].via(pin.name)
    return replace(pin, marker=marker_for_targets(members, closures), via=tuple(sorted(via)))


def stage_vcs_lock(lock: Path, old: Lock | None, pins: list[Pin]) -> StagedVcsLock:
    """Work out how the VCS lock must change to hold these pins. Raises UsageError if a user's file has its name."""
    path = vcs_lock_path(lock)
    present = None
    if path.exists():
        present = read_bytes(path).replace(b"\r\n", b"\n")
    is_named_by_lock = old and old.header.companion == path.name
    if present and not is_named_by_lock and not is_vcs_lock(present):
        if pins:
            raise UsageError(f"{shown(path)} is in the way of the lock's VCS lock: rename it")
        return StagedVcsLock(pins=[], texts={}, changes=[])
    wanted = None
    if pins:
        wanted = write_vcs_lock(pins, path).encode()
    texts = {}
    if wanted != present:
        texts[path] = wanted
    changes = list(_changes(vcs_pins(old), pins, path))
    return StagedVcsLock(pins, texts, changes)


def _changes(old: Sequence[Pin], new: Sequence[Pin], path: Path) -> Iterator[Change]:
    """The commits that came, went or moved."""
    removed = _absent_from(new, old)
    added = _absent_from(old, new)
    for name in sorted(removed.keys() | added.keys()):
        for was, now in zip_longest(removed.get(name, ()), added.get(name, ())):
            reason = redact(_reason(was, now))
            yield Change(name, _commit(was), _commit(now), reason, files=(shown(path),))


def _absent_from(others: Sequence[Pin], pins: Sequence[Pin]) -> dict[str, list[Pin]]:
    """The `pins` that `others` lack, or have under another marker, by package."""
    present = {(_identity(pin), pin.marker) for pin in others}
    absent: dict[str, list[Pin]] = {}
    for pin in pins:
        if (_identity(pin), pin.marker) not in present:
            absent.setdefault(pin.name, []).append(pin)
    return absent


def _commit(pin: Pin | None) -> str | None:
    if not pin:
        return None
    return commit_of(pin)


def _reason(was: Pin | None, now: Pin | None) -> str:
    if not now:
        return "nothing asks for it from git any more"
    if not was:
        return f"needed by {some(via.name for via in now.via if not via.is_constraint)}"
    if asked_of(was) != asked_of(now):
        return f"now asked for from {asked_of(now)}"
    if commit_of(was) != commit_of(now):
        return f"{now.specifier or 'the default branch'} has moved"
    if now.marker:
        return f"now applies where {now.marker}"
    return "now applies everywhere"


def stale_commits(lock: Lock, expansions: Mapping[Target, Expansion]) -> Iterator[Finding]:
    """Where the VCS lock does not pin what the inputs bring in."""
    pins = vcs_pins(lock)
    for target, expansion in expansions.items():
        active = {_identity(pin): pin for pin in pins if target.ever_matches(pin.marker)}
        used = {*expansion.reached, *(pin.name for pin in active.values())}
        wanted = [pin for pin in expansion.pins if pin.name in used]
        for pin in wanted:
            if _identity(pin) not in active:
                message = f"{pin.name} is needed at {commit_of(pin)}, which the VCS lock of {lock.path} does not pin"
                yield Rule.STALE.at(Place(lock.path), message, package=pin.name).on(target)
        if expansion.inputs.is_partial:
            continue
        wanted_names = {pin.name for pin in wanted}
        for pin in active.values():
            if pin.name not in wanted_names:
                yield Rule.UNUSED_PIN.at(pin, f"{pin.name} is pinned, but nothing asks for it from git").on(target)
