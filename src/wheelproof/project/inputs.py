"""Reading what a lock is made from, and what it must then satisfy on one target."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.formats.lines import Location, RequirementLine, unhashable_problems
from wheelproof.formats.locks import format_of, read_lock, requirements
from wheelproof.formats.pyproject import group_requirements, read_project
from wheelproof.formats.requirements import Reader, with_tree_origin
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Header, LocalPackage, Lock, Option, TargetInputs
from wheelproof.model.origins import GitOrigin, IndexOrigin, is_git, is_hashable, why_refused
from wheelproof.model.pins import Pin, Requirement, Via
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.project.layout import WHEEL, Layout, LockSpec
from wheelproof.system.files import read_bytes, relative, shown, url_path
from wheelproof.system.secrets import redact

_MAX_PROBLEMS_SHOWN = 10
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/]*@|\?.*")


@dataclass
class LockInputs:
    """What one lock is made from, before any target is applied."""

    header: Header = field(default_factory=Header)
    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    wheels: list[LocalPackage] = field(default_factory=list)
    layers: dict[str, bool] = field(default_factory=dict)  # other locks by name, and whether they only constrain
    warnings: list[Finding] = field(default_factory=list)
    entries: list[RequirementLine] = field(default_factory=list)  # of the input files, even those that no lock can hold
    files: set[Path] = field(default_factory=set)  # all that were named or included, other locks too
    is_partial: bool = False

    @property
    def trees(self) -> list[Requirement]:
        """The requirements for folders and git repositories. Those that state no name have an empty one."""
        return [requirement for requirement in self.requirements if not is_hashable(requirement.origin)]

    @property
    def lacks_inputs(self) -> bool:
        """Whether some of what the lock is made from stays unknown, even once its trees are read."""
        return self.is_partial or any(map(_is_unlockable, self.entries))

    def require_hashable(self) -> None:
        """Raises UsageError if an input asks for something that neither a lock nor its VCS lock can hold."""
        _refuse(unhashable_problems(filter(_is_unlockable, self.entries)))


def _is_unlockable(entry: RequirementLine) -> bool:
    """Whether the entry is a source tree that only constrains, or is under another version control system than git."""
    origin = entry.requirement.origin
    if is_hashable(origin):
        return False
    return entry.is_constraint or (isinstance(origin, GitOrigin) and not is_git(origin))


def _refuse_unsafe(requirements: Iterable[Requirement]) -> None:
    problems = []
    for requirement in requirements:
        origin = requirement.origin
        if isinstance(origin, GitOrigin) and (reason := why_refused(origin)):
            problems.append(Rule.LOCK_INVALID.at(requirement, redact(f"{origin.written} is refused: {reason}")))
    _refuse(problems)


def read_inputs(
    spec: LockSpec,
    layout: Layout,
    reader: Reader,
    siblings: list[LockSpec],
    wheels: Sequence[LocalPackage] = (),
    read_package: Callable[[Path], LocalPackage | None] = read_project,
) -> LockInputs:
    """Read all that the spec names. Raises UsageError for an input that cannot be read or parsed."""
    inputs = LockInputs(wheels=list(wheels), layers=dict.fromkeys(spec.constrained_by, True))
    projects = [path for path in spec.inputs if path.suffix == ".toml"]
    for path in projects:
        inputs.wheels.append(_known_project(path, read_package(path)))
    pyproject = next(iter(projects), layout.root / "pyproject.toml")
    inputs.files.update(spec.inputs, spec.constraints, [pyproject])
    inputs.files.update(wheel.path for wheel in wheels if wheel.path)
    for group in spec.groups:
        via = Via.of_group(relative(pyproject, layout.root), group)
        for requirement in group_requirements(pyproject, group, via):
            inputs.requirements.append(with_tree_origin(requirement, pyproject.parent))
    files = _InputFiles(inputs, layout, reader, siblings)
    for path in spec.inputs:
        if path not in projects:
            files.add(path, constrains=False)
    for path in spec.constraints:
        files.add(path, constrains=True)
    _refuse_unsafe(inputs.requirements)
    inputs.layers.pop(spec.name, None)
    if spec.groups and not projects:
        _add_project_if_required(inputs, read_package(pyproject))
    inputs.header = _header(spec, layout.root, wheels)
    return inputs


def _known_project(path: Path, project: LocalPackage | None) -> LocalPackage:
    if project:
        return project
    reason = "does not exist"
    if path.exists():
        reason = "states no static [project] dependencies"
    raise UsageError(f"{shown(path)} {reason}: build a wheel, and lock it with --wheel")


def _add_project_if_required(inputs: LockInputs, project: LocalPackage | None) -> None:
    """Let a dependency group ask for the project that it belongs to."""
    if project and any(requirement.name == project.name for requirement in inputs.requirements):
        inputs.wheels.append(project)


def _header(spec: LockSpec, root: Path, wheels: Sequence[LocalPackage]) -> Header:
    wheel_names = set()
    if spec.name == WHEEL:
        wheel_names = {wheel.name for wheel in wheels}
    extras = {canonicalize_name(extra) for extra in spec.extras or ()}
    return Header(
        sources=tuple(relative(path, root) for path in spec.inputs),
        constraints=tuple(relative(path, root) for path in spec.constraints),
        wheels=tuple(sorted(wheel_names)),
        extras=tuple(sorted(extras)),
        groups=tuple(sorted(spec.groups)),
        is_ours=True,
    )


class _InputFiles:
    """Adds requirements files to a lock's inputs. A file that is another lock becomes a layer, and is not read."""

    def __init__(self, inputs: LockInputs, layout: Layout, reader: Reader, siblings: list[LockSpec]) -> None:
        self.inputs = inputs
        self.layout = layout
        self.siblings = siblings
        self.reader = replace(reader, lenient=True, defer=self._note_include)

    def _note_include(self, path: Path) -> bool:
        """Record an included file. Returns whether to leave it unread."""
        self.inputs.files.add(path)
        return self._is_lock(path) or is_foreign_lock(path)

    def _is_lock(self, path: Path) -> bool:
        return self.layout.owner(path, self.siblings) is not None

    def add(self, path: Path, *, constrains: bool) -> None:
        if constrains and self._is_lock(path):
            self._add_layer(path, only_constrains=True)
            return
        if is_foreign_lock(path):
            self._add_foreign_lock(path, constrains=constrains)
            return
        if path.suffix in (".py", ".cfg"):
            raise UsageError(f"{shown(path)} would have to be run: build a wheel, and lock it with --wheel")
        parsed = self.reader.read(path, constraint=constrains)
        _refuse([problem for problem in parsed.problems if problem.code != Rule.CREDENTIALS.code])
        for problem in parsed.problems:
            self.inputs.warnings.append(replace(problem, severity="warning"))
        for option in parsed.options:
            via = Via.file(self._name(path))
            self.inputs.options.append(replace(option, via=(via,)))
        for entry in parsed.entries:
            self._add_entry(entry)
        for include in parsed.deferred:
            if self._is_lock(include.path):
                self._add_layer(include.path, only_constrains=include.is_constraint)
            else:
                self._add_foreign_lock(include.path, constrains=include.is_constraint)

    def _add_foreign_lock(self, path: Path, *, constrains: bool) -> None:
        if not constrains:
            raise UsageError(f"{shown(path)} is not a requirements file: another tool's lock can only constrain (-c)")
        lock = read_lock(path, self.reader)
        _refuse(lock.unreadable_lines)
        via = Via.file(self._name(path), constrains=True)
        self.inputs.constraints.extend(constraints_from(lock, via))

    def _add_entry(self, entry: RequirementLine) -> None:
        self.inputs.entries.append(entry)
        archive = entry.requirement.archive
        if archive and archive.url.startswith("file:"):
            self.inputs.files.add(url_path(archive.url))
        is_tree = not is_hashable(entry.requirement.origin)
        if _is_unlockable(entry) or (entry.is_faulty and not is_tree):
            return
        via = Via.file(self._name(entry.file), constrains=entry.is_constraint)
        requirement = replace(entry.requirement, via=via)
        if entry.is_constraint:
            self.inputs.constraints.append(requirement)
        else:
            self.inputs.requirements.append(requirement)

    def _add_layer(self, path: Path, *, only_constrains: bool) -> None:
        layers = self.inputs.layers
        if owner := self.layout.owner(path, self.siblings):
            layers[owner.name] = only_constrains and layers.get(owner.name, True)

    def _name(self, file: Location) -> str:
        """The file as a lock may name it: from the project's root, or by a URL with no login or query."""
        if isinstance(file, Path):
            return relative(file, self.layout.root)
        return redact(_LOGIN_OR_QUERY.sub("", file))


def _refuse(problems: Sequence[Finding]) -> None:
    """Raise UsageError if the input files have problems."""
    if not problems:
        return
    lines = []
    for problem in problems[:_MAX_PROBLEMS_SHOWN]:
        place = Place(problem.file or "", problem.line)
        lines.append(f"{place}: {problem.message}")
    hint = problems[0].hint
    if hint and problems[0].fix != Rule.LOCK_INVALID.fix:
        lines.append(f"fix: {hint}")
    raise UsageError("\n".join(lines))


def require_extras(extras: Iterable[str], wheels: Sequence[LocalPackage]) -> None:
    """Raise UsageError for an extra that none of the wheels offers."""
    offered = sorted({extra for wheel in wheels for extra in wheel.extras})
    for extra in extras:
        if canonicalize_name(extra) in offered:
            continue
        choices = "no wheel or project at hand has extras (--wheel names a wheel)"
        if offered:
            choices = f"choose from {some(offered, 12)}"
        raise UsageError(f"there is no extra {extra}: {choices}")


def is_foreign_lock(path: Path) -> bool:
    """Whether the file is a lock that is not in pip's requirements format."""
    if path.suffix not in (".lock", ".toml") or not path.is_file():
        return False
    return format_of(path, read_bytes(path)) is not requirements


def constraints_from(lock: Lock, via: Via) -> list[Requirement]:
    """Each release that the lock takes from an index, under its marker."""
    constraints = []
    for pin in lock.pins:
        if pin.version and isinstance(pin.origin, IndexOrigin):
            specifier = SpecifierSet(f"=={pin.version}")
            constraints.append(Requirement(pin.name, specifier, marker=pin.marker, place=pin.place, via=via))
    return constraints


VIA_PYTEST_ARGUMENTS = Via("arguments for pytest")


def inputs_on(
    target: Target, inputs: LockInputs, layers: Mapping[str, tuple[str, Lock]], old: Lock | None = None
) -> TargetInputs:
    """What the lock must satisfy on one target, apart from its trees.

    `layers` has, by name, each other lock for the same Python, with its path from the project's root.
    """
    requirements = [requirement for requirement in inputs.requirements if is_hashable(requirement.origin)]
    constraints = list(inputs.constraints)
    for name, (path, lock) in layers.items():
        only_constrains = inputs.layers[name]
        via = Via.file(path, constrains=only_constrains)
        for pin in lock.pins:
            if not target.ever_matches(pin.marker):
                continue
            requirement = _requirement_for(pin, via, target)
            if only_constrains:
                constraints.append(requirement)
            elif pin.is_exact:
                requirements.append(replace(requirement, origin=pin.origin))
    local_packages = _wheels_for(inputs.wheels, target)
    for name, wheel in local_packages.items():
        requirements.append(Requirement(name, extras=wheel.extras.intersection(inputs.header.extras)))
    if old:
        requirements.extend(_kept_for_absent_wheels(inputs.wheels, target, old))
        requirements.extend(_kept_pytest(target, old))
    return TargetInputs(
        requirements=tuple(requirements),
        constraints=tuple(constraints),
        local_packages=local_packages,
        is_partial=inputs.lacks_inputs or bool(inputs.trees),
        overrides=inputs.header.overriding,
    )


def _requirement_for(pin: Pin, via: Via, target: Target) -> Requirement:
    """Another lock's pin as a requirement. Its marker is kept only if it tells the target's releases apart."""
    specifier = SpecifierSet()
    if pin.version:
        specifier = SpecifierSet(f"=={pin.version}")
    requirement = Requirement(pin.name, specifier, place=pin.place, via=via)
    if target.varies(pin.marker):
        return replace(requirement, marker=pin.marker)
    return requirement


def _wheels_for(wheels: Sequence[LocalPackage], target: Target) -> dict[str, LocalPackage]:
    """For each name, the newest version, with the requirements of every build that fits, or else of the first."""
    chosen = {}
    for name in sorted({wheel.name for wheel in wheels}):
        builds = [wheel for wheel in wheels if wheel.name == name and target.python.satisfies(wheel.requires_python)]
        if builds:
            chosen[name] = _newest(builds, target)
    return chosen


def _newest(wheels: list[LocalPackage], target: Target) -> LocalPackage:
    version = max((wheel.version for wheel in wheels if wheel.version), default=None)
    builds = [wheel for wheel in wheels if wheel.version == version]
    fitting = [wheel for wheel in builds if wheel.fits(target)] or builds[:1]
    requires = dict.fromkeys(text for wheel in fitting for text in wheel.requires)
    return replace(fitting[0], requires=tuple(requires))


def _kept_for_absent_wheels(wheels: Sequence[LocalPackage], target: Target, old: Lock) -> Iterator[Requirement]:
    """Keep the dependencies of wheels that are not at hand, since each platform's wheel can declare its own."""
    locked_targets = [Target(target.python, platform) for platform in old.header.platforms]
    for name in sorted({wheel.name for wheel in wheels}):
        if _has_build(wheels, name, target):
            continue
        covered = [other for other in locked_targets if _has_build(wheels, name, other)]
        via = Via(name)
        for pin in old.active(target):
            if via not in pin.via or not pin.marker:
                continue
            if not any(other.matches(pin.marker) for other in covered):
                yield Requirement(pin.name, via=via, place=pin.place)


def _has_build(wheels: Sequence[LocalPackage], name: str, target: Target) -> bool:
    return any(wheel.name == name and wheel.fits(target) for wheel in wheels)


def _kept_pytest(target: Target, old: Lock) -> Iterator[Requirement]:
    """Keep the pytest that an earlier run's arguments called for, so that runs do not undo each other."""
    for pin in old.active(target):
        if pin.name == "pytest" and VIA_PYTEST_ARGUMENTS in pin.via:
            yield Requirement(pin.name, via=VIA_PYTEST_ARGUMENTS, place=pin.place)
