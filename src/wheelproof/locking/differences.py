"""Everything that differs between two locks: their pins, constraints, option lines and targets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from packaging.version import Version

from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin, IndexOrigin, Origin
from wheelproof.model.pins import Lock, Pin, Requirement
from wheelproof.model.report import Change
from wheelproof.model.text import some, without_login
from wheelproof.system.secrets import redact

_UNNAMED = "(unnamed)"
_ANY_INDEX = "the index"
# Among these, a later line overrides an earlier one.
_ORDERED_OPTIONS = ("--index-url", "--extra-index-url", "--only-binary", "--no-binary")

# One package's pins, by their version, or by what they ask for if they have none.
_Releases = dict[Version | str, list[Pin]]


def differences(old: Lock, new: Lock) -> list[Change]:
    """List the changes, with no secret in them. An option line stands under the option's name."""
    old = _with_every_choice(old)
    new = _with_every_choice(new)
    if _format(old) != _format(new):
        old = _in_shared_terms(old)
        new = _in_shared_terms(new)
    changes = [
        *_pin_changes(old, new),
        *_value_changes(_constraints(old), _constraints(new)),
        *_value_changes(_options(old), _options(new)),
        *_order_changes(old, new),
        *_value_changes(_scope(old), _scope(new)),
        *_target_changes(old, new),
    ]
    return [_fit_to_show(change, new.path) for change in changes]


def _format(lock: Lock) -> str:
    if lock.tool:
        return lock.tool.name
    if lock.path.lower().endswith(".toml"):
        return "pylock"
    return "requirements"


def _with_every_choice(lock: Lock) -> Lock:
    """The lock with the pins of its conflicting groups and extras too."""
    if not lock.alternatives:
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


def _fit_to_show(change: Change, path: str) -> Change:
    return replace(
        change,
        old=change.old and redact(change.old),
        new=change.new and redact(change.new),
        reason=change.reason and redact(change.reason),
        files=(path,),
    )


def _pin_changes(old: Lock, new: Lock) -> Iterator[Change]:
    before = _by_name([*old.pins, *old.unnamed])
    after = _by_name([*new.pins, *new.unnamed])
    for name in sorted(before.keys() | after.keys()):
        was = before.get(name, {})
        now = after.get(name, {})
        yield from _moved(name, was, now)
        for release, pins in now.items():
            if release in was:
                yield from _amended(name, str(release), was[release], pins)


def _by_name(pins: Iterable[Pin]) -> dict[str, _Releases]:
    found: dict[str, _Releases] = {}
    for pin in pins:
        releases = found.setdefault(pin.name or _UNNAMED, {})
        releases.setdefault(_release(pin), []).append(pin)
    return found


def _release(pin: Pin) -> Version | str:
    if pin.version:
        return pin.version
    if isinstance(pin.origin, IndexOrigin):
        return pin.specifier or "any version"
    return _origin_text(pin.origin)


def _moved(name: str, was: _Releases, now: _Releases) -> Iterator[Change]:
    removed = [release for release in was if release not in now]
    added = [release for release in now if release not in was]
    for old, new in zip_longest(removed, added):
        if new is None:
            yield Change(name, str(old), None)
        elif old is None:
            yield Change(name, None, str(new), _reason([Pin(name, None)], now[new]))
        else:
            yield Change(name, str(old), str(new), _reason(was[old], now[new]))


def _amended(name: str, release: str, was: list[Pin], now: list[Pin]) -> Iterator[Change]:
    old_hashes = _hashes(was)
    new_hashes = _hashes(now)
    reasons = [_reason(was, now), _files_reason(was, now)]
    reason = "; ".join(filter(None, reasons)) or None
    if not reason and old_hashes == new_hashes:
        if set(map(_line, was)) == set(map(_line, now)):
            return
        reason = "its lines share out their hashes, markers, extras or files differently"
    yield Change(
        package=name,
        old=release,
        new=release,
        reason=reason,
        hashes_added=len(new_hashes - old_hashes),
        hashes_removed=len(old_hashes - new_hashes),
    )


def _hashes(pins: list[Pin]) -> set[str]:
    return {digest for pin in pins for digest in pin.hashes}


def _line(pin: Pin) -> tuple[object, ...]:
    """All that one line says."""
    traits = [describe(pin) for describe in _TRAITS]
    return (*traits, pin.hashes, frozenset(pin.listed))


def _reason(was: list[Pin], now: list[Pin]) -> str | None:
    """Say what is new about a package's lines, apart from their version and hashes."""
    reasons = []
    for describe in _TRAITS:
        described = set(map(describe, now))
        if described != set(map(describe, was)):
            reasons.append("now " + " or ".join(sorted(described)))
    return "; ".join(reasons) or None


def _files_reason(was: list[Pin], now: list[Pin]) -> str | None:
    """Name the files that a pylock lists under another URL, name or size."""
    before = {file for pin in was for file in pin.listed}
    digests = {file.digest for file in before}
    altered = {
        file.url or file.filename for pin in now for file in pin.listed if file.digest in digests and file not in before
    }
    if not altered:
        return None
    return f"another URL, name or size for {some(sorted(altered))}"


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
    text = f"{kind}+{origin.written}@{origin.revision}"
    if origin.subdirectory:
        text += f"#subdirectory={origin.subdirectory}"
    return text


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
