"""Requires-Python as uv reads it: a lower bound counts, and an upper bound does not."""

import functools

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.model.locks import Lock
from wheelproof.model.pins import Pin


@functools.cache
def without_cap(requires_python: str | None) -> str | None:
    """Only the lower bounds of a range."""
    try:
        clauses = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        return None
    bounds = []
    for clause in clauses:
        if clause.operator in (">", ">="):
            bounds.append(str(clause))
        elif clause.operator in ("==", "~="):
            bounds.append(f">={clause.version.removesuffix('.*')}")
    return ",".join(sorted(bounds)) or None


def as_uv_reads(pin: Pin, requires_python: str | None, lock: Lock) -> str | None:
    """A package's range: that of the lock's `dependency-metadata`, or else its own, with no upper bound."""
    for stated in lock.overrides.by_package:
        if stated.is_complete and stated.name == pin.name and stated.version in (None, pin.version):
            requires_python = stated.requires_python
    return without_cap(requires_python)
