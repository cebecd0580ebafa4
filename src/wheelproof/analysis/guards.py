"""The conditions that a statement stands under, and their value on a target that decides them. Nothing is executed."""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from wheelproof.analysis.grammar import parse
from wheelproof.model.targets import Target

NEGATION = {True: False, False: True, None: None}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}
_STRING_METHODS = frozenset("startswith endswith lower upper casefold strip find".split())
_CONVERSIONS: dict[str, Callable[..., object]] = {"bool": bool, "int": int, "tuple": tuple, "len": len}
_FINAL_RELEASE = 0xF0
_TYPE_CHECKING = re.compile(r"(?P<negated>not )?(\w+\.)?(TYPE_CHECKING|MYPY)")
# In a function, most conditions only choose a branch. One that guards an import tests a flag, or looks first.
_LOOKS_BEFORE_IMPORTING = re.compile(r"\b_?[A-Z][A-Z0-9_]+\b|(?i:has|have|avail|find_spec|exists|support)")


# The expressions that a target decides, by their source text.
_FACTS: dict[str, Callable[[Target], object]] = {
    "os.name": lambda target: target.environment["os_name"],
    "platform.machine()": lambda target: target.platform.machine,
    "platform.python_implementation()": lambda _: "CPython",
    "platform.system()": lambda target: target.environment["platform_system"],
    "sys.hexversion": lambda target: int.from_bytes([3, target.python.minor, target.python.patch, _FINAL_RELEASE]),
    "sys.implementation.name": lambda _: "cpython",
    "sys.platform": lambda target: target.environment["sys_platform"],
    "sys.version_info": lambda target: _VersionInfo(3, target.python.minor, target.python.patch),
}


class _VersionInfo(NamedTuple):
    major: int
    minor: int
    micro: int
    releaselevel: str = "final"
    serial: int = 0


class Opaque(Enum):
    """A value of which at most the truth is known."""

    UNDECIDED = auto()
    TRUTHY = auto()
    FALSY = auto()


UNDECIDED = Opaque.UNDECIDED


@dataclass(frozen=True, slots=True)
class StdlibName:
    """A module of the standard library, a name in it, or an attribute of that."""

    module: str
    name: str = ""
    attribute: str = ""

    def __str__(self) -> str:
        return ".".join(filter(None, (self.module, self.name, self.attribute)))

    @property
    def entry(self) -> str:
        """Its name within its module."""
        return str(self).removeprefix(f"{self.module}.")

    def child(self, name: str) -> StdlibName | Opaque:
        if self.attribute:
            return UNDECIDED
        if self.name:
            return StdlibName(self.module, self.name, name)
        return StdlibName(self.module, name)


class Mutable(tuple[object, ...]):
    """A list or a set as it is written. Once it has a name, anything may change it."""


@functools.lru_cache(maxsize=2**14)
def evaluate(condition: str, target: Target) -> bool | None:
    """The truth of a condition's source text. As for markers, a Python with no patch number is a late one."""
    match parse(f"({condition}\n)".encode(), None).tree:
        case ast.Module(body=[ast.Expr(value=expression)]):
            with suppress(RecursionError, MemoryError):
                return truth(_LoneCondition(target).value(expression))
    return None


def fact(expression: str, target: Target) -> object:
    return _FACTS[expression](target)


def is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return value is None or isinstance(value, str | bytes | int | float)


def truth(value: object) -> bool | None:
    if value is Opaque.TRUTHY:
        return True
    if value is Opaque.FALSY:
        return False
    if isinstance(value, StdlibName) and not value.name:
        return True
    if is_constant(value):
        return bool(value)
    return None


def value_of_answer(answer: bool | None) -> object:  # noqa: FBT001
    """Turn an answer that may be None, for unknown, into a value."""
    return UNDECIDED if answer is None else answer


class Evaluator:
    """Evaluates constants, comparisons, logic and what a target decides. A subclass says what names stand for."""

    def name(self, node: ast.Name) -> object:
        raise NotImplementedError

    def fact(self, expression: str) -> object:
        raise NotImplementedError

    def value(self, node: ast.expr) -> object:
        handler = _HANDLERS.get(type(node))
        if handler:
            return handler(self, node)
        return self.other_value(node)

    def value_if_reached(self, node: ast.expr) -> object:
        """The value of an expression that may not be reached."""
        return self.value(node)

    def other_value(self, node: ast.expr) -> object:
        """The value of a kind of expression that has no rule here."""
        return UNDECIDED

    def member(self, owner: object, name: str, line: int) -> object:
        """The value of `owner.name`."""
        if name == "TYPE_CHECKING":  # under any alias of typing
            return False
        if isinstance(owner, _VersionInfo) and name in owner._fields:
            return getattr(owner, name)
        if isinstance(owner, str) and name in _STRING_METHODS:
            return getattr(owner, name)
        if not isinstance(owner, StdlibName):
            return UNDECIDED
        child = owner.child(name)
        if str(child) in _FACTS:
            return self.fact(str(child))
        return child

    def item(self, owner: object, index: object, line: int) -> object:
        """The value of `owner[index]`."""
        if is_constant(owner) and isinstance(index, int | slice):
            return _applied(operator.getitem, owner, index)
        return UNDECIDED

    def result(self, callee: object, arguments: list[object], keywords: dict[str, object], line: int) -> object:
        """The value of a call."""
        if isinstance(callee, StdlibName):
            if f"{callee}()" in _FACTS:
                return self.fact(f"{callee}()")
            if callee.module == "builtins" and not callee.attribute:
                callee = _CONVERSIONS.get(callee.name)
        if callable(callee) and not keywords and all(map(is_constant, arguments)):
            return _applied(callee, *arguments)
        return UNDECIDED

    def _call(self, node: ast.Call) -> object:
        callee = self.value(node.func)
        arguments = [self.value(argument) for argument in node.args]
        keywords = {keyword.arg or "": self.value(keyword.value) for keyword in node.keywords}
        if "" in keywords or _has_star(node.args):
            return UNDECIDED
        return self.result(callee, arguments, keywords, node.lineno)

    def _sequence(self, node: ast.Tuple | ast.List | ast.Set) -> object:
        items = tuple(self.value(item) for item in node.elts)
        if _has_star(node.elts):
            return UNDECIDED
        if isinstance(node, ast.Tuple):
            return items
        return Mutable(items)

    def _slice(self, node: ast.Slice) -> object:
        bounds = [bound and self.value(bound) for bound in (node.lower, node.upper, node.step)]
        if all(map(is_constant, bounds)):
            return slice(*bounds)
        return UNDECIDED

    def _unary(self, node: ast.UnaryOp) -> object:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return value_of_answer(NEGATION[truth(operand)])
        return UNDECIDED

    def _logic(self, node: ast.BoolOp) -> object:
        """One true operand decides an `or`, and one false operand an `and`, whatever the others are."""
        decisive = isinstance(node.op, ast.Or)
        operands = iter(node.values)
        for operand in operands:
            value = self.value(operand)
            if truth(value) is None:
                break
            if truth(value) == decisive:
                return value
        else:
            return value
        if not any(truth(self.value_if_reached(operand)) == decisive for operand in operands):
            return UNDECIDED
        return Opaque.TRUTHY if decisive else Opaque.FALSY

    def _choice(self, node: ast.IfExp) -> object:
        holds = truth(self.value(node.test))
        if holds is None:
            return UNDECIDED
        return self.value(node.body if holds else node.orelse)

    def _comparison(self, node: ast.Compare) -> object:
        left = self.value(node.left)
        for comparison, operand in zip(node.ops, node.comparators, strict=True):
            right = self.value(operand)
            answer = _compare(left, comparison, right)
            if answer is not True:
                return answer
            left = right
        return True


_HANDLERS: dict[type[ast.expr], Callable[[Evaluator, Any], object]] = {
    ast.Constant: lambda _, node: node.value,
    ast.Name: lambda self, node: self.name(node),
    ast.Attribute: lambda self, node: self.member(self.value(node.value), node.attr, node.lineno),
    ast.Subscript: lambda self, node: self.item(self.value(node.value), self.value(node.slice), node.lineno),
    ast.Call: Evaluator._call,
    ast.Tuple: Evaluator._sequence,
    ast.List: Evaluator._sequence,
    ast.Set: Evaluator._sequence,
    ast.Slice: Evaluator._slice,
    ast.UnaryOp: Evaluator._unary,
    ast.BoolOp: Evaluator._logic,
    ast.IfExp: Evaluator._choice,
    ast.Compare: Evaluator._comparison,
}


class _LoneCondition(Evaluator):
    """With no module around it, a name is taken for the standard module of that name."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def name(self, node: ast.Name) -> object:
        if node.id == "TYPE_CHECKING":
            return False
        if node.id in ("os", "platform", "sys"):
            return StdlibName(node.id)
        return UNDECIDED

    def fact(self, expression: str) -> object:
        return fact(expression, self.target)


def _has_star(nodes: list[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def _applied(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except (TypeError, ValueError, LookupError, OverflowError):
        return UNDECIDED


def _compare(left: object, comparison: ast.cmpop, right: object) -> object:
    if isinstance(comparison, ast.Is | ast.IsNot):
        is_singleton = right is None or isinstance(right, bool)
        if not is_singleton or isinstance(left, Opaque) or truth(left) is None:
            return UNDECIDED
        return (left is right) == isinstance(comparison, ast.Is)
    is_membership = isinstance(comparison, ast.In | ast.NotIn)
    if isinstance(left, Mutable) or (isinstance(right, Mutable) and not is_membership):
        return UNDECIDED
    if is_constant(left) and is_constant(right):
        return _applied(_COMPARISONS[type(comparison)], left, right)
    return UNDECIDED


class GuardKind(StrEnum):
    FUNCTION = "function"
    TRY = "try"
    TYPING = "typing"
    VERSION = "version"
    PLATFORM = "platform"
    OTHER = "if"


SYSTEM_GUARDS = frozenset([GuardKind.VERSION, GuardKind.PLATFORM])
CHOOSING_GUARDS = SYSTEM_GUARDS | {GuardKind.TRY, GuardKind.OTHER}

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


class Guard(NamedTuple):
    """One thing that decides whether a statement runs."""

    kinds: frozenset[GuardKind]  # empty for a condition in a function that only chooses a branch
    condition: str | None = None  # its source text; None where there is no test to answer, as for a try
    branch: bool = True  # what the condition must be for the statement to run
    is_exit: bool = False  # the statement follows an early exit, and is in neither branch
    is_flag: bool = False  # the condition asks about the program's state, not about its function's data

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
IN_HANDLER = Guard(frozenset())  # of an exception other than a missing module's
IN_LOOP_ELSE = Guard(frozenset([GuardKind.OTHER]))


def kinds_of(guards: Iterable[Guard]) -> frozenset[GuardKind]:
    return frozenset(kind for guard in guards for kind in guard.kinds)


def is_run_time_branch(condition: str, *, branch: bool) -> bool:
    """Whether this is the branch of a test for type checkers that always runs."""
    match = _TYPE_CHECKING.fullmatch(condition)
    return match is not None and bool(match["negated"]) == branch


def is_main_test(guard: Guard) -> bool:
    """Whether this is the branch of `if __name__ == "__main__"` that runs in a program."""
    return (
        guard.branch
        and re.fullmatch(r"__name__ *== *.__main__.|.__main__. *== *__name__", guard.condition or "") is not None
    )


@functools.lru_cache(maxsize=2**10)
def guard_kinds_of(condition: str, *, in_function: bool) -> frozenset[GuardKind]:
    """What a condition seems to be about. This is a guess from its words: only `Guard.holds` is evidence."""
    kinds = [kind for kind, sign in _SIGNS.items() if sign.search(condition)]
    if not kinds and (not in_function or _LOOKS_BEFORE_IMPORTING.search(condition)):
        kinds.append(GuardKind.OTHER)
    return _shared(frozenset(kinds))


@functools.cache
def _shared(kinds: frozenset[GuardKind]) -> frozenset[GuardKind]:
    """There are few distinct sets, and a large wheel has a hundred thousand uses of them."""
    return kinds
