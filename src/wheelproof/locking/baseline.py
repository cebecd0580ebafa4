"""What a lock is made from besides its inputs. Locking and the check for drift share it, so it imports no engine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.lockfile import read_lock
from wheelproof.index.indexes import Indexes
from wheelproof.model.pins import CARRIED, Lock, Option, Pin
from wheelproof.model.targets import ALIASES, Platform, Python, Target
from wheelproof.project.named import compiled_predecessor
from wheelproof.project.planning import LockJob, read_existing
from wheelproof.project.project import Project


@dataclass(frozen=True)
class Baseline:
    """What a lock is regenerated from."""

    old: Lock | None  # the lock whose pins are kept where they can be
    predecessor: Path | None  # set if `old` is pip-compile's file, and not the lock's own
    platforms: list[Platform]


def read_baseline(project: Project, job: LockJob) -> Baseline:
    """The old lock and the platforms for a job. pip-compile's lock beside the input lends its pins to our first."""
    old = read_existing(project, job.path)
    predecessor = None
    if not old:
        predecessor = compiled_predecessor(project.layout, job.spec)
    if predecessor:
        old = read_lock(predecessor, project.reader)
    return Baseline(old, predecessor, platforms_for(project, job.python, old))


def platforms_for(project: Project, python: Python, old: Lock | None) -> list[Platform]:
    """The platforms that a lock is made for. Flags add to them, and only the settings take one out."""
    covered = project.settings.platforms
    if old and not covered:
        covered = old.header.platforms
    platforms = {*covered, *project.settings.chosen_platforms}
    if not platforms:
        platforms.update(project.platforms(project.headers()))
    if old and not covered:
        # Another tool's lock records no platforms, but its markers show that it serves others.
        for platform in map(Platform.parse, ALIASES):
            if _pins_on(old, python, [platform]) - _pins_on(old, python, platforms):
                platforms.add(platform)
    return sorted(platforms)


def _pins_on(lock: Lock, python: Python, platforms: Iterable[Platform]) -> set[Pin]:
    pins = set()
    for platform in platforms:
        pins.update(lock.active(Target(python, platform)))
    return pins


def kept_options(old: Lock, input_options: Iterable[Option], is_configured: Callable[[Option], bool]) -> list[Option]:
    """The old lock's own option lines. One that only repeats an input or this machine's settings goes."""
    given = {option.identity for option in input_options}
    kept = []
    for option in old.options:
        if option.name not in CARRIED or option.via:
            continue
        if option.identity not in given and not is_configured(option):
            kept.append(option)
    return kept


def options_for(
    project: Project, indexes: Indexes, old: Lock | None, input_options: list[Option]
) -> tuple[Option, ...]:
    """All the option lines that a lock is made under. A later one overrides an earlier one."""
    options = (*input_options, *project.settings.binary_options())
    if not old:
        return options
    return (*kept_options(old, input_options, indexes.choice.has), *options)
