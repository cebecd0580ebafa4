"""Markers as sets of environments, which can be joined and intersected without growing.

A condition is a decision diagram: it splits one variable's values into ranges, each with a condition on the later
variables. Markers with the same meaning give the same object, so a walk over a graph with cycles comes to rest.
"""

from __future__ import annotations

import functools
import operator
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    PYTHON = 0  # cut at releases, as (major, minor, patch)
    TEXT = 1  # cut before and after each value that is named
    OPAQUE = 2  # a whole comparison, which is false and then true


class Variable(NamedTuple):
    kind: Kind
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


ALWAYS = Condition(Variable(Kind.OPAQUE))
NEVER = Condition(Variable(Kind.OPAQUE))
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
