"""What differs between two locks."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from packaging.version import Version

from wheelproof.model.pins import Lock, Pin
from wheelproof.model.report import Change
from wheelproof.model.text import without_login


def changes_between(old: Lock | None, new: Lock) -> Iterator[Change]:
    before, after = _by_name(old.pins if old else ()), _by_name(new.pins)
    for name in sorted(before.keys() | after.keys()):
        was, now = before.get(name, {}), after.get(name, {})
        gone, come = [key for key in was if key not in now], [key for key in now if key not in was]
        for first, second in zip_longest(gone, come):
            yield Change(name, str(first) if first else None, str(second) if second else None, files=(new.path,))
        for key in (key for key in now if key in was):
            hashes = [frozenset().union(*(pin.hashes for pin in side[key])) for side in (was, now)]
            markers = [{pin.marker for pin in side[key]} for side in (was, now)]
            reason = None
            if markers[0] != markers[1]:
                where = "everywhere" if None in markers[1] else "where " + " or ".join(sorted(map(str, markers[1])))
                reason = f"now applies {where}"
            if reason or hashes[0] != hashes[1]:
                added, removed = len(hashes[1] - hashes[0]), len(hashes[0] - hashes[1])
                yield Change(name, str(key), str(key), reason, added, removed, (new.path,))


def _by_name(pins: Iterable[Pin]) -> dict[str, dict[Version | str, list[Pin]]]:
    found: dict[str, dict[Version | str, list[Pin]]] = {}
    for pin in pins:
        if key := pin.version or (pin.archive and without_login(pin.archive.written)):
            found.setdefault(pin.name, {}).setdefault(key, []).append(pin)
    return found
