"""What the settings and flags change in a lock's dependencies, as its header records it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Header, Lock
from wheelproof.model.pins import parse_requirement
from wheelproof.project.settings import Settings
from wheelproof.system.files import shown


def with_overrides(header: Header, settings: Settings, existing: Sequence[Header]) -> Header:
    """Add the overrides, the exclusions and the choice about extras.

    What a flag has put in a lock stays there until a setting or another flag says otherwise, as its platforms do.
    """
    excluded = set(map(canonicalize_name, settings.exclude or ()))
    unsafe = set(map(str, map(canonicalize_name, settings.chosen_exclude)))
    if settings.exclude is None:
        unsafe.update(name for other in existing for name in other.unsafe)
    keeps_extras = any(other.keeps_extras for other in existing)
    if settings.strip_extras is not None:
        keeps_extras = not settings.strip_extras
    return replace(
        header,
        overrides=tuple(sorted({parse_requirement(text).with_marker for text in settings.overrides})),
        excluded=tuple(sorted(excluded)),
        unsafe=tuple(sorted(unsafe - excluded)),
        keeps_extras=keeps_extras,
    )


def unused_overrides(settings: Settings, locks: Iterable[Lock]) -> Iterator[Finding]:
    """Overrides of packages that none of the locks pins. One with a marker may be there to drop its package."""
    pinned = {pin.name for lock in locks for pin in lock.pins}
    place = Place(shown(settings.root / "pyproject.toml"))
    for override in map(parse_requirement, settings.overrides):
        if override.name not in pinned and not override.marker:
            message = f"the override {override} changes nothing, since nothing needs {override.name}"
            yield Rule.UNUSED_OVERRIDE.at(place, message, package=override.name)
