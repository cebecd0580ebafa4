"""Requires-Python as uv reads it: a lower bound counts, and an upper bound does not."""

import functools
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.model.releases import Release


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


def without_caps(release: Release) -> Release:
    files = [file._replace(requires_python=without_cap(file.requires_python)) for file in release.files]
    return replace(release, files=tuple(files))
