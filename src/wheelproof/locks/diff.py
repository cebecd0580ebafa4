"""Everything that differs between two locks: their pins, constraints, option lines and targets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from packaging.version import Version

from wheelproof.model.locks import Lock
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    GitOrigin,
    IndexOrigin,
    ListedFile,
    Origin,
    subdirectory_fragment,
)
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.report import Change
from wheelproof.model.text import some, without_login
from wheelproof.system.secrets import redact

# Among these, a later line overrides an earlier one.
_ORDERED_OPTIONS = ("--index-url", "--extra-index-url", "--only-binary", "--no-binary")


def differences(old: Lock, new: Lock) -> list[Change]:
    """List the changes, with no secret in them. An option line stands under the option's name."""
    return [*content_differences(old, new), *(_redacted(change, new.path) for change in _target_changes(old, new))]


def content_differences(old: Lock, new: Lock) -> list[Change]:
    """The same, without the targets in the headers."""
    old = _with_every_choice(old)
    new = _with_every_choice(new)
    if _format(old) != _format(new):
        old = _in_shared_terms(old)
        new = _in_shared_terms(new)
    changes = [
        *pin_differences(old, new),
        *_value_changes(_constraints(old), _constraints(new)),
        *_value_changes(_options(old), _options(new)),
        *_order_changes(old, new),
        *_value_changes(_scope(old), _scope(new)),
    ]
    return [_redacted(change, new.path) for change in changes]


def _format(lock: Lock) -> str:
    if lock.tool:
        return lock.tool.name
    if lock.path.lower().endswith(".toml"):
        return "pylock"
    return "requirements"


def _with_every_choice(lock: Lock) -> Lock:
    """The lock with the pins of its conflicting groups and extras too."""
    if not lock.alternatives or not lock.tool:  # each choice of a pylock.toml has all of its entries
        return lock
    pins = dict.fromkeys(pin for choice in lock.choices for pin in choice.pins)
    return replace(lock, pins=tuple(pins))


def _in_shared_terms(lock: Lock) -> Lock:
    """The lock without what only some formats can say, which would otherwise make every pin a change."""
    pins = []
    for pin in lock.pins:
        origin = pin.origin
        if isinstance(origin, IndexOrigin):
            origin = IndexOrigin()
        pins.append(replace(pin, origin=origin, requires_python=None, groups=frozenset()))
    if lock.tool:
        pins = [replace(pin, extras=frozenset(), stated_marker=None) for pin in pins]
        lock = replace(lock, members=(), extras=(), groups=(), default_groups=())
    return replace(lock, pins=tuple(pins), requires_python=None, environments=())


def _redacted(change: Change, path: str) -> Change:
    return replace(
        change,
        old=change.old and redact(change.old),
        new=change.new and redact(change.new),
        reason=change.reason and redact(change.reason),
        files=(path,),
    )


def _value_changes(before: dict[str, list[str]], after: dict[str, list[str]]) -> Iterator[Change]:
    """Pair the values that went with those that came, under each name."""
    for name in sorted(before.keys() | after.keys()):
        was = set(before.get(name, ()))
        now = set(after.get(name, ()))
        for old, new in zip_longest(sorted(was - now), sorted(now - was)):
            yield Change(name, old, new)


def _constraints(lock: Lock) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for constraint in lock.constraints:
        found.setdefault(constraint.name, []).append(_constraint_text(constraint))
    return found


def _constraint_text(constraint: Requirement) -> str:
    if constraint.marker:
        return f"constraint {constraint} ; {constraint.marker}"
    return f"constraint {constraint}"


def _options(lock: Lock) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for option in lock.options:
        found.setdefault(option.name, []).append(option.written or "on")
    return found


def _order_changes(old: Lock, new: Lock) -> Iterator[Change]:
    was = _ordered_options(old)
    now = _ordered_options(new)
    if was != now and set(was) == set(now):
        yield Change("(options)", " ".join(was), " ".join(now), "the order decides which line holds")


def _ordered_options(lock: Lock) -> list[str]:
    return [f"{option.name} {option.written}" for option in lock.options if option.name in _ORDERED_OPTIONS]


def _scope(lock: Lock) -> dict[str, list[str]]:
    """What a lock says about where and how it may be installed."""
    return {
        "(requires-python)": list(filter(None, [lock.requires_python])),
        "(environments)": list(lock.environments),
        "(extras)": list(lock.extras),
        "(dependency-groups)": list(lock.groups),
        "(default-groups)": list(lock.default_groups),
        "(overrides)": [override.with_marker for override in lock.overrides.replacements],
        "(excluded)": list(lock.overrides.excluded),
        "(members)": [f"{member.name} {member.version or ''}".rstrip() for member in lock.members],
    }


def _target_changes(old: Lock, new: Lock) -> Iterator[Change]:
    """Compare the targets in the headers. Only ours state them in full."""
    if old.header.is_ours and new.header.is_ours:
        yield from _value_changes(_targets(old), _targets(new))


def _targets(lock: Lock) -> dict[str, list[str]]:
    return {"(python)": [str(lock.header.python)], "(platforms)": list(map(str, lock.header.platforms))}


_UNNAMED = "(unnamed)"
_ANY_INDEX = "the index"


def pin_differences(old: Lock, new: Lock) -> Iterator[Change]:
    """List the pins that came, went, moved, or stayed and say something else."""
    for pair in release_pairs(_releases(old), _releases(new)):
        if pair.is_kept:
            yield from _amended(pair)
        elif pair.new is None:
            yield pair.as_change()
        else:
            # A new package is compared with a bare name, so that only what is unusual about it is told.
            old_pins = pair.old_pins or [Pin(pair.package, None)]
            yield pair.as_change(_reason(old_pins, pair.new_pins))


def _releases(lock: Lock) -> dict[str, PinsByRelease]:
    pins = [replace(pin, name=pin.name or _UNNAMED) for pin in (*lock.pins, *lock.unnamed)]
    return by_package(pins, _release)


def _release(pin: Pin) -> ReleaseKey:
    if pin.version:
        return pin.version
    if isinstance(pin.origin, IndexOrigin):
        return pin.specifier or "any version"
    return _origin_text(pin.origin)


def _amended(pair: ReleasePair) -> Iterator[Change]:
    """The change to a release that was kept, if there is one."""
    was = pair.old_pins
    now = pair.new_pins
    reasons = [_reason(was, now), _files_reason(was, now)]
    reason = "; ".join(filter(None, reasons))
    if reason or not pair.has_same_hashes:
        yield pair.as_change(reason or None)
    elif set(map(_line, was)) != set(map(_line, now)):
        yield pair.as_change("the same hashes, markers, extras and files are now on different lines")


def _line(pin: Pin) -> tuple[object, ...]:
    """All that one line says."""
    traits = [describe(pin) for describe in _TRAITS]
    return (*traits, pin.hashes, frozenset(pin.listed))


def _reason(was: Sequence[Pin], now: Sequence[Pin]) -> str | None:
    """Say what is new about a package's lines, apart from their version and hashes."""
    reasons = []
    for describe in _TRAITS:
        described = set(map(describe, now))
        if described != set(map(describe, was)):
            reasons.append("now " + " or ".join(sorted(described)))
    return "; ".join(reasons) or None


def _files_reason(was: Sequence[Pin], now: Sequence[Pin]) -> str | None:
    """Name the files that a pylock lists under another URL, name or size."""
    before = _listed_files(was)
    digests = {file.digest for file in before}
    altered = set()
    for file in _listed_files(now) - before:
        if file.digest in digests:
            altered.add(file.url or file.filename)
    if not altered:
        return None
    return f"another URL, name or size for {some(sorted(altered))}"


def _listed_files(pins: Sequence[Pin]) -> set[ListedFile]:
    return {file for pin in pins for file in pin.listed}


def _source(pin: Pin) -> str:
    if pin.archive and pin.archive.size is not None:
        return f"comes from {pin.archive.written} ({pin.archive.size} bytes)"
    return f"comes from {_origin_text(pin.origin)}"


def _origin_text(origin: Origin) -> str:
    match origin:
        case ArchiveOrigin():
            return origin.written
        case IndexOrigin():
            hosts = {_host(file.url) for file in origin.files if file.url}
            return _index_text(origin.url or _ANY_INDEX, hosts)
        case FolderOrigin():
            text = origin.written
        case GitOrigin():
            text = _repository_text(origin)
    if origin.is_editable:
        return f"-e {text}"
    return text


def _host(url: str) -> str:
    _, _, location = without_login(url).partition("://")
    return location.partition("/")[0] or "this machine"


def _index_text(index: str, hosts: set[str]) -> str:
    if not hosts:
        return index
    return f"{index}, with files on {' and '.join(sorted(hosts))}"


def _repository_text(origin: GitOrigin) -> str:
    """A requirement's spelling has it all. A pylock gives the kind, the commit and the folder apart from the URL."""
    if origin.written.startswith((origin.url, "$")) or "${" in origin.written:
        return origin.written
    kind, _, _ = origin.url.partition("+")
    return f"{kind}+{origin.written}@{origin.revision}{subdirectory_fragment(origin.subdirectory)}"


def _condition(pin: Pin) -> str:
    if marker := pin.stated_marker or pin.marker:
        return f"applies where {marker}"
    return "applies everywhere"


def _extras(pin: Pin) -> str:
    if not pin.extras:
        return "has no extras"
    return f"has the extras [{','.join(sorted(pin.extras))}]"


def _specifier(pin: Pin) -> str:
    if pin.specifier:
        return f"asks for {pin.specifier}"
    return "asks for no range"


def _role(pin: Pin) -> str:
    if pin.optional:
        return "is only a constraint"
    return "is required"


def _python(pin: Pin) -> str:
    return f"requires Python {pin.requires_python or 'of any version'}"


def _groups(pin: Pin) -> str:
    if pin.groups:
        return f"is only for {', '.join(sorted(pin.groups))}"
    return "is part of a plain install"


# Each puts one trait of a line into words that can follow "now".
_TRAITS: tuple[Callable[[Pin], str], ...] = (_source, _condition, _extras, _specifier, _role, _python, _groups)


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
