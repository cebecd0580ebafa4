"""Resolving a wheel's dependencies for each target that it promises to work on."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from wheelproof.engines.view import IndexView
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Pin
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target
from wheelproof.proving.compiling import wheels_elsewhere
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import as_warning
from wheelproof.system.interpreters import Interpreter
from wheelproof.trials.pins import NewestPins
from wheelproof.trials.stages import with_extra
from wheelproof.verifying.evidence import EvidenceByPin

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
    host = release.context.project.host
    targets = sorted(wheel.promises.targets, key=lambda target: (target.python, not host.can_run(target.platform)))
    without_extra = resolve_everywhere(release, wheel) if extra else {}
    resolutions: dict[Target, Resolution] = {}
    known: dict[str, Pin] = {}
    for target in targets:
        if extra and without_extra[target].has_failed:
            continue  # one cause is one finding
        resolution = _resolve(release, wheel, target, extra, list(known.values()))
        if extra and not resolution.has_failed:
            warned = {finding.package for finding in without_extra[target].findings}
            resolution = replace(resolution, findings=[new for new in resolution.findings if new.package not in warned])
        resolutions[target] = resolution
        _remember(resolution.pins, known)
    return resolutions


def _remember(pins: Collection[Pin], known: dict[str, Pin]) -> None:
    """Keep a release's first pin, since only an engine's says which package asked for it."""
    for pin in pins:
        if pin.name not in known or known[pin.name].version != pin.version:
            known[pin.name] = pin


def _resolve(
    release: ReleaseUnderProof, wheel: WheelClaims, target: Target, extra: str, known: Collection[Pin]
) -> Resolution:
    host = release.context.project.host
    interpreter = release.context.engines.interpreter(target.python) if host.can_run(target.platform) else None
    if target.python in wheel.promises.unreleased and target.python not in _run_pythons(wheel):
        return Resolution(why_unchecked="it came out after the --exclude-newer date")
    pins = replace(release.environments.pins(wheel.modules, target, NewestPins), preferred=known, guesses=False)
    try:
        chosen = pins.first_choices(extra, built=known)
        if interpreter and interpreter in (wheel.oldest, wheel.newest) and (chosen is None or not extra):
            # A trial needs this very answer.
            chosen = release.environments.selection(
                wheel.modules, host.target(interpreter.python), extra
            ).evidence_by_pin
        elif chosen is None:
            chosen = pins.for_wheel(extra).evidence_by_pin
    except Defect as defect:
        return Resolution([_judged(finding, wheel, target, extra, interpreter) for finding in defect.findings])
    except Unavailable as outage:
        if _needs_such_a_machine(target.platform) and not host.can_run(target.platform):
            return Resolution(why_unchecked="its dependencies can be resolved only on such a machine")
        return Resolution(outage=str(outage))
    if interpreter and interpreter in wheel.passed_over and not extra:
        return Resolution([finding.on(target) for finding in _not_compiled(wheel, interpreter)], pins=chosen.keys())
    if host.can_run(target.platform):
        return Resolution(pins=chosen.keys())
    warnings = [finding.on(target) for finding in _left_out(wheel, pins.view, chosen)]
    return Resolution(warnings, pins=chosen.keys())


def _run_pythons(wheel: WheelClaims) -> list[Python]:
    return [interpreter.python.series for interpreter in (wheel.oldest, wheel.newest) if interpreter]


def _not_compiled(wheel: WheelClaims, interpreter: Interpreter) -> Iterator[Finding]:
    """Say why a Python that this machine has was not run."""
    assert wheel.newest
    for pin in wheel.passed_over[interpreter]:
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
    is_run = interpreter and interpreter in (wheel.oldest, wheel.newest)
    if interpreter in wheel.passed_over and finding.code != Rule.BUILD_FAILED.code:
        return finding  # it was to be run, and no compiler would help
    if is_build_elsewhere or (target in wheel.promises.unclaimed and not is_run):
        return as_warning(finding)
    return finding
