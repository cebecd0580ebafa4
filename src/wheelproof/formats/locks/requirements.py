"""Reading a hash-pinned requirements file, whichever tool wrote it, and writing ours."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from wheelproof.formats.lines import RequirementLine, unhashable_problems
from wheelproof.formats.lock_header import header_lines, read_header
from wheelproof.formats.locks.vcs import is_vcs_lock, read_vcs_lock, with_vcs_lock
from wheelproof.formats.metadata import filename_in, version_of
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock, Option
from wheelproof.model.pins import Pin, Requirement, Via
from wheelproof.system.files import shown
from wheelproof.system.secrets import refuse_secrets


def matches(path: Path, data: bytes) -> bool:
    """Any file can be one: the format has no signature and no fixed name."""
    return True


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    if is_vcs_lock(data):
        return read_vcs_lock(path, data, reader)
    return with_vcs_lock(_read_hashed(path, data, reader), path, reader)


def _read_hashed(path: Path, data: bytes, reader: Reader) -> Lock:
    parsed = reader.read(path, data)
    entries = [entry for entry in parsed.entries if entry.counts_as_present]
    # pip lets a constraint with hashes pin a requirement, and pin a dependency that no line names.
    hashed = [replace(_pin(entry), optional=True) for entry in entries if entry.is_constraint and entry.hashes]
    pins = [_completed(_pin(entry), hashed) for entry in entries if not entry.is_constraint]
    required = {pin.name for pin in pins}
    pins += [pin for pin in hashed if pin.name not in required and pin.is_exact]
    header = read_header(path, parsed.text)
    return Lock(
        path=shown(path),
        pins=tuple(pins),
        options=tuple(parsed.options),
        header=header,
        overrides=header.overriding,
        constraints=tuple(entry.requirement for entry in entries if _constrains(entry, hashed)),
        problems=(*parsed.problems, *unhashable_problems(parsed.entries)),
        unnamed=tuple(_pin(entry) for entry in parsed.entries if not entry.counts_as_present),
    )


def _constrains(entry: RequirementLine, hashed_constraints: list[Pin]) -> bool:
    """Whether the entry bounds a pin: it is a constraint, or a range that a constraint pins."""
    if entry.is_constraint:
        return True
    is_pinned_elsewhere = any(pin.name == entry.requirement.name for pin in hashed_constraints)
    return is_pinned_elsewhere and not entry.requirement.exact_version


def _pin(entry: RequirementLine) -> Pin:
    requirement = entry.requirement
    return Pin(
        name=requirement.name,
        version=_version(requirement),
        hashes=entry.hashes,
        marker=requirement.marker,
        extras=requirement.extras,
        origin=requirement.origin,
        via=entry.via,
        place=requirement.place,
        is_faulty=entry.is_faulty,
        specifier=_unusual_specifier(requirement),
    )


def _unusual_specifier(requirement: Requirement) -> str:
    operators = [clause.operator for clause in requirement.specifier]
    if operators == ["=="] and requirement.exact_version:
        return ""
    return str(requirement.specifier)


def _version(requirement: Requirement) -> Version | None:
    if requirement.archive:
        return version_of(filename_in(requirement.archive.url), requirement.name)
    return requirement.exact_version


def _completed(pin: Pin, hashed_constraints: list[Pin]) -> Pin:
    """The pin, with the version and hashes that it leaves to a constraint."""
    for other in hashed_constraints:
        if other.name == pin.name and not pin.archive and pin.version in (None, other.version):
            return replace(pin, version=other.version, hashes=pin.hashes or other.hashes)
    return pin


_URL_OR_VARIABLE = re.compile(r"\w\w+:|\$")  # one letter before a colon is a drive
_NEEDS_QUOTES = re.compile(r"""[\s'"\\]""")


def write_lock(lock: Lock) -> str:
    """The lock in pip-compile's layout. Nothing in it depends on the time, the resolver or the checkout."""
    lines = header_lines(lock.header)
    if lock.options:
        lines.append("")
    for option in lock.options:
        lines.append(_option_text(option))
        lines.extend(_via_comments(option.via))
    if lock.pins:
        lines.append("")
    for pin in sorted(lock.pins, key=lambda pin: (pin.name, pin.marker or "")):
        lines.append(pin_text(pin))
        lines.extend(_via_comments(pin.via))
    text = "\n".join(lines) + "\n"
    refuse_secrets(text, lock.path)
    return text


def pin_text(pin: Pin) -> str:
    """The pin's entry, with its marker and hashes."""
    head = _requirement_text(pin)
    if pin.marker:
        head += f" ; {pin.marker}"
    hashes = [f"    --hash={digest}" for digest in sorted(pin.hashes)]
    return " \\\n".join([head, *hashes])


def _requirement_text(pin: Pin) -> str:
    if not pin.archive:
        return f"{pin.bare}=={pin.version}"
    if _URL_OR_VARIABLE.match(pin.archive.written):
        return f"{pin.bare} @ {pin.archive.written}"
    return pin.archive.written  # pip takes no name before a relative path


def _option_text(option: Option) -> str:
    value = option.written
    if _NEEDS_QUOTES.search(value):
        value = shlex.quote(value)
    return f"{option.name} {value}".rstrip()


def _via_comments(names: Iterable[Via]) -> Iterator[str]:
    ordered = sorted(names)
    if len(ordered) == 1:
        yield f"    # via {ordered[0]}"
    elif ordered:
        yield "    # via"
        for name in ordered:
            yield f"    #   {name}"
