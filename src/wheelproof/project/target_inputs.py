"""What a lock must satisfy on one target: its inputs, the locks that it builds on, and what it keeps of the old one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from wheelproof.model.inputs import LocalPackage, TargetInputs
from wheelproof.model.locks import Lock
from wheelproof.model.origins import is_hashable
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.targets import Target
from wheelproof.model.via import Via
from wheelproof.project.inputs import LockInputs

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
