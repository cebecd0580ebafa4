"""The conditions that a statement stands under. Parse workers import this, so it imports no third-party package."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from wheelproof.artifacts.conditions import NEGATION, evaluate

if TYPE_CHECKING:
    from wheelproof.model.targets import Target


class GuardKind(StrEnum):
    FUNCTION = "function"
    TRY = "try"
    TYPING = "typing"
    VERSION = "version"
    PLATFORM = "platform"
    OTHER = "if"


SYSTEM_GUARDS = frozenset([GuardKind.VERSION, GuardKind.PLATFORM])
_TYPE_CHECKING = re.compile(r"(?P<negated>not )?(\w+\.)?(TYPE_CHECKING|MYPY)")
_SIGNS = {
    GuardKind.TYPING: re.compile(r"TYPE_CHECKING|\bMYPY\b|__name__ *==|^(False|0)$"),
    GuardKind.VERSION: re.compile(
        r"version_info|hexversion|python_version|sys\.version\b|\b_?(IS_)?PY_?\d|\bPY(THON)?_VERSION"
    ),
    GuardKind.PLATFORM: re.compile(
        r"(?i)\bplatform|os\.name|uname|implementation|(?<![a-z])(win(32|dows)?|darwin|mac(os)?|osx|linux|posix|unix"
        r"|cygwin|pypy|jython|emscripten|android|(free|open|net)?bsd|sunos|aix)(?![a-z])"
    ),
}
# In a function, most conditions only choose a branch. One that guards an import tests a flag, or looks first.
_LOOKS_BEFORE_IMPORTING = re.compile(r"\b_?[A-Z][A-Z_]+\b|(?i:has|have|avail|find_spec|exists|support)")


class Guard(NamedTuple):
    """One thing that decides whether a statement runs."""

    kinds: frozenset[GuardKind]  # empty for a condition in a function that only chooses a branch
    condition: str | None = None  # its source text; None where there is no test to answer, as for a try
    branch: bool = True  # what the condition must be for the statement to run

    def holds(self, target: Target) -> bool | None:
        """Whether the guard lets the statement run on the target. None if the target alone does not decide."""
        if self.condition is None:
            return None
        answer = evaluate(self.condition, target)
        if self.branch:
            return answer
        return NEGATION[answer]


IN_FUNCTION = Guard(frozenset([GuardKind.FUNCTION]))
IN_TRY = Guard(frozenset([GuardKind.TRY]))
IN_LOOP_ELSE = Guard(frozenset([GuardKind.OTHER]))


def kinds_of(guards: Iterable[Guard]) -> frozenset[GuardKind]:
    return frozenset(kind for guard in guards for kind in guard.kinds)


def is_run_time_branch(condition: str, *, branch: bool) -> bool:
    """Whether this is the branch of a test for type checkers that always runs."""
    match = _TYPE_CHECKING.fullmatch(condition)
    return match is not None and bool(match["negated"]) == branch


def classify(condition: str, *, in_function: bool) -> frozenset[GuardKind]:
    """What a condition seems to be about. This is a guess from its words: only `Guard.holds` is evidence."""
    kinds = [kind for kind, sign in _SIGNS.items() if sign.search(condition)]
    if not kinds and (not in_function or _LOOKS_BEFORE_IMPORTING.search(condition)):
        kinds.append(GuardKind.OTHER)
    return _shared(frozenset(kinds))


@functools.cache
def _shared(kinds: frozenset[GuardKind]) -> frozenset[GuardKind]:
    """There are few distinct sets, and a large wheel has a hundred thousand uses of them."""
    return kinds
