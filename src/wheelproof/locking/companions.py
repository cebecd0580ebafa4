"""A lock's companion: its pins for a new lock, what changed in it, and whether it is current."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from wheelproof.formats.companion import asked_of, commit_of, companion_pins
from wheelproof.locking.markers import marker_for_targets
from wheelproof.locking.trees import Expansion
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import Lock, Pin
from wheelproof.model.report import Change
from wheelproof.model.repositories import GitRequest
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.model.via import Via
from wheelproof.system.files import shown
from wheelproof.system.secrets import redact
from wheelproof.verifying.closure import Closure

_Identity = tuple[str, GitRequest, str]


def _identity(pin: Pin) -> _Identity:
    return pin.name, asked_of(pin), commit_of(pin)


def merged_git_pins(expansions: Mapping[Target, Expansion], closures: Mapping[Target, Closure]) -> list[Pin]:
    """One pin for each commit, marked for the targets that need it. `closures` may have early patch releases too."""
    users: dict[_Identity, dict[Target, Pin]] = {}
    for target, closure in closures.items():
        expansion = expansions.get(target) or expansions[Target(target.python.series, target.platform)]
        for pin in expansion.pins:
            if pin.name in closure.reached:
                users.setdefault(_identity(pin), {})[target] = pin
    merged = []
    for members in users.values():
        pin = next(iter(members.values()))
        via: set[Via] = set()
        for target in members:
            via |= closures[target].via(pin.name)
        merged.append(replace(pin, marker=marker_for_targets(members, closures), via=tuple(sorted(via))))
    return merged


def git_changes(old: Sequence[Pin], new: Sequence[Pin], path: Path) -> Iterator[Change]:
    """The commits that came, went or moved."""
    files = (shown(path),)
    before = {(_identity(pin), pin.marker) for pin in old}
    after = {(_identity(pin), pin.marker) for pin in new}
    for name in sorted({pin.name for pin in (*old, *new)}):
        removed = [pin for pin in old if pin.name == name and (_identity(pin), pin.marker) not in after]
        added = [pin for pin in new if pin.name == name and (_identity(pin), pin.marker) not in before]
        for was, now in zip_longest(removed, added):
            reason = redact(_reason(was, now))
            yield Change(name, _commit(was), _commit(now), reason, files=files)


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


def companion_drift(
    lock: Lock, expansions: Mapping[Target, Expansion], closures: Mapping[Target, Closure] | None = None
) -> Iterator[Finding]:
    """Where the companion does not pin what the inputs bring in. `closures` show which offers are taken."""
    pins = companion_pins(lock)
    for target, expansion in expansions.items():
        active = {_identity(pin): pin for pin in pins if target.ever_matches(pin.marker)}
        wanted = {}
        for pin in expansion.pins:
            if closures and target in closures:
                is_used = pin.name in closures[target].reached
            else:
                is_used = any(pin.name == other.name for other in active.values())
            if is_used or pin.name in expansion.reached:
                wanted[_identity(pin)] = pin
        for identity, pin in wanted.items():
            if identity not in active:
                message = f"{pin.name} is needed at {commit_of(pin)}, which the companion of {lock.path} does not pin"
                yield Rule.STALE.at(Place(lock.path), message, package=pin.name).on(target)
        for pin in active.values():
            if all(pin.name != other.name for other in wanted.values()) and not expansion.inputs.is_partial:
                yield Rule.UNUSED_PIN.at(pin, f"{pin.name} is pinned, but nothing asks for it from git").on(target)
