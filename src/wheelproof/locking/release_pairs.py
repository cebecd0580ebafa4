"""Pairing the releases of an old lock with those of a new one, for `lock` and `diff` to describe."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from packaging.version import Version

from wheelproof.model.pins import Pin
from wheelproof.model.report import Change

# A pin's version, or for a pin with none, a text that says where it comes from.
ReleaseKey = Version | str
PinsByRelease = dict[ReleaseKey, list[Pin]]


@dataclass(frozen=True)
class ReleasePair:
    """A release of a package, and the one that takes its place. `old` is None if it came, and `new` if it went."""

    package: str
    old: ReleaseKey | None
    new: ReleaseKey | None
    old_pins: Sequence[Pin]
    new_pins: Sequence[Pin]

    @property
    def is_kept(self) -> bool:
        return self.old == self.new

    @property
    def has_same_hashes(self) -> bool:
        return _hashes(self.old_pins) == _hashes(self.new_pins)

    def as_change(self, reason: str | None = None) -> Change:
        """The pair as a report shows it. Hashes are counted only for a release that was kept."""
        old = _text(self.old)
        new = _text(self.new)
        if not self.is_kept:
            return Change(self.package, old, new, reason)
        added = _hashes(self.new_pins) - _hashes(self.old_pins)
        removed = _hashes(self.old_pins) - _hashes(self.new_pins)
        return Change(self.package, old, new, reason, hashes_added=len(added), hashes_removed=len(removed))


def by_package(pins: Iterable[Pin], release_of: Callable[[Pin], ReleaseKey | None]) -> dict[str, PinsByRelease]:
    """Group pins by package, and then by release. A pin with no release is left out."""
    packages: dict[str, PinsByRelease] = {}
    for pin in pins:
        if release := release_of(pin):
            releases = packages.setdefault(pin.name, {})
            releases.setdefault(release, []).append(pin)
    return packages


def release_pairs(before: Mapping[str, PinsByRelease], after: Mapping[str, PinsByRelease]) -> Iterator[ReleasePair]:
    """For each package in order of name, the releases that came or went, and then those that were kept."""
    for name in sorted(before.keys() | after.keys()):
        was = before.get(name, {})
        now = after.get(name, {})
        removed = [release for release in was if release not in now]
        added = [release for release in now if release not in was]
        for old, new in zip_longest(removed, added):
            yield ReleasePair(name, old, new, was.get(old, ()), now.get(new, ()))
        for release in now:
            if release in was:
                yield ReleasePair(name, release, release, was[release], now[release])


def _hashes(pins: Iterable[Pin]) -> set[str]:
    hashes: set[str] = set()
    for pin in pins:
        hashes |= pin.hashes
    return hashes


def _text(release: ReleaseKey | None) -> str | None:
    if release is None:
        return None
    return str(release)
