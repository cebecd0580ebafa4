"""A lock's companion: its pins for a new lock, what changed in it, and whether it is current."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from wheelproof.formats.companion import (
    asked_of,
    commit_of,
    companion_path,
    companion_pins,
    is_companion,
    write_companion,
)
from wheelproof.locking.markers import marker_for_targets
from wheelproof.locking.trees import Expansion
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Lock
from wheelproof.model.pins import Pin
from wheelproof.model.report import Change
from wheelproof.model.repositories import GitRequest
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.model.via import Via
from wheelproof.system.files import read_bytes, shown
from wheelproof.system.secrets import redact
from wheelproof.verifying.closure import Closure

_Identity = tuple[str, GitRequest, str]


@dataclass(frozen=True)
class StagedCompanion:
    """What becomes of a lock's companion when the lock is moved into place."""

    pins: list[Pin]
    texts: dict[Path, bytes | None]  # to be written, or with None removed
    changes: list[Change]


def _identity(pin: Pin) -> _Identity:
    return pin.name, asked_of(pin), commit_of(pin)


def merged_git_pins(expansions: Mapping[Target, Expansion], closures: Mapping[Target, Closure]) -> list[Pin]:
    """One pin for each commit, marked for the targets that need it. `closures` may have early patch releases too."""
    users: dict[_Identity, dict[Target, Pin]] = {}
    for target, closure in closures.items():
        expansion = next(found for named, found in expansions.items() if target.platform.is_release_of(named.platform))
        for pin in expansion.pins:
            if pin.name in closure.reached:
                users.setdefault(_identity(pin), {})[target] = pin
    return [_merged(members, closures) for members in users.values()]


def _merged(members: Mapping[Target, Pin], closures: Mapping[Target, Closure]) -> Pin:
    pin = next(iter(members.values()))
    via: set[Via] = set()
    for target in members:
        via |= closures[target].via(pin.name)
    return replace(pin, marker=marker_for_targets(members, closures), via=tuple(sorted(via)))


def stage_companion(lock: Path, old: Lock | None, pins: list[Pin]) -> StagedCompanion:
    """Work out how the companion must change to hold these pins. Raises UsageError if a user's file has its name."""
    path = companion_path(lock)
    present = None
    if path.exists():
        present = read_bytes(path).replace(b"\r\n", b"\n")
    is_named_by_lock = old and old.header.companion == path.name
    if present and not is_named_by_lock and not is_companion(present):
        if pins:
            raise UsageError(f"{shown(path)} is in the way of the lock's companion: rename it")
        return StagedCompanion(pins=[], texts={}, changes=[])
    wanted = None
    if pins:
        wanted = write_companion(pins, path).encode()
    texts = {}
    if wanted != present:
        texts[path] = wanted
    changes = list(_changes(companion_pins(old), pins, path))
    return StagedCompanion(pins, texts, changes)


def _changes(old: Sequence[Pin], new: Sequence[Pin], path: Path) -> Iterator[Change]:
    """The commits that came, went or moved."""
    removed = _absent_from(new, old)
    added = _absent_from(old, new)
    for name in sorted(removed.keys() | added.keys()):
        for was, now in zip_longest(removed.get(name, ()), added.get(name, ())):
            reason = redact(_reason(was, now))
            yield Change(name, _commit(was), _commit(now), reason, files=(shown(path),))


def _absent_from(others: Sequence[Pin], pins: Sequence[Pin]) -> dict[str, list[Pin]]:
    """The `pins` that `others` lack, or have under another marker, by package."""
    present = {(_identity(pin), pin.marker) for pin in others}
    absent: dict[str, list[Pin]] = {}
    for pin in pins:
        if (_identity(pin), pin.marker) not in present:
            absent.setdefault(pin.name, []).append(pin)
    return absent


def _commit(pin: Pin | None) -> str | None:
    if not pin:
        return None
    return commit_of(pin)


def _reason(was: Pin | None, now: Pin | None) -> str:
    if not now:
        return "nothing asks for it from git any more"
    if not was:
        return f"needed by {some(via.name for via in now.via if not via.is_constraint)}"
    if asked_of(was) != asked_of(now):
        return f"now asked for from {asked_of(now)}"
    if commit_of(was) != commit_of(now):
        return f"{now.specifier or 'the default branch'} has moved"
    if now.marker:
        return f"now applies where {now.marker}"
    return "now applies everywhere"


def companion_drift(lock: Lock, expansions: Mapping[Target, Expansion]) -> Iterator[Finding]:
    """Where the companion does not pin what the inputs bring in."""
    pins = companion_pins(lock)
    for target, expansion in expansions.items():
        active = {_identity(pin): pin for pin in pins if target.ever_matches(pin.marker)}
        used = {*expansion.reached, *(pin.name for pin in active.values())}
        wanted = [pin for pin in expansion.pins if pin.name in used]
        for pin in wanted:
            if _identity(pin) not in active:
                message = f"{pin.name} is needed at {commit_of(pin)}, which the companion of {lock.path} does not pin"
                yield Rule.STALE.at(Place(lock.path), message, package=pin.name).on(target)
        if expansion.inputs.is_partial:
            continue
        wanted_names = {pin.name for pin in wanted}
        for pin in active.values():
            if pin.name not in wanted_names:
                yield Rule.UNUSED_PIN.at(pin, f"{pin.name} is pinned, but nothing asks for it from git").on(target)
