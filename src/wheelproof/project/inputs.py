"""Reading what a lock is made from: input files, pyproject.toml, wheels, and other locks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.formats.project import group_requirements, read_project
from wheelproof.formats.requirements import Reader
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import Header, LocalPackage, Lock, Option, Requirement, TargetInputs
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.model.via import Via
from wheelproof.project.layout import WHEEL, Layout, LockSpec
from wheelproof.system.files import relative, shown
from wheelproof.system.secrets import redact


@dataclass
class LockInputs:
    """One lock's sources, before any target is applied."""

    header: Header = field(default_factory=Header)
    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    wheels: list[LocalPackage] = field(default_factory=list)
    layers: dict[str, bool] = field(default_factory=dict)  # other locks by name, and whether they only constrain
    warnings: list[Finding] = field(default_factory=list)
    unhashable: list[Finding] = field(default_factory=list)
    is_partial: bool = False

    def require_hashable(self) -> None:
        """Raises UsageError if an input asks for something that no hashed lock can hold."""
        refuse(self.unhashable)

    def inputs(self, target: Target, layers: Mapping[str, tuple[str, Lock]], old: Lock | None = None) -> TargetInputs:
        """`layers` has, by name, each other lock for the same Python, with its path from the project's root."""
        requirements, constraints = list(self.requirements), list(self.constraints)
        for name, (path, lock) in layers.items():
            only_constrains = self.layers[name]
            for pin in lock.active(target):
                exact = SpecifierSet(f"=={pin.version}" if pin.version else "")
                requirement = Requirement(
                    pin.name, exact, place=pin.place, via=Via.file(path, constrains=only_constrains)
                )
                if only_constrains:
                    constraints.append(requirement)
                elif pin.is_exact:
                    requirements.append(replace(requirement, origin=pin.origin))
        local_packages = wheels_for(self.wheels, target)
        requirements += (
            Requirement(name, extras=wheel.extras & set(self.header.extras)) for name, wheel in local_packages.items()
        )
        requirements += self._carried(target, old) if old else ()
        return TargetInputs(
            tuple(requirements), tuple(constraints), local_packages, self.is_partial or bool(self.unhashable)
        )

    def _carried(self, target: Target, old: Lock) -> Iterable[Requirement]:
        """Each platform's wheel can declare its own dependencies. Keep those of the wheels that are not at hand."""
        for name in {wheel.name for wheel in self.wheels}:
            builds = [wheel for wheel in self.wheels if wheel.name == name]
            others = (Target(target.python, platform) for platform in old.header.platforms)
            known = [other for other in others if any(wheel.fits(other) for wheel in builds)]
            if any(wheel.fits(target) for wheel in builds):
                continue
            for pin in old.active(target):
                if Via(name) in pin.via and pin.marker and not any(other.matches(pin.marker) for other in known):
                    yield Requirement(pin.name, via=Via(name), place=pin.place)


def wheels_for(wheels: Sequence[LocalPackage], target: Target) -> dict[str, LocalPackage]:
    """For each name, the newest version, with the needs of every build of it that fits, or else of the first."""
    chosen = {}
    for name in sorted({wheel.name for wheel in wheels}):
        builds = [wheel for wheel in wheels if wheel.name == name and target.python.satisfies(wheel.requires_python)]
        newest = max((wheel.version for wheel in builds if wheel.version), default=None)
        builds = [wheel for wheel in builds if wheel.version == newest]
        if builds := [wheel for wheel in builds if wheel.fits(target)] or builds[:1]:
            requires = dict.fromkeys(text for wheel in builds for text in wheel.requires)
            chosen[name] = replace(builds[0], requires=tuple(requires))
    return chosen


def read_inputs(
    spec: LockSpec, layout: Layout, reader: Reader, siblings: list[LockSpec], wheels: Sequence[LocalPackage] = ()
) -> LockInputs:
    """Raises UsageError for a source that cannot be read or parsed."""
    sources = LockInputs(wheels=list(wheels), layers=dict.fromkeys(spec.constrained_by, True))
    reader = replace(reader, lenient=True, defer=lambda path: layout.owner(path, siblings) is not None)
    projects = [path for path in spec.inputs if path.suffix == ".toml"]
    for path in projects:
        if not (project := read_project(path)):
            reason = "states no static [project] dependencies" if path.exists() else "does not exist"
            raise UsageError(f"{shown(path)} {reason}: build a wheel, and lock it with --wheel")
        sources.wheels.append(project)
    for group in spec.groups:
        path = projects[0] if projects else layout.root / "pyproject.toml"
        sources.requirements += group_requirements(path, group, Via(f"{relative(path, layout.root)} (group {group})"))
    files = [(path, False) for path in spec.inputs if path not in projects]
    for path, constrains in files + [(path, True) for path in spec.constraints]:
        if constrains and (owner := layout.owner(path, siblings)):
            sources.layers.setdefault(owner.name, True)
        else:
            _add_file(sources, path, constrains, layout, reader, siblings)
    sources.layers.pop(spec.name, None)
    if not projects and spec.groups and (project := read_project(layout.root / "pyproject.toml")):
        sources.wheels += (
            [project] if any(requirement.name == project.name for requirement in sources.requirements) else []
        )
    sources.header = Header(
        sources=tuple(relative(path, layout.root) for path in spec.inputs),
        constraints=tuple(relative(path, layout.root) for path in spec.constraints),
        wheels=tuple(sorted({wheel.name for wheel in wheels})) if spec.name == WHEEL else (),
        extras=tuple(sorted({canonicalize_name(extra) for extra in spec.extras or ()})),
        groups=tuple(sorted(spec.groups)),
        is_ours=True,
    )
    return sources


def _add_file(
    sources: LockInputs, path: Path, constrains: bool, layout: Layout, reader: Reader, siblings: list[LockSpec]
) -> None:
    if path.suffix in (".py", ".cfg"):
        raise UsageError(f"{shown(path)} would have to be run: build a wheel, and lock it with --wheel")
    parsed = reader.read(path, constraint=constrains)
    refuse([problem for problem in parsed.problems if problem.code != Rule.CREDENTIALS.code])
    sources.warnings += (replace(problem, severity="warning") for problem in parsed.problems)
    sources.unhashable += parsed.unhashable
    sources.options += (replace(option, via=(Via.file(relative(path, layout.root)),)) for option in parsed.options)
    for entry in parsed.entries:
        origin = relative(entry.file, layout.root) if isinstance(entry.file, Path) else _public(entry.file)
        requirement = replace(entry.requirement, via=Via.file(origin, constrains=entry.is_constraint))
        if not entry.is_faulty:
            (sources.constraints if entry.is_constraint else sources.requirements).append(requirement)
    for included, only_constrains in parsed.deferred:
        if owner := layout.owner(included, siblings):
            sources.layers[owner.name] = only_constrains and sources.layers.get(owner.name, True)


def _public(url: str) -> str:
    return redact(re.sub(r"(?<=://)[^/]*@|\?.*", "", url))


def refuse(problems: Sequence[Finding]) -> None:
    if problems:
        lines = [f"{Place(p.file or '', p.line)}: {p.message}" for p in problems[:10]]
        hint = problems[0].hint if problems[0].hint != Rule.LOCK_INVALID.fix else None
        raise UsageError("\n".join([*lines, *([f"fix: {hint}"] if hint else [])]))


def require_extras(extras: Iterable[str], wheels: Sequence[LocalPackage]) -> None:
    offered = sorted({extra for wheel in wheels for extra in wheel.extras})
    for extra in extras:
        if canonicalize_name(extra) not in offered:
            choices = (
                f"choose from {some(offered, 12)}"
                if offered
                else "no wheel or project at hand has extras (--wheel names a wheel)"
            )
            raise UsageError(f"there is no extra {extra}: {choices}")
