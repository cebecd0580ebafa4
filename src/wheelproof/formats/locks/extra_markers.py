"""Markers that still have `extra` terms. They stay text until the extras are chosen, and then become conditions."""

import functools
import re
from collections.abc import Iterable

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from wheelproof.model.marker_text import NOWHERE, parse_condition
from wheelproof.model.markers import ALWAYS, NEVER, Condition

EVERYWHERE = ""
NO_EXTRAS: frozenset[str] = frozenset()

_EXTRA_TERM = re.compile(r'\bextra (?P<operator>==|!=) "(?P<name>[^"]*)"')


@functools.cache
def normalised(marker: str) -> str:
    """The marker as the other functions here take it. Raises ValueError if it is not one."""
    if marker.strip() in ("", "*"):
        return EVERYWHERE
    if marker == "<empty>":  # Poetry's word for a marker that cannot be true
        return NOWHERE
    try:
        normal = str(Marker(marker))
    except (ValueError, SyntaxError):
        raise ValueError(f"{marker!r} is not a marker") from None
    return _EXTRA_TERM.sub(lambda term: f'extra {term["operator"]} "{canonicalize_name(term["name"])}"', normal)


def all_of(markers: Iterable[str]) -> str:
    parts = [marker for marker in dict.fromkeys(markers) if marker != EVERYWHERE]
    if NOWHERE in parts:
        return NOWHERE
    if len(parts) == 1:
        return parts[0]
    return " and ".join(map(_bracketed, parts))


def any_of(markers: Iterable[str]) -> str:
    parts = [marker for marker in dict.fromkeys(markers) if marker != NOWHERE]
    if EVERYWHERE in parts:
        return EVERYWHERE
    return " or ".join(parts) or NOWHERE


@functools.cache
def condition_of(marker: str, extras: frozenset[str] = NO_EXTRAS) -> Condition:
    """Where the marker holds when all these extras are asked for together."""
    if marker == NOWHERE:
        return NEVER
    return parse_condition(marker, dict.fromkeys(extras, ALWAYS))


def extras_in(marker: str, operator: str) -> frozenset[str]:
    """The names that the marker compares `extra` to, with this operator."""
    return frozenset(term["name"] for term in _EXTRA_TERM.finditer(marker) if term["operator"] == operator)


def for_extras(extras: Iterable[str]) -> str:
    """A marker that is true when any of these extras is asked for."""
    return any_of(normalised(f'extra == "{extra}"') for extra in extras)


def _bracketed(marker: str) -> str:
    if " or " in marker:
        return f"({marker})"
    return marker
