"""The pins that `lock` changed. `differences` compares two locks in full."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from packaging.version import Version

from wheelproof.model.pins import Lock, Pin
from wheelproof.model.report import Change
from wheelproof.model.text import without_login
from wheelproof.system.secrets import redact

# One package's pins, by their version, or by their location if they have none.
_Releases = dict[Version | str, list[Pin]]


def changes_between(old: Lock | None, new: Lock) -> Iterator[Change]:
    """List the changes by package: first versions that came or went, then those with other hashes or markers."""
    before = _by_name(old.pins) if old else {}
    after = _by_name(new.pins)
    if old and old.tool:
        before = _not_taken_over(before, after)
    for name in sorted(before.keys() | after.keys()):
        was = before.get(name, {})
        now = after.get(name, {})
        yield from _moved(name, was, now, new.path)
        yield from _amended(name, was, now, new.path)


def _not_taken_over(lent: dict[str, _Releases], after: dict[str, _Releases]) -> dict[str, _Releases]:
    """Of another tool's pins, those that had to move. The rest are new to our lock, or were never meant for it."""
    return {name: was for name, was in lent.items() if name in after and was.keys().isdisjoint(after[name])}


def _moved(name: str, was: _Releases, now: _Releases, path: str) -> Iterator[Change]:
    removed = [str(release) for release in was if release not in now]
    added = [str(release) for release in now if release not in was]
    for old, new in zip_longest(removed, added):
        yield Change(name, old, new, files=(path,))


def _amended(name: str, was: _Releases, now: _Releases, path: str) -> Iterator[Change]:
    for release, new_pins in now.items():
        if release not in was:
            continue
        old_hashes = _hashes(was[release])
        new_hashes = _hashes(new_pins)
        reason = _marker_change(was[release], new_pins)
        if reason or old_hashes != new_hashes:
            yield Change(
                package=name,
                old=str(release),
                new=str(release),
                reason=reason,
                hashes_added=len(new_hashes - old_hashes),
                hashes_removed=len(old_hashes - new_hashes),
                files=(path,),
            )


def _hashes(pins: list[Pin]) -> set[str]:
    hashes: set[str] = set()
    for pin in pins:
        hashes |= pin.hashes
    return hashes


def _marker_change(old_pins: list[Pin], new_pins: list[Pin]) -> str | None:
    markers = {pin.marker for pin in new_pins}
    if markers == {pin.marker for pin in old_pins}:
        return None
    if None in markers:
        return "now applies everywhere"
    condition = " or ".join(sorted(map(str, markers)))
    return f"now applies where {condition}"


def _by_name(pins: Iterable[Pin]) -> dict[str, _Releases]:
    found: dict[str, _Releases] = {}
    for pin in pins:
        if release := _release(pin):
            releases = found.setdefault(pin.name, {})
            releases.setdefault(release, []).append(pin)
    return found


def _release(pin: Pin) -> Version | str | None:
    if pin.version:
        return pin.version
    if pin.archive:
        return redact(without_login(pin.archive.written))
    return None
