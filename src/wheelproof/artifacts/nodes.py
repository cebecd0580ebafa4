"""Helpers for syntax trees. Parse workers import this, so it imports no third-party package."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Definition(NamedTuple):
    """A `def` without its body. Few functions are called on import, and those are parsed again from their lines."""

    name: str
    lineno: int
    end_lineno: int
    decorators: list[ast.expr]
    defaults: list[ast.expr]
    annotations: list[ast.expr]


Statement = ast.stmt | Definition
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, Definition)


def walk_scope(body: Iterable[ast.AST | Definition]) -> Iterator[ast.AST | Definition]:
    """Every node of one scope. A function or class in it is given, but not entered."""
    pending = list(body)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _SCOPES):
            pending += _children(node)


def _children(node: ast.AST) -> Iterator[ast.AST | Definition]:
    for _, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            yield value
        elif isinstance(value, list):
            yield from (item for item in value if isinstance(item, ast.AST | Definition))


def string_literals(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def parameters(signature: ast.arguments) -> list[ast.arg]:
    starred = filter(None, (signature.vararg, signature.kwarg))
    return [*signature.posonlyargs, *signature.args, *signature.kwonlyargs, *starred]


def imported_names(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """The names that an import binds, with the dotted name of each. A relative one starts with a dot."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    names = {}
    for alias in node.names:
        top = alias.name.partition(".")[0]
        names[alias.asname or top] = alias.name if alias.asname else top
    return names


def absolute_module(node: ast.ImportFrom, package: str) -> str | None:
    """The module after `from`. None if it is above the top package."""
    if not node.level:
        return node.module
    parts = package.split(".")
    if not package or node.level > len(parts):
        return None
    parts = parts[: len(parts) - node.level + 1]
    if node.module:
        parts.append(node.module)
    return ".".join(parts)
