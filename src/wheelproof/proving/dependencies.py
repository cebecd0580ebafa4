"""Resolving a wheel's dependencies for each target that it promises to work on."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Platform, Target
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import as_warning
from wheelproof.system.interpreters import Interpreter

_RESOLVABLE_LINUX = ("x86_64", "aarch64")  # uv can resolve for other Linux machines only on such a machine


@dataclass(frozen=True)
class Resolution:
    findings: list[Finding] = field(default_factory=list)
    outage: str | None = None
    pins: Collection[Pin] = ()
    is_checked: bool = True


def resolve_everywhere(release: ReleaseUnderProof, wheel: WheelClaims, extra: str = "") -> dict[Target, Resolution]:
    """Resolve the wheel, or one of its extras, for each target. Several claims share the answer."""
    key = resolve_everywhere, wheel.modules.archive.path, extra
    return release.environments.once(key, lambda: _resolve_all(release, wheel, extra))


def _resolve_all(release: ReleaseUnderProof, wheel: WheelClaims, extra: str) -> dict[Target, Resolution]:
    """Start from the oldest Python, whose pins mostly suit the newer ones too, so that few targets need an engine."""
    host = release.context.project.host
    targets = sorted(wheel.promises.targets, key=lambda target: (target.python, not host.can_run(target.platform)))
    without_extra = resolve_everywhere(release, wheel) if extra else {}
    resolutions: dict[Target, Resolution] = {}
    known: dict[str, Pin] = {}
    for target in targets:
        if extra and without_extra[target].findings:
            continue  # one cause is one finding
        resolutions[target] = _resolve(release, wheel, target, extra, list(known.values()))
        known |= {pin.name: pin for pin in resolutions[target].pins}
    return resolutions


def _resolve(
    release: ReleaseUnderProof, wheel: WheelClaims, target: Target, extra: str, known: Collection[Pin]
) -> Resolution:
    host = release.context.project.host
    interpreter = release.context.engines.interpreter(target.python) if host.can_run(target.platform) else None
    try:
        if interpreter and interpreter in (wheel.oldest, wheel.newest):  # a trial needs this very answer
            selection = release.environments.selection(wheel.modules, host.target(interpreter.python), extra)
        else:
            pins = release.environments.pins(wheel.modules, target)
            selection = replace(pins, preferred=known).for_wheel(extra)
    except Defect as defect:
        return Resolution([_judged(finding, wheel, target, extra, interpreter) for finding in defect.findings])
    except Unavailable as outage:
        if _needs_such_a_machine(target.platform) and not host.can_run(target.platform):
            return Resolution(is_checked=False)
        return Resolution(outage=str(outage))
    return Resolution(pins=selection.evidence_by_pin.keys())


def _needs_such_a_machine(platform: Platform) -> bool:
    return platform.sys_platform == "linux" and platform.machine not in _RESOLVABLE_LINUX


def _judged(
    finding: Finding, wheel: WheelClaims, target: Target, extra: str, interpreter: Interpreter | None
) -> Finding:
    """A failure is only likely where the target is not claimed, or an sdist had to be built on another machine."""
    finding = finding.on(target)
    if extra:
        finding = replace(finding, message=f"with the extra {extra}: {finding.message}")
    is_build_elsewhere = finding.code == Rule.BUILD_FAILED.code and not interpreter
    is_run = interpreter and interpreter in (wheel.oldest, wheel.newest)
    if is_build_elsewhere or (target in wheel.promises.unclaimed and not is_run):
        return as_warning(finding)
    return finding
