"""Whether a condition in a module's source is true on a target: true, false, or None for unknown.

Nothing is executed. Parse workers import this, so it imports no third-party package.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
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


class _VersionInfo(NamedTuple):
    major: int
    minor: int
    micro: int
    releaselevel: str = "final"
    serial: int = 0


class _Unknown(Exception):
    """The target alone does not decide an expression's value."""


def evaluate(condition: str, target: Target) -> bool | None:
    """The truth of a condition's source text. As for markers, a Python with no patch number is a late one."""
    try:
        tree = ast.parse(f"({condition}\n)", mode="eval")
        return _truth(tree.body, _known_values(target))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _known_values(target: Target) -> dict[str, Any]:
    """The expressions that the target decides, by their source text."""
    return {
        "sys.platform": target.environment["sys_platform"],
        "os.name": target.environment["os_name"],
        "platform.system()": target.environment["platform_system"],
        "sys.version_info": _VersionInfo(3, target.python.minor, target.python.patch),
        "TYPE_CHECKING": False,
    }


def _truth(node: ast.expr, known: dict[str, Any]) -> bool | None:
    match node:
        case ast.UnaryOp(op=ast.Not()):
            return NEGATION[_truth(node.operand, known)]
        case ast.BoolOp():
            answers = [_truth(value, known) for value in node.values]
            return _combine(answers, decisive=isinstance(node.op, ast.Or))
    try:
        return bool(_value(node, known))
    except (_Unknown, TypeError, LookupError, AttributeError):
        return None


def _combine(answers: list[bool | None], *, decisive: bool) -> bool | None:
    """One true operand decides an `or`, and one false operand an `and`, whatever the others are."""
    if decisive in answers:
        return decisive
    if None in answers:
        return None
    return not decisive


def _value(node: ast.expr, known: dict[str, Any]) -> Any:
    match node:
        case ast.Constant():
            return node.value
        case ast.Tuple():
            return tuple(_value(item, known) for item in node.elts)
        case ast.List() | ast.Set():
            return [_value(item, known) for item in node.elts]
        case ast.Compare():
            return _compare(node, known)
        case ast.Subscript():
            return _value(node.value, known)[_index(node.slice, known)]
        case ast.Attribute(attr="TYPE_CHECKING"):  # under any alias of typing
            return False
        case ast.Attribute(attr="major" | "minor" | "micro"):
            return getattr(_value(node.value, known), node.attr)
        case ast.Call(func=ast.Attribute(attr="startswith" | "endswith" | "lower") as method, keywords=[]):
            arguments = [_value(argument, known) for argument in node.args]
            return getattr(_value(method.value, known), method.attr)(*arguments)
    text = ast.unparse(node)
    if text not in known:
        raise _Unknown
    return known[text]


def _index(node: ast.expr, known: dict[str, Any]) -> Any:
    if not isinstance(node, ast.Slice):
        return _value(node, known)
    bounds = (node.lower, node.upper, node.step)
    return slice(*(bound and _value(bound, known) for bound in bounds))


def _compare(node: ast.Compare, known: dict[str, Any]) -> bool:
    left = _value(node.left, known)
    for comparison, operand in zip(node.ops, node.comparators, strict=True):
        if type(comparison) not in _COMPARISONS:
            raise _Unknown
        right = _value(operand, known)
        if not _COMPARISONS[type(comparison)](left, right):
            return False
        left = right
    return True
