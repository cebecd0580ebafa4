"""The Pythons and platforms that a wheel promises to work on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from wheelproof.artifacts.modules import Modules
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.inspection.targets import classified_minors, serves, tagged_minors, tagged_platforms
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Host, Platform, Python, Target, expand_tags
from wheelproof.project.settings import Settings

_SYSTEM_CLASSIFIER = re.compile(r"(?i)Operating System :: (.*)")
_YEAR_OF_3_0 = 2011  # had there always been one release a year
_AUGUST = 8
# A classifier also stands for those below it, unless one of them is given too.
_SYSTEMS = {
    "OS Independent": ("linux", "macos", "windows"),
    "POSIX": ("linux", "macos"),
    "Unix": ("linux", "macos"),
    "POSIX :: Linux": ("linux",),
    "MacOS": ("macos",),
    "Microsoft": ("windows",),
}


@dataclass(frozen=True)
class Promises:
    targets: Sequence[Target]
    unclaimed: Collection[Target]  # those that the metadata allows but does not name, where a fault is a warning
    names_platforms: bool
    named_pythons: Collection[Python] = ()  # by the user, or by a classifier
    unreleased: Collection[Python] = ()  # at the --exclude-newer date, so no dependency of that day was made for them

    @property
    def pythons(self) -> list[Python]:
        return sorted({target.python for target in self.targets})

    @property
    def platforms(self) -> list[Platform]:
        return sorted({target.platform for target in self.targets})


def promises_of(modules: Modules, settings: Settings, host: Host, cutoff: datetime | None = None) -> Promises:
    """What the flags or the settings say, or else the wheel's metadata."""
    wheel = modules.archive.wheel
    classified = {minor for minor in classified_minors(modules.archive) if minor >= OLDEST_MINOR}
    stated_pythons = settings.chosen_pythons or settings.python
    pythons = stated_pythons or _allowed_pythons(wheel, classified, host)
    named_platforms = settings.chosen_platforms or settings.platforms or _named_platforms(modules)
    platforms = named_platforms or _every_platform(wheel, host)
    candidates = {Target(python, platform) for python in pythons for platform in platforms}
    targets = sorted(target for target in candidates if serves(wheel, target, host))
    newest = _newest_claimed(wheel, targets, classified, host)

    def is_claimed(target: Target) -> bool:
        is_python_claimed = bool(stated_pythons) or target.python.minor <= newest
        return is_python_claimed and (bool(named_platforms) or host.can_run(target.platform))

    unclaimed = {target for target in targets if not is_claimed(target)}
    named_pythons = set(stated_pythons or map(Python, classified))
    later = sorted({target.python for target in targets})[1:]
    return Promises(
        targets=targets,
        unclaimed=unclaimed,
        names_platforms=bool(named_platforms),
        named_pythons=named_pythons,
        unreleased={python for python in later if python not in named_pythons and is_unreleased(python, cutoff)},
    )


def is_unreleased(python: Python, day: datetime | None) -> bool:
    """Whether a Python had not reached its first release candidate. Since 3.8, one comes each August."""
    return day is not None and (day.year, day.month) < (_YEAR_OF_3_0 + python.minor, _AUGUST)


def platform_name(platform: Platform) -> str:
    """`linux`, `macos` or `windows` for the usual three, and otherwise the tag."""
    return next((alias for alias, tag in ALIASES.items() if tag == str(platform)), str(platform))


def _allowed_pythons(wheel: LocalPackage, classified: Collection[int], host: Host) -> list[Python]:
    """Those that Requires-Python and the tags allow. If they say nothing, the classifiers', or else the running one."""
    if not wheel.requires_python and not tagged_minors(wheel):
        return [Python(minor) for minor in classified] or [host.python.series]
    minors = range(OLDEST_MINOR, max(NEWEST_MINOR, host.python.minor) + 1)
    free_threaded = [Python(minor, free_threaded=True) for minor in minors if f"cp3{minor}t" in (wheel.tags or "")]
    return [*map(Python, minors), *free_threaded]


def _newest_claimed(wheel: LocalPackage, targets: Sequence[Target], classified: Collection[int], host: Host) -> int:
    """A cap claims each Python below it. With none, a wheel cannot have meant Pythons that were yet to come."""
    minors = {target.python.minor for target in targets}
    if not Python(NEWEST_MINOR + 1).satisfies(wheel.requires_python):
        return NEWEST_MINOR
    named = {*classified, *tagged_minors(wheel), host.python.minor} & minors
    return max(named, default=min(minors, default=OLDEST_MINOR))


def is_pure(wheel: LocalPackage) -> bool:
    return any(tag.platform == "any" for tag in expand_tags(wheel.tags or ""))


def _named_platforms(modules: Modules) -> list[Platform]:
    archive = modules.archive
    if not is_pure(archive.wheel):
        return tagged_platforms(archive.wheel)
    matches = map(_SYSTEM_CLASSIFIER.fullmatch, archive.classifiers)
    return classified_platforms([match[1] for match in matches if match])


def classified_platforms(systems: Collection[str]) -> list[Platform]:
    """The platforms that `Operating System ::` classifiers name."""
    aliases: set[str] = set()
    for system in systems:
        is_narrowed = any(other.startswith(f"{system} :: ") for other in systems)
        family, _, _ = system.partition(" :: ")
        if system in _SYSTEMS and not (system == "POSIX" and is_narrowed):
            aliases.update(_SYSTEMS[system])
        elif family in ("MacOS", "Microsoft"):
            aliases.update(_SYSTEMS[family])
    return [Platform.parse(alias) for alias in sorted(aliases)]


def _every_platform(wheel: LocalPackage, host: Host) -> list[Platform]:
    if not is_pure(wheel):
        return []
    return [host.platform.at_floor, *map(Platform.parse, ALIASES)]
