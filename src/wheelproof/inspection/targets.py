"""Choosing the targets that a wheel is read for."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from wheelproof.artifacts.archive import Archive
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import OLDEST_MINOR, Host, Platform, Python, Target, expand_tags

_PYTHON_CLASSIFIER = re.compile(r"(?ai)Programming Language :: Python :: 3\.(\d{1,3})")
_TAGGED_MINOR = re.compile(r"(?:cp|py)3(\d{1,3})")


@dataclass(frozen=True)
class ReadingTargets:
    targets: list[Target]
    unclaimed: list[Target]  # those of `targets` that are allowed, but newer than any Python that is claimed
    too_new: list[Target]  # of the run, and past the tables of the standard library


def classified_minors(archive: Archive) -> set[int]:
    """The Pythons that the wheel's classifiers name."""
    matches = map(_PYTHON_CLASSIFIER.fullmatch, archive.classifiers)
    return {int(match[1]) for match in matches if match}


def serves(wheel: LocalPackage, target: Target, host: Host) -> bool:
    """Whether a wheel is for a target. The default platform stands for this machine, whose libc may be newer."""
    if wheel.fits(target):
        return True
    platform = target.platform
    is_this_machine = platform == platform.at_floor and host.can_run(platform)
    return is_this_machine and wheel.fits(host.target(target.python))


def reading_targets(
    wheel: LocalPackage, run: Sequence[Target], classified: Collection[int], host: Host
) -> ReadingTargets:
    """The run's targets that the wheel is for, and each other Python that it allows on the same platforms."""
    asked = [target for target in run if serves(wheel, target, host)]
    allowed = _allowed(wheel, sorted({target.platform for target in run}), host)
    if not allowed and not asked:
        allowed = _allowed(wheel, tagged_platforms(wheel)[:1], host)
    claimed = {target.python.minor for target in run} | set(classified) | tagged_minors(wheel)
    claimed &= {target.python.minor for target in [*allowed, *asked]}
    if allowed and (wheel.requires_python or not claimed):
        claimed.add(allowed[0].python.minor)
    # With no Requires-Python, nothing says that the wheel is for Pythons older than those that are named.
    oldest = min(claimed, default=OLDEST_MINOR)
    newest = max(claimed, default=NEWEST_MINOR)
    taken = {(target.python.minor, target.platform) for target in asked}
    new_enough = [target for target in allowed if target.python.minor >= oldest]
    others = [target for target in new_enough if (target.python.minor, target.platform) not in taken]
    return ReadingTargets(
        targets=sorted(target for target in [*asked, *others] if target.python.minor <= NEWEST_MINOR),
        unclaimed=[target for target in others if target.python.minor > newest],
        too_new=[target for target in asked if target.python.minor > NEWEST_MINOR],
    )


def _allowed(wheel: LocalPackage, platforms: Sequence[Platform], host: Host) -> list[Target]:
    """One target for each Python and platform that the wheel installs on, oldest first."""
    allowed = []
    for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1):
        for platform in platforms:
            for python in _builds(wheel, minor):
                target = Target(python, platform)
                if serves(wheel, target, host):
                    allowed.append(target)
                    break
    return allowed


def _builds(wheel: LocalPackage, minor: int) -> Iterator[Python]:
    yield Python(minor)
    if f"cp3{minor}t" in (wheel.tags or ""):
        yield Python(minor, free_threaded=True)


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
