"""Choosing targets: those of a run, and those that a wheel supports."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import SupportedTargets
from wheelproof.dist.targets import (
    classified_minors,
    classified_platforms,
    is_pure,
    serves,
    tagged_minors,
    tagged_platforms,
)
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, YEAR_OF_3_0, Platform, Python, Target
from wheelproof.project.context import Context
from wheelproof.project.layout import header_of

_AUGUST = 8


def run_targets(context: Context, lock: Path | None) -> list[Target]:
    """The project's targets. A lock that the command line names takes the place of the project's."""
    return context.project.targets([header_of(lock)] if lock else context.project.headers())


def within_range(context: Context, targets: Sequence[Target], required: str | None, *, may_move: bool) -> list[Target]:
    """The targets whose Python is in a range. If none is, the oldest Python in it that is here may stand in."""
    allowed = [target for target in targets if target.python.satisfies(required)]
    if not allowed and may_move:
        for interpreter in context.interpreters(map(Python, range(OLDEST_MINOR, NEWEST_MINOR + 1)), required):
            python = interpreter.python.series if interpreter.python.series.satisfies(required) else interpreter.python
            return sorted({Target(python, target.platform) for target in targets})
    return allowed


def supported_in_run(context: Context, wheel: Wheel, run: Sequence[Target]) -> SupportedTargets:
    """For `run` and `test`: the run's targets, and each other Python that the wheel allows on the same platforms."""
    pythons = {target.python for target in run}
    supported = _supported(context, wheel, pythons, {target.platform for target in run})
    return supported if supported.targets else _supported(context, wheel, pythons, tagged_platforms(wheel.package)[:1])


def supported_in_proof(context: Context, wheel: Wheel) -> SupportedTargets:
    """For `prove`: all that the wheel claims, and what the settings add. Only flags narrow it."""
    settings, host = context.settings, context.host
    package = wheel.package
    claimed = classified_platforms(wheel.archive.classifiers) if is_pure(package) else tagged_platforms(package)
    named = settings.chosen_platforms or [*claimed, *settings.platforms]
    unnamed = []
    if is_pure(package) and not claimed and not settings.chosen_platforms:
        unnamed = [host.platform.at_floor, *map(Platform.parse, ALIASES)]
    pythons = settings.chosen_pythons or settings.python
    supported = _supported(context, wheel, pythons, {*named, *unnamed}, is_proof=True)
    elsewhere = [each for each in supported.targets if each.platform not in named and not host.can_run(each.platform)]
    later = [python for python in supported.pythons[1:] if python not in supported.named_pythons]
    return replace(
        supported,
        unclaimed={*supported.unclaimed, *elsewhere},
        names_platforms=bool(named),
        unreleased={python for python in later if is_unreleased(python, context.indexes.cutoff)},
    )


def _supported(
    context: Context,
    wheel: Wheel,
    stated: Collection[Python],
    platforms: Collection[Platform],
    *,
    is_proof: bool = False,
) -> SupportedTargets:
    package, host = wheel.package, context.host

    def served(pythons: Iterable[Python]) -> list[Target]:
        targets = {Target(python, platform) for python in pythons for platform in platforms}
        return sorted(target for target in targets if serves(package, target, host))

    classified = classified_minors(wheel.archive.classifiers)
    minors = range(OLDEST_MINOR, max(NEWEST_MINOR, host.python.minor) + 1)
    free_threaded = [Python(minor, free_threaded=True) for minor in minors if f"cp3{minor}t" in (package.tags or "")]
    taken = {python.series for python in stated}
    others = (
        [] if is_proof and context.settings.chosen_pythons else served({*map(Python, minors), *free_threaded} - taken)
    )
    fitting = {target.python.minor for target in (*served(stated), *others)}

    named = {*(python.minor for python in stated), *classified, *tagged_minors(package)} & fitting
    if is_proof and (package.requires_python or not named or tagged_minors(package)):
        named |= {host.python.minor} & fitting
    newest = max(named, default=min(fitting, default=OLDEST_MINOR))
    if not Python(NEWEST_MINOR + 1).satisfies(package.requires_python):
        newest = NEWEST_MINOR  # a cap claims each Python below it
    if not package.requires_python:  # nothing says that the wheel is for Pythons older than those that are named
        others = [target for target in others if target.python.minor >= min(named, default=OLDEST_MINOR)]

    targets = sorted([*served(stated), *others])
    unclaimed = [target for target in others if target.python.minor > newest]
    used = sorted({target.platform for target in targets})
    return SupportedTargets(
        targets=targets,
        home=next(filter(host.can_run, used), min(used, default=None)),
        unclaimed=unclaimed,
        unbounded=() if package.requires_python else unclaimed,
        named_pythons={*stated, *map(Python, classified)},
    )


def is_unreleased(python: Python, day: datetime | None) -> bool:
    """Whether a Python had not reached its first release candidate. Since 3.8, one comes each August."""
    return day is not None and (day.year, day.month) < (YEAR_OF_3_0 + python.minor, _AUGUST)
