"""The Pythons and platforms that a wheel is for, by its tags and its classifiers."""

import re
from collections.abc import Iterable

from packaging.version import Version

from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import OLDEST_MINOR, Host, Platform, Target, expand_tags

_PYTHON_CLASSIFIER = re.compile(r"(?ai)Programming Language :: Python :: 3\.(\d{1,3})")
_TAGGED_MINOR = re.compile(r"(?:cp|py)3(\d{1,3})")
# A classifier also stands for those below it, unless one of them is given too.
_SYSTEMS = {
    "OS Independent": ("linux", "macos", "windows"),
    "POSIX": ("linux", "macos"),
    "Unix": ("linux", "macos"),
    "POSIX :: Linux": ("linux",),
    "MacOS": ("macos",),
    "Microsoft": ("windows",),
}
_SYSTEM_CLASSIFIER = re.compile(r"(?i)Operating System :: (.*)")


def serves(wheel: LocalPackage, target: Target, host: Host) -> bool:
    """Whether a wheel is for a target. The default platform stands for this machine, whose libc may be newer."""
    if wheel.fits(target):
        return True
    platform = target.platform
    is_this_machine = platform == platform.at_floor and host.can_run(platform)
    return is_this_machine and wheel.fits(host.target(target.python))


def tagged_minors(wheel: LocalPackage) -> set[int]:
    """The Pythons that the tags name. One that is older than any target counts as the oldest."""
    matches = (_TAGGED_MINOR.fullmatch(tag.interpreter) for tag in expand_tags(wheel.tags or ""))
    return {max(int(match[1]), OLDEST_MINOR) for match in matches if match}


def tagged_platforms(wheel: LocalPackage) -> list[Platform]:
    """The platforms that the tags name, each raised to the usual version if it is older."""
    platforms = set()
    for tag in expand_tags(wheel.tags or ""):
        for machine in ("arm64", "x86_64"):
            try:
                platform = Platform.parse(tag.platform.replace("universal2", machine))
            except UsageError:
                continue  # `any`, or a platform that cannot be a target
            platforms.add(max(platform, platform.at_floor))
    return sorted(platforms)


def is_pure(wheel: LocalPackage) -> bool:
    return any(tag.platform == "any" for tag in expand_tags(wheel.tags or ""))


def best_wheel(wheels: Iterable[LocalPackage], target: Target) -> LocalPackage | None:
    """Of one project's wheels that install on the target, the newest, and then the one whose tags fit best."""
    fitting = sorted(
        (wheel for wheel in wheels if wheel.fits(target)), key=lambda wheel: target.rank(wheel.tags or "") or 0
    )
    return max(fitting, key=lambda wheel: wheel.version or Version("0.dev0"), default=None)


def classified_minors(classifiers: Iterable[str]) -> set[int]:
    """The Pythons that the classifiers name."""
    minors = {int(match[1]) for match in map(_PYTHON_CLASSIFIER.fullmatch, classifiers) if match}
    return {minor for minor in minors if minor >= OLDEST_MINOR}


def classified_platforms(classifiers: Iterable[str]) -> list[Platform]:
    """The platforms that `Operating System ::` classifiers name."""
    systems = [match[1] for match in map(_SYSTEM_CLASSIFIER.fullmatch, classifiers) if match]
    aliases: set[str] = set()
    for system in systems:
        is_narrowed = any(other.startswith(f"{system} :: ") for other in systems)
        family, _, _ = system.partition(" :: ")
        if system in _SYSTEMS and not (system == "POSIX" and is_narrowed):
            aliases.update(_SYSTEMS[system])
        elif family in ("MacOS", "Microsoft"):
            aliases.update(_SYSTEMS[family])
    return [Platform.parse(alias) for alias in sorted(aliases)]
