"""Which targets have a feature of the standard library, and how to say so."""

import functools
from dataclasses import replace

from wheelproof.artifacts.conditions import StdlibName
from wheelproof.inspection import stdlib
from wheelproof.inspection.reading.values import Feature, Use
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Platform, Python, Target

PLATFORMS = tuple(map(Platform.parse, ALIASES))
SYSTEM_NAMES = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}
_MINORS = range(OLDEST_MINOR, stdlib.NEWEST_MINOR + 1)
_FIRST_MINOR_WITH_UNIONS = 10


def has(feature: Feature, target: Target) -> bool | None:
    subject = feature.subject
    if feature.use is Use.UNION:
        return target.python.minor >= _FIRST_MINOR_WITH_UNIONS
    if feature.use is Use.SUBSCRIPT:
        return stdlib.is_subscriptable(subject.module, subject.name, target)
    if subject.attribute:
        return stdlib.has_attribute(subject.module, subject.name, subject.attribute, target)
    if subject.name:
        return stdlib.has_name(subject.module, subject.name, target)
    return stdlib.has_module(subject.module, target)


def features_in(dotted: str) -> list[Feature]:
    """Each way to read a dotted name, or its start, as a standard module with a name and an attribute."""
    parts = dotted.split(".")
    if not stdlib.is_standard(parts[0]):
        return []
    found = []
    for count in range(1, len(parts) + 1):
        module = ".".join(parts[:count])
        rest = parts[count : count + 2]
        found += [Feature(StdlibName(module, *rest[:length])) for length in range(len(rest) + 1)]
    return found


@functools.cache
def _minors_with(feature: Feature, platform: Platform) -> list[int]:
    return [minor for minor in _MINORS if has(feature, Target(Python(minor), platform))]


def is_platform_matter(feature: Feature, target: Target) -> bool:
    """Whether the target lacks the feature because of its platform, rather than its Python."""
    if any(has(feature, replace(target, platform=platform)) for platform in PLATFORMS):
        return True
    is_elsewhere = any(_minors_with(feature, platform) for platform in PLATFORMS)
    return is_elsewhere and not _minors_with(feature, target.platform)


def is_newer_than(feature: Feature, target: Target) -> bool:
    minors = _minors_with(feature, target.platform)
    return bool(minors) and target.python.minor < minors[0]


def absence(feature: Feature, target: Target) -> str:
    """Say where a feature is lacking, in words that are the same for every target that lacks it for this reason."""
    if is_platform_matter(feature, target):
        return _absence_on_platforms(feature)
    minors = _minors_with(feature, target.platform)
    if not minors:
        return "is in no supported Python"
    if is_newer_than(feature, target):
        return f"is new in Python 3.{minors[0]}"
    last = max(minor for minor in minors if minor <= target.python.minor)
    return f"was removed in Python 3.{last + 1}"


def _absence_on_platforms(feature: Feature) -> str:
    minors = {platform: _minors_with(feature, platform) for platform in PLATFORMS}
    anywhere = {minor for each in minors.values() for minor in each}
    lacking = []
    for platform, present in minors.items():
        system = SYSTEM_NAMES[platform.sys_platform]
        gaps = [minor for minor in anywhere if has(feature, Target(Python(minor), platform)) is False]
        if gaps and present and max(gaps) < present[0]:
            lacking.append(f"{system} before Python 3.{present[0]}")
        elif gaps:
            lacking.append(system)
    return f"is not available on {' or '.join(lacking) or 'every platform'}"
