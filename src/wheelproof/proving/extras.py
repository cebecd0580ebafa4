"""The claim `extra`: each extra resolves for each target, and makes the modules that wait for it import."""

from collections.abc import Collection, Iterator

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.model.claims import ClaimKind
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.text import counted
from wheelproof.proving.dependencies import resolve_everywhere
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.system.threads import parallel
from wheelproof.trials.pins import Selection
from wheelproof.verifying.closure import requirements_of


def check_extras(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    jobs = [(wheel, extra) for wheel in release.wheels for extra in sorted(wheel.modules.archive.wheel.extras)]
    yield from parallel(lambda job: _check(release, *job), jobs, 2 * release.context.jobs)


def _check(release: ReleaseUnderProof, wheel: WheelClaims, extra: str) -> ClaimResult:
    with checking(ClaimKind.EXTRA, extra, "read") as result:
        resolutions = resolve_everywhere(release, wheel, extra)
        for resolution in resolutions.values():
            result.findings += resolution.findings
            result.outage = result.outage or resolution.outage
        result.reason = f"resolved for {counted(len(resolutions), 'target')}"
        if wheel.newest and extra in _awaited(release, wheel):
            _install(release, wheel, extra, result)
    return result


def _install(release: ReleaseUnderProof, wheel: WheelClaims, extra: str, result: ClaimResult) -> None:
    assert wheel.newest
    if not _is_within_budget(release, wheel, extra):
        result.reason = "resolved, but not installed, since it is larger than max-extra-size"
        result.notes.append(f"the extra {extra} was {result.reason}")
        return
    trial = release.environments.newest(wheel.modules, wheel.newest, extra)
    result.add_stages(trial.stages, release.context.project.host.nominal_target(wheel.newest.python))
    result.how = "ran"
    result.reason = f"installed on Python {wheel.newest.python.series}"


def installed_extras(release: ReleaseUnderProof, wheel: WheelClaims) -> list[str]:
    """The extras that this claim installs."""
    return [extra for extra in _awaited(release, wheel) if _is_within_budget(release, wheel, extra)]


def _awaited(release: ReleaseUnderProof, wheel: WheelClaims) -> list[str]:
    """The extras that the settings or an entry point name, and for each missing package the smallest that brings it."""
    if not wheel.newest:
        return []
    offered = wheel.modules.archive.wheel.extras
    wanted = {extra for point in wheel.modules.archive.entry_points for extra in point.extras}
    wanted.update(map(canonicalize_name, release.settings.asked_extras))
    if release.settings.all_extras:
        wanted.update(offered)
    missing = set(release.environments.newest(wheel.modules, wheel.newest).imports.wanted.values())
    selections = _selections(release, wheel)
    for module in missing:
        if extra := _smallest_supplier(release, wheel, module, selections):
            wanted.add(extra)
    return sorted(wanted & selections.keys())


def _selections(release: ReleaseUnderProof, wheel: WheelClaims) -> dict[str, Selection]:
    """What each extra that resolves would install here, on the newest Python."""
    assert wheel.newest
    target = release.context.project.host.target(wheel.newest.python)
    selections = {}
    for extra in sorted(wheel.modules.archive.wheel.extras):
        try:
            selections[extra] = release.environments.selection(wheel.modules, target, extra)
        except (Defect, Unavailable):
            continue  # resolving for each target reports it
    return selections


def _smallest_supplier(
    release: ReleaseUnderProof, wheel: WheelClaims, module: str, selections: dict[str, Selection]
) -> str | None:
    """An extra such as `all` or `dev` brings the package too, but is not the one that a user is meant to ask for."""
    assert wheel.newest
    target = release.context.project.host.target(wheel.newest.python)
    ranks = {}
    for extra, selection in selections.items():
        named = [each.name for each in requirements_of(wheel.modules.archive.wheel.requires, target, extra)]
        if _supplies(selection.closure.reached, module):
            ranks[extra] = (not _supplies(named, module), len(selection.evidence_by_pin))
    return min(ranks, key=lambda extra: ranks[extra], default=None)


def _supplies(projects: Collection[str], module: str) -> bool:
    return any(names.could_supply(project, module) for project in projects)


def _is_within_budget(release: ReleaseUnderProof, wheel: WheelClaims, extra: str) -> bool:
    selection = _selections(release, wheel)[extra]
    files = [evidence.file for evidence in selection.evidence_by_pin.values() if evidence.file]
    return sum(file.size or 0 for file in files) <= release.settings.max_extra_size
