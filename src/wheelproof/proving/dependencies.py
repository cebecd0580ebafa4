"""Resolving a wheel's dependencies for each target that it promises to work on."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from wheelproof.locks.closure import EvidenceByPin
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Platform, Target
from wheelproof.proving.compiling import wheels_elsewhere
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import as_warning
from wheelproof.resolver.view import IndexView
from wheelproof.system.interpreters import Interpreter
from wheelproof.trials.pins import NewestPins
from wheelproof.trials.stages import with_extra

_RESOLVABLE_LINUX = ("x86_64", "aarch64")  # uv can resolve for other Linux machines only on such a machine
_SYSTEM_NAMES = {"win32": "Windows", "darwin": "macOS"}


@dataclass(frozen=True)
class Resolution:
    findings: list[Finding] = field(default_factory=list)
    outage: str | None = None
    pins: Collection[Pin] = ()
    why_unchecked: str | None = None

    @property
    def has_failed(self) -> bool:
        return bool(self.findings) and not self.pins


def resolve_everywhere(release: ReleaseUnderProof, wheel: WheelClaims, extra: str = "") -> dict[Target, Resolution]:
    """Resolve the wheel, or one of its extras, for each target. Several claims share the answer."""
    key = resolve_everywhere, wheel.modules.archive.path, extra
    return release.environments.once(key, lambda: _resolve_all(release, wheel, extra))


def _resolve_all(release: ReleaseUnderProof, wheel: WheelClaims, extra: str) -> dict[Target, Resolution]:
    """Start from the oldest Python, whose pins mostly suit the newer ones too, so that few targets need an engine."""
    host = release.host
    targets = sorted(wheel.promises.targets, key=lambda target: (target.python, not host.can_run(target.platform)))
    without_extra = {}
    if extra:
        without_extra = resolve_everywhere(release, wheel)
    resolutions: dict[Target, Resolution] = {}
    known: dict[str, Pin] = {}
    for target in targets:
        plain = without_extra.get(target)
        if plain and plain.has_failed:
            continue  # one cause is one finding
        resolution = _resolve(release, wheel, target, extra, list(known.values()))
        if plain and not resolution.has_failed:
            resolution = _without_warnings_of(plain, resolution)
        resolutions[target] = resolution
        _remember(resolution.pins, known)
    return resolutions


def _without_warnings_of(plain: Resolution, resolution: Resolution) -> Resolution:
    warned = {finding.package for finding in plain.findings}
    return replace(resolution, findings=[new for new in resolution.findings if new.package not in warned])


def _remember(pins: Collection[Pin], known: dict[str, Pin]) -> None:
    """Keep a release's first pin, since only an engine's says which package asked for it."""
    for pin in pins:
        if pin.name not in known or known[pin.name].version != pin.version:
            known[pin.name] = pin


def _resolve(
    release: ReleaseUnderProof, wheel: WheelClaims, target: Target, extra: str, known: Collection[Pin]
) -> Resolution:
    is_local = release.host.can_run(target.platform)
    interpreter = None
    if is_local:
        interpreter = release.context.resolvers.interpreter(target.python)
    run_pythons = [each.python.series for each in wheel.interpreters]
    if target.python in wheel.promises.unreleased and target.python not in run_pythons:
        return Resolution(why_unchecked="it came out after the --exclude-newer date")
    pins = replace(release.environments.pins(wheel.modules, target, NewestPins), preferred=known, guesses=False)
    try:
        chosen = _choose(release, wheel, pins, extra, interpreter)
    except Defect as defect:
        return Resolution([_judged(finding, wheel, target, extra, interpreter) for finding in defect.findings])
    except Unavailable as outage:
        if _needs_such_a_machine(target.platform) and not is_local:
            return Resolution(why_unchecked="its dependencies can be resolved only on such a machine")
        return Resolution(outage=str(outage))
    warnings: list[Finding] = []
    if not is_local:
        warnings += _left_out(wheel, pins.view, chosen)
    elif interpreter and interpreter in wheel.not_run and not extra:
        warnings += _not_compiled(wheel, interpreter)
    return Resolution([finding.on(target) for finding in warnings], pins=chosen.keys())


def _choose(
    release: ReleaseUnderProof, wheel: WheelClaims, pins: NewestPins, extra: str, interpreter: Interpreter | None
) -> EvidenceByPin:
    """Choose the dependencies in the cheapest way: as a trial does anyway, or with no engine, or else with one."""
    first_choices = pins.first_choices(extra, built=pins.preferred)
    if interpreter and interpreter in wheel.interpreters and (first_choices is None or not extra):
        target = release.host.target(interpreter.python)
        return release.environments.selection(wheel.modules, target, extra).evidence_by_pin
    if first_choices is not None:
        return first_choices
    return pins.for_wheel(extra).evidence_by_pin


def _not_compiled(wheel: WheelClaims, interpreter: Interpreter) -> Iterator[Finding]:
    """Say why a Python that this machine has was not run."""
    assert wheel.newest
    for pin in wheel.not_run[interpreter]:
        yield Rule.NO_INSTALLABLE_FILE.at(
            wheel.modules.archive.wheel,
            f"{pin.name} {pin.version} has no wheel for the newest Pythons, so {wheel.newest.python.series} was run",
            f"allow a release that has one; to compile it and run there, add --python {interpreter.python.series}",
            package=pin.name,
            severity="warning",
        )


def _left_out(wheel: WheelClaims, view: IndexView, chosen: EvidenceByPin) -> Iterator[Finding]:
    """Warn of each dependency that has wheels for Linux, but only an sdist for the target's system.

    Wheels for Windows alone show nothing: they are often made just because its users have no compiler.
    """
    system = view.target.platform.sys_platform
    if system not in _SYSTEM_NAMES:
        return
    for pin, systems in wheels_elsewhere(view, chosen).items():
        if "linux" in systems and systems.isdisjoint([system, "any"]):
            yield Rule.NO_INSTALLABLE_FILE.at(
                wheel.modules.archive.wheel,
                f"{pin.name} has wheels for other systems but none for {_SYSTEM_NAMES[system]}, where it may not build",
                f'if it is not needed there, require it with the marker sys_platform != "{system}"',
                package=pin.name,
                severity="warning",
            )


def _needs_such_a_machine(platform: Platform) -> bool:
    return platform.sys_platform == "linux" and platform.machine not in _RESOLVABLE_LINUX


def _judged(
    finding: Finding, wheel: WheelClaims, target: Target, extra: str, interpreter: Interpreter | None
) -> Finding:
    """A failure is only likely where the target is not claimed, or an sdist had to be built on another machine."""
    finding = with_extra(finding.on(target), extra)
    is_build_elsewhere = finding.code == Rule.BUILD_FAILED.code and not interpreter
    is_run = interpreter in wheel.interpreters
    if interpreter in wheel.not_run and finding.code != Rule.BUILD_FAILED.code:
        return finding  # it was to be run, and no compiler would help
    if is_build_elsewhere or (target in wheel.promises.unclaimed and not is_run):
        return as_warning(finding)
    return finding
