"""Everything that differs between two locks: their pins, constraints, option lines and targets."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from wheelproof.locking.pin_differences import pin_differences
from wheelproof.model.locks import Lock
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Requirement
from wheelproof.model.report import Change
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
