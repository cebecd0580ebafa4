"""What a lock is made from besides its inputs. Locking and the check for drift share it, so it imports no engine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.lockfile import read_lock
from wheelproof.index.indexes import Indexes
from wheelproof.model.pins import CARRIED, Lock, Option, Pin
from wheelproof.model.platforms import ALIASES, Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.project.named import compiled_predecessor
from wheelproof.project.planning import LockJob, read_existing
from wheelproof.project.project import Project
from wheelproof.project.tool_locks import read_tool_lock
from wheelproof.system.files import absolute


@dataclass(frozen=True)
class Baseline:
    """What a lock is regenerated from."""

    old: Lock | None  # the lock whose pins are kept where they can be
    predecessor: Path | None  # set if `old` is another tool's file, and not the lock's own
    platforms: list[Platform]


def read_baseline(project: Project, job: LockJob) -> Baseline:
    """The old lock and the platforms for a job.

    Our first takes the pins of pip-compile's lock beside the input, or else of the project's uv, Poetry or PDM lock.
    """
    old = read_existing(project, job.path)
    predecessor = None
    if not old:
        predecessor = compiled_predecessor(project.layout, job.spec)
    if predecessor:
        old = read_lock(predecessor, project.reader)
    platforms = platforms_for(project, job.python, old)
    if not old and (theirs := read_tool_lock(project)):
        return Baseline(_lent_pins(theirs), absolute(theirs.path), platforms)
    return Baseline(old, predecessor, platforms)


def _lent_pins(theirs: Lock) -> Lock:
    """The versions and hashes of another tool's lock. Where they come from is for our own settings to say."""
    pins = []
    for pin in theirs.pins:
        if pin.is_exact and not pin.archive:
            pins.append(Pin(pin.name, pin.version, pin.hashes, pin.marker, place=pin.place))
    return Lock(theirs.path, tuple(pins), tool=theirs.tool)


def divergence(ours: Lock, theirs: Lock) -> str | None:
    """A note on the packages that our lock pins at another version than the project's other lock, on any target."""
    header = ours.header
    if not header.python:
        return None
    differing = {}
    for platform in header.platforms:
        target = Target(header.python, platform)
        their_pins = [pin for choice in theirs.choices for pin in choice.active(target) if pin.is_exact]
        releases = {(pin.name, pin.version) for pin in their_pins}
        versions = {pin.name: pin.version for pin in reversed(their_pins)}
        for pin in ours.active(target):
            if pin.name in versions and (pin.name, pin.version) not in releases:
                differing[pin.name] = f"{pin} (not {versions[pin.name]})"
    if not differing:
        return None
    return (
        f"{ours.path} pins other versions than {theirs.path}: {some(differing.values())}; "
        f"to keep them the same, name {theirs.path} in the `constraints` setting"
    )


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
