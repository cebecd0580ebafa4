"""From a solution for each platform to one lock, with one version wherever one fits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from packaging.version import Version

from wheelproof.locking.markers import marker_for_targets
from wheelproof.locking.solve import Solution, Solver
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Target
from wheelproof.model.via import Via
from wheelproof.verifying.closure import walk
from wheelproof.verifying.patches import is_ruled_out

_MAX_CANDIDATES = 4  # for each package; every try can cost a run of the engine on every platform
Solutions = dict[Target, Solution]


def solve_platforms(solver: Solver, inputs: Mapping[Target, TargetInputs]) -> Solutions:
    """Solve for every target, and for the earlier patch releases on which a marker gives another answer."""
    latest = _solve_together(solver, inputs, {})
    solutions = dict(latest)
    if not all(target.python.is_series for target in inputs):
        return solutions
    solved: set[int] = set()
    while boundaries := _patch_boundaries(solutions) - solved:
        boundary = max(boundaries)
        solved.add(boundary)
        solutions.update(_solve_patch(solver, inputs, latest, boundary - 1))
    return solutions


def _patch_boundaries(solutions: Solutions) -> set[int]:
    boundaries: set[int] = set()
    for solution in solutions.values():
        boundaries |= solution.closure.patch_boundaries
    return boundaries


def _solve_patch(solver: Solver, inputs: Mapping[Target, TargetInputs], latest: Solutions, patch: int) -> Solutions:
    """Solve for an early patch release, starting from the latest ones' pins. Those never move for its sake."""
    starts: Solutions = {}
    served: dict[Target, TargetInputs] = {}
    for series, solution in latest.items():
        early = series.at_patch(patch)
        starts[early] = solution
        closure = walk(inputs[series], solution.evidence_by_pin, early)
        if not is_ruled_out(early, closure, inputs[series], solution.evidence_by_pin.values()):
            served[early] = inputs[series]
    # pip-tools would need an interpreter of that very release, which the user never asked for.
    solver = replace(solver, engines=solver.engines.with_fallback())
    try:
        return starts | _solve_together(solver, served, starts)
    except Defect as defect:
        raise Defect(*map(_for_series, defect.findings)) from None


def _for_series(finding: Finding) -> Finding:
    """Move a finding about an early patch release to the series, which is the target that the user named."""
    targets = list(map(Target.parse, finding.targets))
    message = f"on Python {targets[0].python}: {finding.message}"
    series = [replace(target, python=target.python.series) for target in targets]
    return replace(finding, message=message).on(*series)


def _solve_together(solver: Solver, inputs: Mapping[Target, TargetInputs], starts: Solutions) -> Solutions:
    """Solve for every target, and then bring the targets to one version of each package where that is possible."""
    solutions = _solve_each(solver, inputs, starts)
    forced: dict[str, Version] = {}
    for name in _split_packages(solutions):
        split = _split_packages(solutions)
        if name not in split:
            continue  # it came together with an earlier package
        for version in _candidates(name, solutions, solver):
            trial = _with_forced(solutions, solver, inputs, {**forced, name: version})
            if trial and len(_split_packages(trial)) < len(split):
                solutions = trial
                forced[name] = version
                break
    return solutions


def _solve_each(solver: Solver, inputs: Mapping[Target, TargetInputs], starts: Solutions) -> Solutions:
    """Solve the targets in turn. Each starts from the pins of those before it, so most need no engine at all."""
    host = solver.engines.host
    # This machine goes first, so that its pins are the ones that pip-compile would choose.
    targets = sorted(inputs, key=lambda target: (not host.can_run(target.platform), target))
    solutions: Solutions = {}
    failures: list[Finding] = []
    for target in targets:
        hints: list[Pin] = []
        for solution in reversed(solutions.values()):
            hints.extend(solution.evidence_by_pin)
        if target in starts:
            hints.extend(starts[target].evidence_by_pin)
        try:
            solutions[target] = solver.solve(target, inputs[target], hints)
        except Defect as defect:
            failures.extend(finding.on(target) for finding in defect.findings)
    if failures:
        raise Defect(*failures)
    return solutions


def _split_packages(solutions: Solutions) -> list[str]:
    """The packages whose version differs between platforms."""
    versions: dict[str, set[Version | None]] = {}
    for solution in solutions.values():
        for pin in solution.evidence_by_pin:
            versions.setdefault(pin.name, set()).add(pin.version)
    return sorted(name for name, found in versions.items() if len(found) > 1)


def _candidates(name: str, solutions: Solutions, solver: Solver) -> list[Version]:
    """The newest versions of the package that might serve every platform that uses it."""
    users = {target: solution for target, solution in solutions.items() if name in solution.pins}
    if any(solution.pins[name].archive for solution in users.values()):
        return []
    chosen = {target: solution.pins[name].version for target, solution in users.items()}
    staying = _staying_versions(name, chosen, solver)
    split = _split_packages(solutions)
    found = []
    for version in solver.index.project(name).versions:
        if staying - {version}:
            continue
        if version.is_prerelease and version not in chosen.values():
            continue
        if all(_fits(name, version, solution, split) for solution in users.values()):
            found.append(version)
        if len(found) == _MAX_CANDIDATES:
            break
    return found


def _staying_versions(name: str, chosen: Mapping[Target, Version | None], solver: Solver) -> set[Version | None]:
    """The locked versions that must stay.

    A pin that still fits does not move for tidiness, only where no marker could keep it apart.
    """
    for one, other in combinations(chosen, 2):
        if one.platform.traits == other.platform.traits and chosen[one] != chosen[other]:
            return set()
    staying = set()
    for target, version in chosen.items():
        old = solver.kept(target).get(name)
        if old and old.version == version:
            staying.add(version)
    return staying


def _fits(name: str, version: Version, solution: Solution, split: list[str]) -> bool:
    """Whether the solution could take this version, without trading a wheel for an sdist."""
    file = solution.view.best(name, version)
    if file is None or file.yanked is not None:
        return False
    current = solution.evidence_by_pin[solution.pins[name]].file
    if current and current.is_wheel and not file.is_wheel:
        return False
    for edge in solution.closure.edges[name]:
        if edge.parent and edge.parent.name in split:
            continue  # the parent may move too
        if not edge.requirement.allows(version):
            return False
    return True


def _with_forced(
    solutions: Solutions, solver: Solver, inputs: Mapping[Target, TargetInputs], forced: Mapping[str, Version]
) -> Solutions | None:
    """Solve again wherever a forced version differs. Returns None if a target cannot take them."""
    result = dict(solutions)
    for target, before in solutions.items():
        differing = [name for name, pin in before.pins.items() if name in forced and forced[name] != pin.version]
        if not differing:
            continue
        try:
            after = solver.solve(target, inputs[target], before.evidence_by_pin, forced)
        except Defect:
            return None
        reasons = dict.fromkeys(differing, "the newest version that fits every platform")
        reasons.update(before.reasons)
        result[target] = replace(
            after,
            engines=before.engines | after.engines,
            reasons=reasons,
            warnings=before.warnings,
        )
    return result


def merged_pins(solutions: Solutions) -> Iterator[Pin]:
    """Make one pin of each release, marked for its platforms. Raises Defect if markers cannot part two releases."""
    releases: dict[tuple[object, ...], dict[Target, Pin]] = {}
    for target, solution in solutions.items():
        for pin in solution.evidence_by_pin:
            members = releases.setdefault((pin.name, pin.version, pin.archive), {})
            members[target] = pin
    claimed: dict[tuple[object, ...], tuple[Pin, Target]] = {}
    for members in releases.values():
        pin = next(iter(members.values()))
        for target in members:
            seen_as = pin.name, target.python, target.platform.traits
            rival, rival_target = claimed.setdefault(seen_as, (pin, target))
            if rival is not pin:
                raise Defect(_inseparable(rival, rival_target, pin, target))
        yield _merged(pin, members, solutions)


def _inseparable(rival: Pin, rival_target: Target, pin: Pin, target: Target) -> Finding:
    message = (
        f"{rival_target.platform} needs {rival} and {target.platform} needs {pin}, "
        "but no marker can tell those platforms apart"
    )
    return Rule.UNRESOLVABLE.at(None, message, "lock them in separate files", package=pin.name)


def _merged(pin: Pin, members: Mapping[Target, Pin], solutions: Solutions) -> Pin:
    hashes: set[str] = set()
    via: set[Via] = set()
    for target, member in members.items():
        hashes |= member.hashes
        via |= solutions[target].closure.via(pin.name)
    return replace(
        pin,
        hashes=frozenset(hashes),
        marker=marker_for_targets(members, solutions),
        via=tuple(sorted(via)),
    )
