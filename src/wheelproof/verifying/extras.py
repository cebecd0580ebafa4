"""Which extras a package has, and which a marker tests for."""

import re
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from wheelproof.model.pins import parse_requirement

_EXTRA_COMPARISONS = (re.compile(r'\bextra == "([^"]*)"'), re.compile(r'"([^"]*)" == extra\b'))


def extras_in(marker: str | None) -> set[str]:
    """The extras that a normalised marker tests for, whichever side they are on."""
    found: set[str] = set()
    for comparison in _EXTRA_COMPARISONS:
        found.update(map(canonicalize_name, comparison.findall(marker or "")))
    return found


def offered_extras(declared: Iterable[str], requires: Iterable[str]) -> frozenset[str]:
    """A package's extras. Old metadata names them only in the markers of its requirements."""
    offered: set[str] = set(map(canonicalize_name, declared))
    for text in requires:
        offered |= extras_in(parse_requirement(text).marker)
    return frozenset(offered - {""})
