"""The wheel's dependencies resolve for each target that it supports."""

import contextlib
import functools
from collections.abc import Collection, Iterator
from typing import NamedTuple

from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.pins import Pin
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import NEWEST_DEPENDENCIES, Result, Topic
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.project.context import Context
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.selection import Selection, select
from wheelproof.testenv.spec import EnvSpec, Resolved

_RESOLVABLE_LINUX = ("x86_64", "aarch64")  # uv can resolve for other Linux machines only on such a machine
_SYSTEM_NAMES = {"win32": "Windows", "darwin": "macOS"}


def check_dependencies(plan: Plan, context: Context) -> Iterator[Result]:
    for results in parallel(lambda wheel: list(_check(plan, context, wheel)), plan.targets, context.jobs):
        yield from results


def _check(plan: Plan, context: Context, wheel: Wheel) -> Iterator[Result]:
    if not plan.targets[wheel].targets:
        return
    yield from resolve_everywhere(plan, context, wheel)
    with Result(claims=[NEWEST_DEPENDENCIES], package=wheel.name) as result:
        result.add(_virtual_members(context, wheel))
        if not (newest := plan.newest(wheel)):
            result.skip("this machine cannot run the wheel")
        elif is_installed(context, newest):
            packages = counted(len(select(context, newest).evidence_by_pin), "package")
            result.reason = f"{packages} on Python {newest.target.python.series}"
    yield result


class Resolution(NamedTuple):
    result: Result
    pins: Collection[Pin]


def resolve_everywhere(plan: Plan, context: Context, wheel: Wheel, extra: str = "") -> list[Result]:
    """Resolve the wheel, or one of its extras, for each target."""
    return [resolution.result for resolution in _resolutions(plan, context, wheel, extra).values()]


def _resolutions(plan: Plan, context: Context, wheel: Wheel, extra: str = "") -> dict[Target, Resolution]:
    return context.once((_resolutions, wheel, extra), lambda: dict(_resolve_all(plan, context, wheel, extra)))


def _resolve_all(plan: Plan, context: Context, wheel: Wheel, extra: str) -> Iterator[tuple[Target, Resolution]]:
    """Start from the oldest Python, whose pins mostly suit the newer ones too, so that few targets need a resolver."""
    supported = plan.targets[wheel]
    plain = _resolutions(plan, context, wheel) if extra else {}
    running = {
        target: spec
        for spec in (*plan.passed_over, *plan.environments_of(wheel))
        for target in spec.covers
        if spec.wheel is wheel
    }
    known = _added_by(context, plan.newest(wheel), extra)
    for target in sorted(supported.targets, key=lambda target: (target.python, target.platform != supported.home)):
        if extra:
            if plain[target].result.is_cut_short:
                continue  # one cause is one finding
            known = {pin.name: pin for pin in plain[target].pins} | known
        pins: Collection[Pin] = ()
        claims = [Topic(ClaimKind.EXTRA, extra)] if extra else supported.claims([target])
        result = Result(targets=[target], claims=claims, package=wheel.name, how="read")
        result.unclaimed = supported.unbounded if target in running else supported.unclaimed
        spec = EnvSpec(plan.subjects[wheel], target, Resolved(preferred=tuple(known.values())), extra)
        if target in running and not extra:
            spec = running[target]
        if target.python in supported.unreleased and target not in running:
            result.reason = "it came out after the --exclude-newer date"
        else:
            with result:
                pins = _resolve(plan, context, spec, result)
            _remember(pins, known)
            _allow_for_this_machine(context, target, result)
        yield target, Resolution(result, pins)


def _added_by(context: Context, newest: EnvSpec | None, extra: str) -> dict[str, Pin]:
    """The pins that an extra adds on this machine."""
    with contextlib.suppress(Defect, Mismatch, Unavailable):  # resolving for each target reports it
        if newest and extra:
            plain = select(context, newest).versions
            return {
                pin.name: pin
                for pin in select(context, newest.with_extra(extra)).evidence_by_pin
                if pin.name not in plain
            }
    return {}


def _resolve(plan: Plan, context: Context, spec: EnvSpec, result: Result) -> Collection[Pin]:
    selection = select(context, spec)
    if not context.host.can_run(spec.target.platform):
        result.add(_left_out(spec.package, selection))
    for pin in plan.passed_over.get(spec, ()):
        newest = max(each.target.python for each in plan.environments_of(spec.wheel))
        message = f"{pin} has no wheel for the newest Pythons, so {newest.series} was run"
        fix = f"allow a release that has one; to compile it and run there, add --python {spec.target.python.series}"
        result.add([Rule.NO_INSTALLABLE_FILE.at(spec.package, message, fix, package=pin.name, severity="warning")])
    return selection.evidence_by_pin.keys()


def _allow_for_this_machine(context: Context, target: Target, result: Result) -> None:
    """An sdist's metadata may have been built under another Python or system, and uv cannot resolve for every one."""
    platform = target.platform
    is_local = context.host.can_run(platform)
    if result.findings and not (is_local and context.resolvers.interpreter(target.python)):
        result.findings = [
            each.as_warning() if each.code == Rule.BUILD_FAILED.code else each for each in result.findings
        ]
    if (
        result.outages
        and not is_local
        and platform.sys_platform == "linux"
        and platform.machine not in _RESOLVABLE_LINUX
    ):
        result.outages.clear()
        result.reason = "its dependencies can be resolved only on such a machine"


def _remember(pins: Collection[Pin], known: dict[str, Pin]) -> None:
    """Keep a release's first pin, since only a resolver's says which package asked for it."""
    for pin in pins:
        if pin.name not in known or known[pin.name].version != pin.version:
            known[pin.name] = pin


def _left_out(package: LocalPackage, selection: Selection) -> Iterator[Finding]:
    """Warn of each dependency that has wheels for Linux, but only an sdist for the target's system.

    Wheels for Windows alone show nothing: they are often made just because its users have no compiler.
    """
    system = selection.view.target.platform.sys_platform
    for pin, systems in selection.wheels_elsewhere.items():
        if system in _SYSTEM_NAMES and "linux" in systems and systems.isdisjoint([system, "any"]):
            yield Rule.NO_INSTALLABLE_FILE.at(
                package,
                f"{pin.name} has wheels for other systems but none for {_SYSTEM_NAMES[system]}, where it may not build",
                f'if it is not needed there, require it with the marker sys_platform != "{system}"',
                package=pin.name,
                severity="warning",
            )


def _virtual_members(context: Context, wheel: Wheel) -> Iterator[Finding]:
    """Here a member with `package = false` stands for its dependencies, as in uv. A user's installer asks the index."""
    workspace = context.project.workspace
    for name in sorted(wheel.package.dependency_names - {wheel.name}):
        if not workspace or not workspace.is_virtual(name):
            continue
        opening = f"{wheel.name} requires {name}, a member with `package = false`"
        fix = f"make {name} a package and publish it, or list its dependencies in {wheel.name}"
        unresolvable = functools.partial(
            Rule.UNRESOLVABLE.at, wheel.package, fix=fix, package=name, cause=(wheel.name, "virtual", name)
        )
        if context.indexes.pool().project(name).versions:
            yield unresolvable(f"{opening}, so users get the index's {name}, which was not checked", severity="warning")
        else:
            yield unresolvable(f"{opening}, and no index has it")
