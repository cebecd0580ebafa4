"""The claim `extra`: each extra resolves for each target, and makes the modules that wait for it import."""

from collections.abc import Iterator

from wheelproof.model.report import ClaimKind
from wheelproof.model.text import counted
from wheelproof.proving.awaited import awaited_extras
from wheelproof.proving.dependencies import resolve_everywhere
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, checking
from wheelproof.system.threads import parallel


def check_extras(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    jobs = [(wheel, extra) for wheel in release.wheels for extra in sorted(wheel.modules.archive.wheel.extras)]
    yield from parallel(lambda job: _check(release, *job), jobs, 2 * release.context.jobs)


def _check(release: ReleaseUnderProof, wheel: WheelClaims, extra: str) -> ClaimResult:
    with checking(ClaimKind.EXTRA, extra, "read") as result:
        resolutions = resolve_everywhere(release, wheel, extra)
        for resolution in resolutions.values():
            result.findings += resolution.findings
            result.outage = result.outage or resolution.outage
        resolved = [resolution for resolution in resolutions.values() if not resolution.why_unchecked]
        result.reason = f"resolved for {counted(len(resolved), 'target')}"
        if not resolutions:
            result.leave_unchecked("the wheel resolves for no target, even without it")
        if extra in awaited_extras(release, wheel):
            _install(release, wheel, extra, result)
    return result


def _install(release: ReleaseUnderProof, wheel: WheelClaims, extra: str, result: ClaimResult) -> None:
    assert wheel.newest
    if obstacle := awaited_extras(release, wheel)[extra]:
        result.reason = f"resolved, but not installed, since {obstacle}"
        result.notes.append(f"the extra {extra} was {result.reason}")
        return
    trial = release.environments.newest(wheel.modules, wheel.newest, extra)
    result.add_stages(trial.stages, release.host.nominal_target(wheel.newest.python))
    result.how = "ran"
    result.reason = f"installed on Python {wheel.newest.python.series}"


def installed_extras(release: ReleaseUnderProof, wheel: WheelClaims) -> list[str]:
    """The extras that this claim installs."""
    return sorted(extra for extra, obstacle in awaited_extras(release, wheel).items() if not obstacle)
