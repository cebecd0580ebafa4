"""Markers as sets of environments, which can be joined and intersected without growing.

A condition is a decision diagram: it splits one variable's values into ranges, each with a condition on the later
variables. Markers with the same meaning give the same object, so a walk over a graph with cycles comes to rest.
"""

from __future__ import annotations

import functools
import itertools
import operator
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from packaging.markers import InvalidMarker, Marker


class VariableKind(IntEnum):
    PYTHON = 0  # cut at releases, as (major, minor, patch)
    TEXT = 1  # cut before and after each value that is named
    OPAQUE = 2  # a whole comparison, which is false and then true


class Variable(NamedTuple):
    kind: VariableKind
    name: str = ""
    opposite: str = ""  # of an opaque comparison, if it has one


class Cut(NamedTuple):
    """Where one range of a variable's values ends and the next starts."""

    release: tuple[int, ...] = ()
    text: str = ""
    is_after: bool = False


@dataclass(frozen=True, eq=False)
class Condition:
    """Where something holds. Make one with `split`."""

    variable: Variable
    cuts: tuple[Cut, ...] = ()
    branches: tuple[Condition, ...] = ()  # one more than the cuts

    def __bool__(self) -> bool:
        return self is not NEVER

    def __and__(self, other: Condition) -> Condition:
        if self is ALWAYS or other is NEVER or self is other:
            return other
        if other is ALWAYS or self is NEVER:
            return self
        return _combined(operator.and_, self, other)

    def __or__(self, other: Condition) -> Condition:
        if self is NEVER or other is ALWAYS or self is other:
            return other
        if other is NEVER or self is ALWAYS:
            return self
        return _combined(operator.or_, self, other)

    def __invert__(self) -> Condition:
        if self is ALWAYS:
            return NEVER
        if self is NEVER:
            return ALWAYS
        return split(self.variable, self.cuts, [~branch for branch in self.branches])

    def implies(self, other: Condition) -> bool:
        return self & other is self


ALWAYS = Condition(Variable(VariableKind.OPAQUE))
NEVER = Condition(Variable(VariableKind.OPAQUE))
_unique = functools.cache(Condition)


def split(variable: Variable, cuts: Sequence[Cut], branches: Sequence[Condition]) -> Condition:
    """The condition that takes one branch in each range of the variable. The cuts are in order."""
    kept_cuts = []
    kept = [branches[0]]
    for cut, branch in zip(cuts, branches[1:], strict=True):
        if branch is not kept[-1]:
            kept_cuts.append(cut)
            kept.append(branch)
    if not kept_cuts:
        return kept[0]
    return _unique(variable, tuple(kept_cuts), tuple(kept))


def any_of(conditions: Iterable[Condition]) -> Condition:
    return functools.reduce(operator.or_, conditions, NEVER)


@functools.cache
def _combined(join: Callable[[Condition, Condition], Condition], left: Condition, right: Condition) -> Condition:
    if right.variable < left.variable:
        return _combined(join, right, left)
    if left.variable < right.variable:
        return split(left.variable, left.cuts, [join(branch, right) for branch in left.branches])
    cuts = sorted({*left.cuts, *right.cuts})
    branches = [join(left.branches[0], right.branches[0])]
    for cut in cuts:
        branches.append(join(_branch_from(left, cut), _branch_from(right, cut)))
    return split(left.variable, cuts, branches)


def _branch_from(condition: Condition, cut: Cut) -> Condition:
    return condition.branches[bisect_right(condition.cuts, cut)]


_OPERAND = r"""(?:"[^"]*"|'[^']*'|[\w.]+)"""
_COMPARISON = re.compile(rf"({_OPERAND})\s*([<>=!~]+|\bnot in\b|\bin\b)\s*({_OPERAND})")
_TOKEN = re.compile(rf"\band\b|\bor\b|[()]|{_COMPARISON.pattern}|\S")
_RELEASE = re.compile(r"(\d{1,4}(?:\.\d{1,4}){0,2})(\.\*)?")
_OPPOSITES = {"<": ">=", ">=": "<", "<=": ">", ">": "<=", "==": "!=", "!=": "==", "in": "not in", "not in": "in"}
_RELEASE_LENGTHS = {"python_version": 2, "python_full_version": 3}
_TEXT_VARIABLES = frozenset(
    "implementation_name os_name platform_machine platform_python_implementation platform_system sys_platform".split()
)
_PYTHON = Variable(VariableKind.PYTHON)
NOWHERE = 'python_version < "0"'  # a marker that is never true

Conjunction = tuple[str, ...]


def parse_condition(marker: str | None, extras: Mapping[str, Condition]) -> Condition:
    """Where a marker holds, given where each extra is asked for. Raises ValueError if it is no marker."""
    if not marker:
        return ALWAYS
    tokens = deque(_tokens(marker))
    try:
        condition = _either(tokens, extras)
    except (IndexError, InvalidMarker, RecursionError):
        raise ValueError(f"{marker!r} is not a marker") from None
    if tokens:
        raise ValueError(f"{marker!r} is not a marker")
    return condition


@functools.cache
def _tokens(marker: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(marker)]


def _either(tokens: deque[str], extras: Mapping[str, Condition]) -> Condition:
    condition = _both(tokens, extras)
    while tokens and tokens[0] == "or":
        tokens.popleft()
        condition |= _both(tokens, extras)
    return condition


def _both(tokens: deque[str], extras: Mapping[str, Condition]) -> Condition:
    condition = _single(tokens, extras)
    while tokens and tokens[0] == "and":
        tokens.popleft()
        condition &= _single(tokens, extras)
    return condition


def _single(tokens: deque[str], extras: Mapping[str, Condition]) -> Condition:
    token = tokens.popleft()
    if token == "(":
        condition = _either(tokens, extras)
        if tokens.popleft() != ")":
            raise InvalidMarker(token)
        return condition
    left, operator, right = _parts(token)
    if left == "extra" and operator == "==":
        return extras.get(right[1:-1], NEVER)
    if left == "extra" and operator == "!=":
        return ~extras.get(right[1:-1], NEVER)
    return _comparison(left, operator, right)


@functools.cache
def _parts(comparison: str) -> tuple[str, str, str]:
    """The two sides and the operator, as packaging spells them."""
    parts = _COMPARISON.fullmatch(str(Marker(comparison)))
    if not parts:
        raise InvalidMarker(comparison)
    return parts[1], parts[2], parts[3]


@functools.cache
def _comparison(left: str, operator: str, right: str) -> Condition:
    if operator in ("!=", "not in"):
        return ~_comparison(left, _OPPOSITES[operator], right)
    value = right[1:-1]
    if left in _TEXT_VARIABLES and operator == "==" and right.startswith('"'):
        cuts = [Cut(text=value), Cut(text=value, is_after=True)]
        return split(Variable(VariableKind.TEXT, left), cuts, [NEVER, ALWAYS, NEVER])
    if left in _RELEASE_LENGTHS and (condition := _python_range(operator, value, _RELEASE_LENGTHS[left])) is not None:
        return condition
    # `<` and `>=` stay apart here: on text, both can be false.
    opposite = ""
    if operator in _OPPOSITES:
        opposite = f"{left} {_OPPOSITES[operator]} {right}"
    variable = Variable(VariableKind.OPAQUE, f"{left} {operator} {right}", opposite)
    return split(variable, [Cut()], [NEVER, ALWAYS])


def _python_range(operator: str, value: str, length: int) -> Condition | None:
    """The final releases that pass a comparison, for a variable of `length` numbers. None if it is not a plain one."""
    plain = _RELEASE.fullmatch(value)
    if not plain:
        return None
    release = [int(number) for number in plain[1].split(".")]
    is_prefix = bool(plain[2])
    if len(release) > length or (is_prefix and operator != "=="):
        return None
    if not is_prefix:
        release = _padded(release, length)
    start = Cut(tuple(_padded(release, 3)))
    release[-1] += 1
    end = Cut(tuple(_padded(release, 3)))
    below = split(_PYTHON, [start], [ALWAYS, NEVER]) if any(start.release) else NEVER
    above = split(_PYTHON, [end], [NEVER, ALWAYS])
    ranges = {"<": below, "<=": ~above, "==": ~(below | above), ">=": ~below, ">": above}
    return ranges.get(operator)


def _padded(release: list[int], length: int) -> list[int]:
    return [*release, 0, 0][:length]


@functools.cache
def marker_of(condition: Condition) -> str | None:
    """A marker for the condition, or None if it always holds."""
    if condition is ALWAYS:
        return None
    if condition is NEVER:
        return NOWHERE
    alternatives = [" and ".join(terms) for terms in _alternatives(condition)]
    if len(alternatives) == 1:
        return alternatives[0]
    return " or ".join(map(_bracketed, alternatives))


def _bracketed(alternative: str) -> str:
    if " and " in alternative:
        return f"({alternative})"
    return alternative


@functools.cache
def _alternatives(condition: Condition) -> list[Conjunction]:
    """Each branch is written for every range in which it is enough, which takes fewer comparisons than its own."""
    if condition is ALWAYS:
        return [()]
    alternatives: list[Conjunction] = []
    for branch in dict.fromkeys(filter(None, condition.branches)):
        chosen = [branch.implies(other) for other in condition.branches]
        ranges = _ranges(condition, chosen)
        if len(ranges) > 1 and branch is not ALWAYS:
            ranges = [(_one_term(ranges),)]
        rest = _alternatives(branch)
        if len(rest) > 1 and ranges != [()]:
            rest = [(_one_term(rest),)]
        for first, second in itertools.product(ranges, rest):
            alternatives.append(first + second)
    return alternatives


def _one_term(alternatives: list[Conjunction]) -> str:
    either = " or ".join(_bracketed(" and ".join(terms)) for terms in alternatives)
    return f"({either})"


def _ranges(condition: Condition, chosen: list[bool]) -> list[Conjunction]:
    """The comparisons that pick the chosen ranges of the condition's variable."""
    variable = condition.variable
    if all(chosen):
        return [()]
    if variable.kind is VariableKind.PYTHON:
        return _python_ranges(condition.cuts, chosen)
    if variable.kind is VariableKind.TEXT:
        return _text_ranges(variable.name, condition.cuts, chosen)
    if chosen[-1]:
        return [(variable.name,)]
    return [(variable.opposite or f"{variable.name} and {NOWHERE}",)]


def _text_ranges(name: str, cuts: Sequence[Cut], chosen: list[bool]) -> list[Conjunction]:
    takes_others = chosen[0]
    exceptions = [cut.text for cut, is_chosen in zip(cuts, chosen[1:], strict=True) if is_chosen != takes_others]
    if takes_others:
        return [tuple(f'{name} != "{value}"' for value in exceptions)]
    return [(f'{name} == "{value}"',) for value in exceptions]


def _python_ranges(cuts: Sequence[Cut], chosen: list[bool]) -> list[Conjunction]:
    ranges: list[Conjunction] = []
    start: Conjunction = ()
    for cut, (before, after) in zip(cuts, itertools.pairwise(chosen), strict=True):
        if after and not before:
            start = (_python_bound(">=", cut),)
        elif before and not after:
            ranges.append((*start, _python_bound("<", cut)))
    if chosen[-1]:
        ranges.append(start)
    return ranges


def _python_bound(operator: str, cut: Cut) -> str:
    """Only a bound inside a series names the full version, which makes verification look at patch releases."""
    major, minor, patch = cut.release
    if patch:
        return f'python_full_version {operator} "{major}.{minor}.{patch}"'
    return f'python_version {operator} "{major}.{minor}"'
