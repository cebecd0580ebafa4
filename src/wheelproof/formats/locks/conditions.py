"""Combining markers as text, and taking the `extra` terms out of them."""

import functools
import re
from collections import deque
from collections.abc import Callable, Iterable

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

ALWAYS = ""
NEVER = 'os_name == ""'

_OPERAND = r""""[^"]*"|'[^']*'|[\w.]+"""
_COMPARISON = re.compile(rf"(?P<left>{_OPERAND}) (?P<operator>not in|in|[<>=!~]+) (?P<right>{_OPERAND})")
_TOKEN = re.compile(rf"[()]|\band\b|\bor\b|{_COMPARISON.pattern}")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)")
_OPPOSITES = {
    "==": "!=",
    "===": "!=",
    "!=": "==",
    "<": ">=",
    ">=": "<",
    ">": "<=",
    "<=": ">",
    "in": "not in",
    "not in": "in",
}

_Join = Callable[[Iterable[str]], str]


@functools.cache
def checked(marker: str) -> str:
    """The marker as the other functions here take it. Raises ValueError if it is not one."""
    if marker.strip() in ("", "*"):
        return ALWAYS
    if marker == "<empty>":  # Poetry's word for a marker that cannot be true
        return NEVER
    try:
        return str(Marker(marker))
    except (ValueError, SyntaxError):
        raise ValueError(f"{marker!r} is not a marker") from None


def all_of(markers: Iterable[str]) -> str:
    parts = [marker for marker in dict.fromkeys(markers) if marker != ALWAYS]
    if NEVER in parts:
        return NEVER
    if len(parts) == 1:
        return parts[0]
    return " and ".join(map(_bracketed, parts))


def any_of(markers: Iterable[str]) -> str:
    parts = [marker for marker in dict.fromkeys(markers) if marker != NEVER]
    if ALWAYS in parts:
        return ALWAYS
    return " or ".join(parts) or NEVER


def negated(marker: str) -> str:
    if marker == ALWAYS:
        return NEVER
    if marker == NEVER:
        return ALWAYS
    return _rewrite(deque(_TOKEN.finditer(marker)), _opposite, for_and=any_of, for_or=all_of)


@functools.cache
def settled(marker: str, extras: frozenset[str]) -> str:
    """What is left of the marker when all these extras are asked for together."""
    if "extra" not in marker:
        return marker

    def answer(comparison: re.Match[str]) -> str:
        name = _extra_in(comparison)
        if name is None:
            return comparison[0]
        if _holds(comparison, name, extras):
            return ALWAYS
        return NEVER

    return _rewrite(deque(_TOKEN.finditer(marker)), answer, for_and=all_of, for_or=any_of)


def extras_in(marker: str, operator: str) -> frozenset[str]:
    """The names that the marker compares `extra` to, with this operator."""
    comparisons = [token for token in _TOKEN.finditer(marker) if token["operator"] == operator]
    return frozenset(filter(None, map(_extra_in, comparisons)))


def for_extras(extras: Iterable[str]) -> str:
    """A marker that is true when any of these extras is asked for."""
    return any_of(checked(f'extra == "{extra}"') for extra in extras)


def _extra_in(comparison: re.Match[str]) -> str | None:
    if comparison["left"] == "extra":
        return canonicalize_name(comparison["right"][1:-1])
    if comparison["right"] == "extra":
        return canonicalize_name(comparison["left"][1:-1])
    return None


def _holds(comparison: re.Match[str], name: str, extras: frozenset[str]) -> bool:
    if comparison["operator"] == "==":
        return name in extras
    if comparison["operator"] == "!=":
        return name not in extras
    try:
        return any(Marker(comparison[0]).evaluate({"extra": extra}) for extra in extras)
    except (UndefinedComparison, UndefinedEnvironmentName):
        return False


def _opposite(comparison: re.Match[str]) -> str:
    left, operator, right = comparison.group("left", "operator", "right")
    if operator in _OPPOSITES:
        return f"{left} {_OPPOSITES[operator]} {right}"
    series, _, _ = right.strip("\"'").rpartition(".")  # only ~= is left
    return f'{left} < {right} or {left} != "{series}.*"'


def _rewrite(
    tokens: deque[re.Match[str]], replace: Callable[[re.Match[str]], str], *, for_and: _Join, for_or: _Join
) -> str:
    """Take tokens up to the closing bracket, replace each comparison, and join the results again."""
    alternatives: list[list[str]] = [[]]
    while tokens:
        token = tokens.popleft()
        if token[0] == ")":
            break
        if token[0] == "(":
            alternatives[-1].append(_rewrite(tokens, replace, for_and=for_and, for_or=for_or))
        elif token[0] == "or":
            alternatives.append([])
        elif token[0] != "and":
            alternatives[-1].append(replace(token))
    return for_or(map(for_and, alternatives))


def _bracketed(marker: str) -> str:
    """The marker as an operand of `and`."""
    outline = _QUOTED.sub("", marker)
    while _INNERMOST_BRACKETS.search(outline):
        outline = _INNERMOST_BRACKETS.sub("", outline)
    if " or " in outline:
        return f"({marker})"
    return marker
