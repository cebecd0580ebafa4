"""What a lock is made from besides its inputs."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelproof.formats.locks import read_lock
from wheelproof.index.pool import Indexes
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import CARRIED, VIA_EARLIER_LOCK, Lock, Option
from wheelproof.model.pins import Pin
from wheelproof.model.targets import ALIASES, Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.project.layout import header_of, requirement_files
from wheelproof.project.main_lock import is_unreadable, tool_lock_paths
from wheelproof.project.planning import LockJob, compiled_predecessor, read_existing
from wheelproof.project.project import Project
from wheelproof.system.files import absolute, shown


@dataclass(frozen=True)
class Baseline:
    """What a lock is regenerated from."""

    old: Lock | None  # the lock whose pins are kept where they can be
    predecessor: Path | None  # set if `old` is another tool's file, and not the lock's own
    platforms: list[Platform]
    others: tuple[Path, ...] = ()  # further files that `old` has pins from
    unreadable: tuple[Lock, ...] = ()  # other tools' locks, whose pins would have been kept

    def notes(self) -> Iterator[str]:
        """Tell the user whose pins a first lock starts from, and whose it could not."""
        for lock in self.unreadable:
            cause = lock.problems[0].message
            yield f"the pins of {lock.path} were not taken over, so the new lock may have other versions: {cause}"
        if self.predecessor:
            files = ", ".join(map(shown, (self.predecessor, *self.others)))
            yield f"the pins of {files} were taken over, and {'those were' if self.others else 'it was'} left alone"


def read_baseline(project: Project, job: LockJob) -> Baseline:
    """The old lock and the platforms for a job.

    A first lock starts from pip-compile's lock beside the input, or else from the project's uv, Poetry or PDM lock,
    or else from the pins in its requirements files.
    """
    if old := read_existing(project, job.path):
        return Baseline(old, None, platforms_for(project, job.python, old))
    if predecessor := compiled_predecessor(project.layout, job.spec):
        old = read_lock(predecessor, project.reader)
        return Baseline(old, predecessor, platforms_for(project, job.python, old))
    baseline = _from_tool_lock(project, platforms_for(project, job.python, old=None))
    return baseline if baseline.old else _from_pinned_files(project, job, baseline)


def _from_tool_lock(project: Project, platforms: list[Platform]) -> Baseline:
    unreadable = []
    for path in tool_lock_paths(project.layout.root):
        theirs = read_lock(path, project.reader)
        if is_unreadable(theirs):
            unreadable.append(theirs)
        elif theirs.tool:
            return Baseline(_versions_and_hashes(theirs), absolute(path), platforms, unreadable=tuple(unreadable))
    return Baseline(None, None, platforms, unreadable=tuple(unreadable))


def _from_pinned_files(project: Project, job: LockJob, empty: Baseline) -> Baseline:
    """Where files disagree, the one beside the input wins, then requirements.txt. An input's own pins hold anyway."""
    layout = project.layout
    own = job.inputs.files if job.inputs else set()
    pins: dict[str, list[Pin]] = {}
    used = []
    for path in dict.fromkeys(
        [layout.predecessor(job.spec), layout.root / "requirements.txt", *requirement_files(layout.root)]
    ):
        if not path or path in own or path.suffix != ".txt" or not path.is_file() or header_of(path).is_ours:
            continue
        with contextlib.suppress(UsageError):
            new = [pin for pin in _versions_and_hashes(read_lock(path, project.reader)).pins if pin.name not in pins]
            used += [path] * bool(new)
            for pin in new:
                pins.setdefault(pin.name, []).append(pin)
    if not used:
        return empty
    old = Lock(shown(used[0]), tuple(pin for same in pins.values() for pin in same), is_borrowed=True)
    return replace(empty, old=old, predecessor=used[0], others=tuple(used[1:]))


def _versions_and_hashes(theirs: Lock) -> Lock:
    """What is taken from another tool's lock. Where the pins come from is for our own settings to say."""
    pins = []
    for pin in theirs.pins:
        if pin.is_exact and not pin.archive:
            pins.append(Pin(pin.name, pin.version, pin.hashes, pin.marker, place=pin.place))
    return Lock(theirs.path, tuple(pins), tool=theirs.tool, is_borrowed=True)


def divergence(ours: Lock, theirs: Lock) -> str | None:
    """A note on the packages that our lock pins at another version than the project's other lock, on any target."""
    header = ours.header
    if not header.python:
        return None
    differing = {}
    for platform in header.platforms:
        target = Target(header.python, platform)
        their_versions = _versions_on(theirs, target)
        for pin in ours.active(target):
            versions = their_versions.get(pin.name)
            if versions and pin.version not in versions:
                differing[pin.name] = f"{pin} (not {versions[0]})"
    if not differing:
        return None
    return (
        f"{ours.path} pins other versions than {theirs.path}: {some(differing.values())}; "
        f"to keep them the same, name {theirs.path} in the `constraints` setting"
    )


def _versions_on(lock: Lock, target: Target) -> dict[str, list[Version | None]]:
    """Each package's versions on the target. Groups that conflict may each have their own."""
    versions: dict[str, list[Version | None]] = {}
    for choice in lock.choices:
        for pin in choice.active(target):
            if pin.is_exact:
                versions.setdefault(pin.name, []).append(pin.version)
    return versions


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
    """The old lock's own option lines, unless they only repeat an input or this machine's settings.

    An index line is taken over from another tool's lock, and marked so. In our own lock, an unmarked one goes.
    """
    given = {option.identity for option in input_options}
    kept = []
    for option in old.options:
        if option.name not in CARRIED or option.identity in given:
            continue
        if VIA_EARLIER_LOCK in option.via or (not option.via and option.name.endswith("-binary")):
            kept.append(option)
        elif not option.via and not old.header.is_ours and not is_configured(option):
            kept.append(replace(option, via=(VIA_EARLIER_LOCK,)))
    return kept


def unvouched_lines(old: Lock, options: Iterable[Option]) -> list[Option]:
    """The lines of our own lock that wheelproof did not put there, and that are not among the `options`."""
    wanted = {option.identity for option in options}
    return [line for line in old.options if old.header.is_ours and not line.via and line.identity not in wanted]


def options_for(
    project: Project, indexes: Indexes, old: Lock | None, input_options: list[Option]
) -> tuple[Option, ...]:
    """All the option lines that a lock is made under. A later one overrides an earlier one."""
    options = (*input_options, *project.settings.binary_options())
    if not old:
        return options
    return (*kept_options(old, input_options, indexes.choice.has), *options)
