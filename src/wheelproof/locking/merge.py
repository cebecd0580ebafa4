"""From a solution for each platform to one lock: one version wherever one fits, and the simplest markers."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from packaging.version import Version

from wheelproof.locking.solve import Solution, Solver
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.pins import Pin, TargetInputs
from wheelproof.model.targets import Platform, Target

_CANDIDATES = 4  # for each package; every try can cost a run of the engine on every platform
Solutions = dict[Target, Solution]


def solve_platforms(solver: Solver, inputs: Mapping[Target, TargetInputs]) -> Solutions:
    """Each platform starts from the pins of those before it, so most need no engine at all."""
    solutions: Solutions = {}
    failures = []
    # This machine goes first, so that its pins are the ones that pip-compile would choose.
    for target in sorted(inputs, key=lambda target: (not solver.engines.host.can_run(target.platform), target)):
        hints = [pin for solution in reversed(solutions.values()) for pin in solution.evidence_by_pin]
        try:
            solutions[target] = solver.solve(target, inputs[target], hints)
        except Defect as defect:
            failures += [finding.on(target) for finding in defect.findings]
    if failures:
        raise Defect(*failures)
    forced: dict[str, Version] = {}
    for name in _split(solutions):
        for version in _candidates(name, solutions, solver) if name in _split(solutions) else ():
            trial = _with_forced(solutions, solver, inputs, {**forced, name: version})
            if trial and len(_split(trial)) < len(_split(solutions)):
                solutions, forced[name] = trial, version
                break
    return solutions


def _split(solutions: Solutions) -> list[str]:
    """The packages whose version differs between platforms."""
    versions: dict[str, set[Version | None]] = {}
    for solution in solutions.values():
        for pin in solution.evidence_by_pin:
            versions.setdefault(pin.name, set()).add(pin.version)
    return sorted(name for name, found in versions.items() if len(found) > 1)


def _candidates(name: str, solutions: Solutions, solver: Solver) -> list[Version]:
    users = {target: solution for target, solution in solutions.items() if name in solution.pins}
    if any(solution.pins[name].archive for solution in users.values()):
        return []
    chosen = {target: solution.pins[name].version for target, solution in users.items()}
    kept = {v for target, v in chosen.items() if (old := solver.kept(target).get(name)) and old.version == v}
    has_twins = any(a.platform.traits == b.platform.traits and chosen[a] != chosen[b] for a in chosen for b in chosen)
    split = _split(solutions)

    def fits(version: Version, solution: Solution) -> bool:
        file = solution.view.best(name, version)
        current = solution.evidence_by_pin[solution.pins[name]].file
        edges = [edge for edge in solution.closure.edges[name] if not (edge.parent and edge.parent.name in split)]
        is_worse = file and current and current.is_wheel and not file.is_wheel
        return bool(
            file and file.yanked is None and not is_worse and all(edge.requirement.allows(version) for edge in edges)
        )

    found = []
    for version in solver.index.project(name).versions:
        # A pin that still fits does not move for tidiness, only where no marker could keep it apart.
        if (kept - {version} and not has_twins) or (version.is_prerelease and version not in chosen.values()):
            continue
        if all(fits(version, solution) for solution in users.values()):
            found.append(version)
            if len(found) == _CANDIDATES:
                break
    return found


def _with_forced(
    solutions: Solutions, solver: Solver, inputs: Mapping[Target, TargetInputs], forced: Mapping[str, Version]
) -> Solutions | None:
    result = dict(solutions)
    for target, before in solutions.items():
        differing = [name for name, pin in before.pins.items() if forced.get(name, pin.version) != pin.version]
        if not differing:
            continue
        try:
            after = solver.solve(target, inputs[target], before.evidence_by_pin, forced)
        except Defect:
            return None
        reasons = {**dict.fromkeys(differing, "the newest version that fits every platform"), **before.reasons}
        result[target] = replace(
            after, engines=before.engines | after.engines, reasons=reasons, warnings=before.warnings
        )
    return result


def merged_pins(solutions: Solutions) -> Iterator[Pin]:
    platforms = [target.platform for target in solutions]
    groups: dict[tuple[object, ...], dict[Target, Pin]] = {}
    for target, solution in solutions.items():
        for pin in solution.evidence_by_pin:
            groups.setdefault((pin.name, pin.version, pin.archive), {})[target] = pin
    claimed: dict[tuple[str, tuple[str, str]], tuple[Pin, Target]] = {}
    for members in groups.values():
        pin = next(iter(members.values()))
        for target in members:
            rival, other = claimed.setdefault((pin.name, target.platform.traits), (pin, target))
            if rival is not pin:
                message = (
                    f"{other.platform} needs {rival} and {target.platform} needs {pin}, "
                    "but no marker can tell those platforms apart"
                )
                raise Defect(Rule.UNRESOLVABLE.at(None, message, "lock them in separate files", package=pin.name))
        yield replace(
            pin,
            hashes=frozenset().union(*(member.hashes for member in members.values())),
            marker=marker_for([target.platform for target in members], platforms),
            via=tuple(sorted({name for target in members for name in solutions[target].closure.via(pin.name)})),
        )


def marker_for(chosen: Collection[Platform], platforms: Collection[Platform]) -> str | None:
    """The shortest marker that is true on `chosen` and false on the other `platforms`."""
    wanted, everything = {platform.traits for platform in chosen}, {platform.traits for platform in platforms}
    if wanted == everything:
        return None
    for operator, picked in (("==", wanted), ("!=", everything - wanted)):
        for position, variable in enumerate(("sys_platform", "platform_machine")):
            value = min(picked)[position]
            if picked == {traits for traits in everything if traits[position] == value}:
                return f'{variable} {operator} "{value}"'
    terms: dict[str, None] = {}
    for system, machine in sorted(wanted):
        is_whole = all(traits in wanted for traits in everything if traits[0] == system)
        terms[f'sys_platform == "{system}"' + ("" if is_whole else f' and platform_machine == "{machine}"')] = None
    if len(terms) > 1 and len(everything - wanted) == 1:
        return 'sys_platform != "{}" or platform_machine != "{}"'.format(*min(everything - wanted))
    return " or ".join(f"({term})" if " and " in term and len(terms) > 1 else term for term in terms)
