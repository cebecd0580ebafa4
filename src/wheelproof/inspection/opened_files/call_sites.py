"""The calls in a module, and how sure each is to fail the program if it finds no file."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from wheelproof.artifacts.guards import SYSTEM_GUARDS, GuardKind, classify
from wheelproof.artifacts.nodes import FunctionNode
from wheelproof.inspection.opened_files.path_values import Scope

EXISTENCE_TESTS = frozenset(["exists", "lexists", "isfile", "isdir", "is_file", "is_dir", "access", "is_resource"])
_CATCHES_ABSENCE = frozenset(
    ["FileNotFoundError", "OSError", "IOError", "EnvironmentError", "error", "Exception", "BaseException"]
)
_LOOKS_FIRST = EXISTENCE_TESTS | {"frozen", "_MEIPASS"}


class Certainty(IntEnum):
    GUARDED = 0  # the code allows for the file's absence, or is not for an installed wheel on every system
    CONDITIONAL = 1
    SURE = 2


@dataclass(frozen=True)
class Context:
    scope: Scope
    function: str | None = None  # None at import time
    certainty: Certainty = Certainty.SURE

    def at_most(self, certainty: Certainty) -> "Context":
        return replace(self, certainty=min(self.certainty, certainty))


@dataclass(frozen=True)
class CallSite:
    call: ast.Call
    context: Context

    @property
    def name(self) -> str:
        """The function or the method that is called, without what it belongs to."""
        return _last_name(self.call.func)

    @property
    def line(self) -> int:
        """The line that a traceback gives, which for a method is that of its name."""
        return self.call.func.end_lineno or self.call.lineno


def call_sites(tree: ast.Module, scope: Scope) -> list[CallSite]:
    try:
        return list(_in_block(tree.body, Context(scope)))
    except RecursionError:
        return []  # generated code, with an expression of a thousand terms


def _in_block(nodes: Sequence[ast.AST], context: Context) -> Iterator[CallSite]:
    for node in nodes:
        yield from _in_node(node, context)
        if isinstance(node, ast.If) and _leaves(node) and _under(node.test, context) is Certainty.GUARDED:
            context = context.at_most(Certainty.GUARDED)


def _in_node(node: ast.AST, context: Context) -> Iterator[CallSite]:
    if isinstance(node, ast.Call):
        yield CallSite(node, context)
    for children, inner in _parts(node, context):
        yield from _in_block(children, inner)


def _parts(node: ast.AST, context: Context) -> list[tuple[Sequence[ast.AST], Context]]:
    """A node's children, in groups that run under the same conditions."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case _ if isinstance(node, FunctionNode):
            name = getattr(node, "name", "<lambda>")
            return [(children, Context(context.scope.inner(node), name, context.certainty))]
        case ast.ClassDef():
            return _class_parts(node, context)
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test) | ast.BoolOp(values=[test, *_]):
            branches = [child for child in children if child is not test]
            return [([test], context), (branches, context.at_most(_under(test, context)))]
        case ast.Try() if any(_catches_absence(handler.type) for handler in node.handlers):
            tried = [*node.body, *node.handlers]
            after = [*node.orelse, *node.finalbody]
            return [(tried, context.at_most(Certainty.GUARDED)), (after, context)]
        case ast.With() if any(_suppresses_absence(item.context_expr) for item in node.items):
            return [(children, context.at_most(Certainty.GUARDED))]
        case ast.ExceptHandler() | ast.match_case():
            return [(children, context.at_most(Certainty.CONDITIONAL))]
    return [(children, context)]


def _class_parts(node: ast.ClassDef, context: Context) -> list[tuple[Sequence[ast.AST], Context]]:
    """Methods do not see the names of their class."""
    methods = [child for child in node.body if isinstance(child, FunctionNode)]
    others = [child for child in node.body if not isinstance(child, FunctionNode)]
    return [(methods, context), (others, replace(context, scope=context.scope.inner(node)))]


def _leaves(node: ast.If) -> bool:
    endings = [*node.body[-1:], *node.orelse[-1:]]
    return any(isinstance(last, ast.Return | ast.Raise | ast.Continue | ast.Break) for last in endings)


def _under(test: ast.expr, context: Context) -> Certainty:
    """How sure the code under a condition is to run."""
    condition = ast.unparse(test)
    if condition == "__name__ == '__main__'" and context.scope.module.name.endswith(".__main__"):
        return Certainty.SURE
    if classify(condition, in_function=True) & {GuardKind.TYPING, *SYSTEM_GUARDS}:
        return Certainty.GUARDED
    if any(_last_name(node) in _LOOKS_FIRST for node in ast.walk(test)):
        return Certainty.GUARDED
    return Certainty.CONDITIONAL


def _catches_absence(caught: ast.expr | None) -> bool:
    if caught is None:
        return True
    return any(_last_name(node) in _CATCHES_ABSENCE for node in ast.walk(caught))


def _suppresses_absence(manager: ast.expr) -> bool:
    return isinstance(manager, ast.Call) and _last_name(manager.func) == "suppress" and _catches_absence(manager)


def _last_name(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
    return ""
