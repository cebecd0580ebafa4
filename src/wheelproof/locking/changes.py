"""The pins that `lock` changed. `differences` compares two locks in full."""

from collections.abc import Iterator
from dataclasses import replace

from wheelproof.locking.release_pairs import PinsByRelease, ReleaseKey, ReleasePair, by_package, release_pairs
from wheelproof.model.locks import Lock
from wheelproof.model.pins import Pin
from wheelproof.model.report import Change
from wheelproof.model.text import without_login
from wheelproof.system.secrets import redact


def changes_between(old: Lock | None, new: Lock) -> Iterator[Change]:
    """List the changes by package: first versions that came or went, then those with other hashes or markers."""
    after = by_package(new.pins, _release)
    for pair in release_pairs(_compared_releases(old, after), after):
        reason = None
        if pair.is_kept:
            reason = _marker_change(pair)
            if not reason and pair.has_same_hashes:
                continue
        yield replace(pair.as_change(reason), files=(new.path,))


def _compared_releases(old: Lock | None, after: dict[str, PinsByRelease]) -> dict[str, PinsByRelease]:
    """The old releases to compare the new ones with.

    Of another tool's lock, only those that had to move count. The rest are new to our lock, or were never meant for it.
    """
    if not old:
        return {}
    before = by_package(old.pins, _release)
    if not old.tool:
        return before
    moved = {}
    for name, releases in before.items():
        if name in after and releases.keys().isdisjoint(after[name]):
            moved[name] = releases
    return moved


def _marker_change(pair: ReleasePair) -> str | None:
    markers = {pin.marker for pin in pair.new_pins}
    if markers == {pin.marker for pin in pair.old_pins}:
        return None
    if None in markers:
        return "now applies everywhere"
    condition = " or ".join(sorted(map(str, markers)))
    return f"now applies where {condition}"


def _release(pin: Pin) -> ReleaseKey | None:
    if pin.version:
        return pin.version
    if pin.archive:
        return redact(without_login(pin.archive.written))
    return None
