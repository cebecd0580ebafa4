"""Reading a hash-pinned requirements file, whichever tool wrote it."""

from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from wheelproof.formats.companion import is_companion, read_companion, with_companion
from wheelproof.formats.entries import Entry, unhashable_problems
from wheelproof.formats.filenames import filename_in, version_of
from wheelproof.formats.header import read_header
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock
from wheelproof.model.pins import Pin, Requirement
from wheelproof.system.files import shown


def matches(path: Path, data: bytes) -> bool:
    """Any file can be one: the format has no signature and no fixed name."""
    return True


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    if is_companion(data):
        return read_companion(path, data, reader)
    return with_companion(_read_hashed(path, data, reader), path, reader)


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


def _constrains(entry: Entry, hashed_constraints: list[Pin]) -> bool:
    """Whether the entry bounds a pin: it is a constraint, or a range that a constraint pins."""
    if entry.is_constraint:
        return True
    is_pinned_elsewhere = any(pin.name == entry.requirement.name for pin in hashed_constraints)
    return is_pinned_elsewhere and not entry.requirement.exact_version


def _pin(entry: Entry) -> Pin:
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
