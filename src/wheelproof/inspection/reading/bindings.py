"""What statements may do to their scope, for when it is not known whether they run."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from wheelproof.artifacts.nodes import Definition, Statement, imported_names, walk_scope


class Effects(NamedTuple):
    names: set[str]
    may_return: bool
    may_refuse: bool


def effects_of(body: Iterable[Statement]) -> Effects:
    nodes = list(walk_scope(body))
    return Effects(
        names={name for node in nodes for name in names_bound_by(node)},
        may_return=any(isinstance(node, ast.Return) for node in nodes),
        may_refuse=any(map(is_refusal, nodes)),
    )


def bound_names(body: Iterable[Statement]) -> set[str]:
    """The names that statements may bind or delete. A star import gives `*`."""
    return {name for node in walk_scope(body) for name in names_bound_by(node)}


def names_bound_by(node: ast.AST | Definition) -> Iterable[str]:
    if isinstance(node, ast.Name):
        return () if isinstance(node.ctx, ast.Load) else (node.id,)
    if isinstance(node, ast.Import | ast.ImportFrom):
        return imported_names(node)
    if isinstance(node, ast.alias):
        return ()
    name = getattr(node, "name", None) or getattr(node, "rest", None)  # definitions, handlers and patterns
    return (name,) if isinstance(name, str) else ()


def is_refusal(node: ast.AST | Definition) -> bool:
    match node:
        case ast.Raise() | ast.Call(func=ast.Attribute(attr="exit" | "_exit") | ast.Name(id="exit" | "quit")):
            return True
    return False
