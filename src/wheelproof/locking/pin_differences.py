"""The pins that differ between two locks, and the words for how they differ."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from wheelproof.locking.release_pairs import PinsByRelease, ReleaseKey, ReleasePair, by_package, release_pairs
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
from wheelproof.model.pins import Pin
from wheelproof.model.report import Change
from wheelproof.model.text import some, without_login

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
