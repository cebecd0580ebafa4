"""The part of a module's tree that importing it evaluates, cut down so that it is cheap to keep and to send.

Parse workers import this, so it imports no third-party package.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence

from wheelproof.artifacts.nodes import Definition, Statement, parameters

_MOST_LINES_KEPT_WHOLE = 6
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict)


def import_time_code(tree: ast.Module) -> Sequence[Statement]:
    """Cut a module's tree down, in place."""
    try:
        return _Pruner(keeps_annotations=not _postpones_annotations(tree)).block(tree.body)
    except RecursionError:
        return []


def _postpones_annotations(tree: ast.Module) -> bool:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__")
    return any(alias.name == "annotations" for node in imports for alias in node.names)


class _Pruner:
    def __init__(self, *, keeps_annotations: bool) -> None:
        self.keeps_annotations = keeps_annotations

    def block(self, body: list[ast.stmt]) -> list[Statement]:
        return [self.statement(node) for node in body if not _is_docstring(node)]

    def statement(self, node: ast.stmt) -> Statement:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return self.definition(node)
        if isinstance(node, ast.AnnAssign) and not self.keeps_annotations:
            node.annotation = ast.Constant(None)
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            node.value = _without_data(node.value)
        for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                if body := getattr(part, field, None):
                    setattr(part, field, self.block(body))
        return node

    def definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Definition:
        annotations = []
        if self.keeps_annotations:
            annotations = [node.returns, *(parameter.annotation for parameter in parameters(node.args))]
        return Definition(
            name=node.name,
            lineno=node.lineno,
            end_lineno=node.end_lineno or node.lineno,
            decorators=[_without_constants(decorator) for decorator in node.decorator_list],
            defaults=list(_active_parts([*node.args.defaults, *node.args.kw_defaults])),
            annotations=list(_active_parts(annotations)),
        )


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _without_constants(decorator: ast.expr) -> ast.expr:
    """A decorator from another module is often given long literals, which decide nothing that can be known."""
    if isinstance(decorator, ast.Call) and isinstance(decorator.func, ast.Attribute) and decorator.keywords:
        rest = _table([keyword.value for keyword in decorator.keywords])
        decorator.keywords = [ast.keyword(None, rest)]
    return decorator


def _without_data(node: ast.expr) -> ast.expr:
    """Of a long table, keep only the parts that could fail. A list of strings stays, since it may be `__all__`."""
    if not isinstance(node, _CONTAINERS) or (node.end_lineno or 0) - node.lineno < _MOST_LINES_KEPT_WHOLE:
        return node
    if isinstance(node, ast.List | ast.Tuple):
        words = [item.value for item in node.elts if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        if len(words) == len(node.elts):
            return ast.Constant(words)  # type: ignore[arg-type]
    return _table([node])


def _table(nodes: list[ast.expr]) -> ast.expr:
    """An expression whose value is unknown, and which evaluates all that could fail in the nodes."""
    return ast.Dict([], list(_active_parts(nodes)))


def _active_parts(nodes: Iterable[ast.expr | None]) -> Iterator[ast.expr]:
    names = set()
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if node is None or isinstance(node, ast.Constant):
            continue
        if isinstance(node, ast.Dict):
            pending += reversed([*node.keys, *node.values])
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            pending += reversed(node.elts)
        elif not isinstance(node, ast.Name):
            yield node
        elif node.id not in names:
            names.add(node.id)
            yield node
