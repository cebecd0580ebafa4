"""From a solution for each platform to one lock, with one version wherever one fits."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, groupby, pairwise

from packaging.version import Version

from wheelproof.locks.closure import walk
from wheelproof.locks.solve import Solution, Solver
from wheelproof.locks.verify import is_ruled_out
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import TargetInputs
from wheelproof.model.pins import Pin
from wheelproof.model.releases import best_file
from wheelproof.model.targets import Platform, Python, Target

_MAX_CANDIDATES = 4  # for each package; every try can cost a run of the resolver on every platform
Solutions = dict[Target, Solution]


def solve_platforms(solver: Solver, inputs: Mapping[Target, TargetInputs]) -> Solutions:
    """Solve for every target, and for the later systems and earlier patch releases that need other pins."""
    named = list(inputs)
    solutions = _solve_together(solver, inputs, {})
    # pip-tools would need that very system or interpreter, which the user never asked for.
    solver = replace(solver, resolvers=solver.resolvers.with_fallback())
    try:
        while later := _later_systems(solutions, inputs):
            solutions |= _solve_together(solver, later, {target: solutions[_named(target, named)] for target in later})
            inputs = {**inputs, **later}
        solved: set[int] = set()
        while named[0].python.is_series and (boundaries := _patch_boundaries(solutions) - solved):
            solved.add(max(boundaries))
            solutions |= _solve_patch(solver, inputs, solutions, max(boundaries) - 1)
    except Defect as defect:
        raise Defect(*(_for_named(finding, named) for finding in defect.findings)) from None
    return solutions


def _named(target: Target, named: Sequence[Target]) -> Target:
    return next(each for each in named if target.platform.is_release_of(each.platform))


def _later_systems(solutions: Solutions, inputs: Mapping[Target, TargetInputs]) -> dict[Target, TargetInputs]:
    """The targets, yet to be solved, on which a marker on `platform_release` has another answer."""
    later = {}
    for target, solution in solutions.items():
        for platform in sorted(solution.closure.later_platforms):
            later[Target(target.python, platform)] = inputs[target]
    return {target: given for target, given in later.items() if target not in inputs}


def _patch_boundaries(solutions: Solutions) -> set[int]:
    """The patch releases at which a marker or a pin's Requires-Python changes its answer."""
    boundaries: set[int] = set()
    for target, solution in solutions.items():
        ranges = {evidence.requires_python for evidence in solution.evidence_by_pin.values()}
        boundaries = boundaries.union(solution.closure.patch_boundaries, *map(target.python.patch_boundaries, ranges))
    return boundaries


def _solve_patch(solver: Solver, inputs: Mapping[Target, TargetInputs], solved: Solutions, patch: int) -> Solutions:
    """Solve for an early patch release, starting from the next later one's pins. Those never move for its sake.

    If a pin's Requires-Python rules the release out and no other version will do, the lock need not serve it.
    """
    starts: Solutions = {}
    required: dict[Target, TargetInputs] = {}
    wanted: dict[Target, TargetInputs] = {}
    for series, given in inputs.items():
        early = series.at_patch(patch)
        start = starts[early] = solved[min(each for each in solved if each > early and each.platform == early.platform)]
        closure = walk(given, start.evidence_by_pin, early)
        if not is_ruled_out(early, closure, given, start.evidence_by_pin.values()):
            required[early] = given
        elif not is_ruled_out(early, closure, given, ()):
            wanted[early] = given
    if wanted:
        searching = replace(solver, lock_options=replace(solver.lock_options, is_frozen=False))  # only a resolver knows
        with contextlib.suppress(Defect):
            return starts | _solve_together(searching, required | wanted, starts)
    return starts | _solve_together(solver, required, starts)


def _for_named(finding: Finding, named: Sequence[Target]) -> Finding:
    """Move a finding about an early patch release or a later system to the target that the user named."""
    targets = list(map(Target.parse, finding.targets))
    where = f"Python {targets[0].python}" if targets[0].python != named[0].python else "a later system"
    traits = {target.platform.traits for target in targets}
    labels = [target for target in named if target.platform.traits in traits]
    return replace(finding, message=f"on {where}: {finding.message}").on(*labels)


def _solve_together(solver: Solver, inputs: Mapping[Target, TargetInputs], starts: Solutions) -> Solutions:
    """Solve for every target, and then bring the targets to one version of each package where that is possible."""
    solutions = _solve_each(solver, inputs, starts)
    forced: dict[str, Version] = {}
    for name in _split_packages(solutions):
        split = _split_packages(solutions)
        if name not in split:
            continue  # it came together with an earlier package
        for version in _candidates(name, solutions, solver):
            attempt = _with_forced(solutions, solver, inputs, {**forced, name: version})
            if attempt and len(_split_packages(attempt)) < len(split):
                solutions = attempt
                forced[name] = version
                break
    return solutions


def _solve_each(solver: Solver, inputs: Mapping[Target, TargetInputs], starts: Solutions) -> Solutions:
    """Solve the targets in turn. Each starts from the pins of those before it, so most need no resolver at all."""
    host = solver.resolvers.host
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
    if len(staying) > 1:
        return []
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
            resolvers=before.resolvers | after.resolvers,
            reasons=reasons,
            warnings=before.warnings,
        )
    return result


def merged_pins(solutions: Solutions) -> Iterator[Pin]:
    """Make one pin of each release, marked for its platforms. Raises Defect if markers cannot part two releases."""
    releases: dict[tuple[object, ...], dict[Target, Pin]] = {}
    for target, solution in solutions.items():
        for pin in solution.evidence_by_pin:
            releases.setdefault((pin.name, pin.version, pin.archive), {})[target] = pin
    for members in releases.values():
        hashes = frozenset().union(*(member.hashes for member in members.values()))
        pin = next(iter(members.values()))
        via = {via for target in members for via in solutions[target].closure.via(pin.name)}
        yield replace(pin, hashes=hashes, marker=_marker(pin, members, solutions), via=tuple(sorted(via)))


def _marker(pin: Pin, members: Mapping[Target, Pin], solutions: Solutions) -> str | None:
    """A pin that only a later system needs is installed on the earlier ones too, unless they cannot take it."""
    marker = marker_for_targets(members, solutions)
    for target in members:
        alike = [
            each for each in solutions if (each.python, each.platform.traits) == (target.python, target.platform.traits)
        ]
        release = solutions[target].evidence_by_pin[members[target]].release
        for other in (each for each in alike if each not in members):
            rival = solutions[other].pins.get(pin.name)
            if rival or (release and not best_file(release.files, other, solutions[other].view.policy.binary)):
                chosen = [each.platform for each in alike if each in members]
                if narrowed := on_darwin_releases(marker, chosen, [each.platform for each in alike]):
                    return narrowed
            if rival:
                raise Defect(_inseparable(pin, target, rival, other))
    return marker


def _inseparable(rival: Pin, rival_target: Target, pin: Pin, target: Target) -> Finding:
    message = (
        f"{rival_target.platform} needs {rival} and {target.platform} needs {pin}, "
        "but no marker can tell those platforms apart"
    )
    return Rule.UNRESOLVABLE.at(None, message, "lock them in separate files", package=pin.name)


_Traits = tuple[str, str]
_VARIABLES = ("sys_platform", "platform_machine")  # in the order of Platform.traits


def marker_for_targets(chosen: Collection[Target], targets: Collection[Target]) -> str | None:
    """The marker that is true on `chosen` and false on the other `targets`, which are all of one Python series.

    Each patch release among them stands for the earlier ones too, down to the next that is among them.
    """
    platforms = {target.platform for target in targets}
    pythons = sorted({target.python for target in targets})

    def platforms_on(python: Python) -> set[Platform]:
        return {target.platform for target in chosen if target.python == python}

    terms = []
    for members, run in groupby(pythons, platforms_on):
        if members:
            terms.append(_term(_patch_range(list(run), pythons), marker_for(members, platforms)))
    if len(terms) == 1:
        return " and ".join(terms[0]) or None
    return " or ".join(map(_grouped, terms))


def _patch_range(run: list[Python], pythons: list[Python]) -> list[str]:
    """The comparisons that pick a run of neighbours out of the sorted `pythons`."""
    comparisons = []
    earlier = pythons[: pythons.index(run[0])]
    if earlier:
        comparisons.append(f'python_full_version >= "{_release_after(earlier[-1])}"')
    if run[-1] != pythons[-1]:
        comparisons.append(f'python_full_version < "{_release_after(run[-1])}"')
    return comparisons


def _release_after(python: Python) -> str:
    return f"3.{python.minor}.{python.patch + 1}"


def _term(patch_range: list[str], platform_marker: str | None) -> list[str]:
    if not platform_marker:
        return patch_range
    if patch_range and " or " in platform_marker:
        return [*patch_range, f"({platform_marker})"]
    return [*patch_range, platform_marker]


def marker_for(chosen: Collection[Platform], platforms: Collection[Platform]) -> str | None:
    """The shortest marker that is true on `chosen` and false on the other `platforms`."""
    wanted = {platform.traits for platform in chosen}
    everything = {platform.traits for platform in platforms}
    if wanted == everything:
        return None
    unwanted = everything - wanted
    if marker := _one_comparison("==", wanted, everything):
        return marker
    if marker := _one_comparison("!=", unwanted, everything):
        return marker
    terms = _terms(wanted, unwanted)
    if len(terms) == 1:
        return " and ".join(terms[0])
    if len(unwanted) == 1:
        system, machine = min(unwanted)
        return f'sys_platform != "{system}" or platform_machine != "{machine}"'
    return " or ".join(map(_grouped, terms))


def on_darwin_releases(marker: str | None, chosen: Collection[Platform], platforms: Collection[Platform]) -> str | None:
    """Narrow a marker to some releases of macOS, each of which stands for those up to the next. None if it cannot be.

    It tests with `in`, since pip 24.1 to 25 crash when they compare a Linux kernel's release with a version.
    """
    majors = {int(platform.kernel_release.partition(".")[0]): platform in chosen for platform in sorted(platforms)}
    if len(majors) < len(platforms) or any(platform.family != "macosx" for platform in platforms):
        return None
    is_open = majors[max(majors)]
    others = [major for start, end in pairwise(majors) if majors[start] != is_open for major in range(start, end)]
    tests = [f'"{major}." {"not in" if is_open else "in"} platform_release' for major in others]
    releases = " and ".join(tests) if is_open else " or ".join(tests)
    if marker == 'sys_platform == "darwin"':
        return f"{marker} and ({releases})"
    return " and ".join(f"({each})" for each in (marker, f'sys_platform != "darwin" or {releases}') if each)


def _one_comparison(operator: str, picked: set[_Traits], everything: set[_Traits]) -> str | None:
    """Compare with a value that the `picked` platforms have and no other has, if there is one."""
    for position, variable in enumerate(_VARIABLES):
        value = min(picked)[position]
        sharing = {traits for traits in everything if traits[position] == value}
        if sharing == picked:
            return f'{variable} {operator} "{value}"'
    return None


def _terms(wanted: set[_Traits], unwanted: set[_Traits]) -> list[list[str]]:
    """The comparisons that pick each wanted platform. The machine is named only where the system is not enough."""
    divided_systems = {system for system, _ in unwanted}
    terms = []
    for system, machine in sorted(wanted):
        term = [f'sys_platform == "{system}"']
        if system in divided_systems:
            term.append(f'platform_machine == "{machine}"')
        if term not in terms:
            terms.append(term)
    return terms


def _grouped(comparisons: list[str]) -> str:
    text = " and ".join(comparisons)
    if len(comparisons) > 1:
        return f"({text})"
    return text
