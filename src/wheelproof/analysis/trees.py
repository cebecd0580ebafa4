"""Helpers for syntax trees, and the part of a module's tree that importing it evaluates, cut down to be kept."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_MOST_LINES_KEPT_WHOLE = 6
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict)


class Definition(NamedTuple):
    """A `def` without its body. Few functions are called on import, and those are parsed again from their lines."""

    name: str
    lineno: int
    end_lineno: int
    decorators: list[ast.expr]
    defaults: list[ast.expr]
    annotations: list[ast.expr]


Statement = ast.stmt | Definition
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


def names_bound_by(node: ast.AST | Definition) -> Iterable[str]:
    if isinstance(node, ast.Name):
        return () if isinstance(node.ctx, ast.Load) else (node.id,)
    if isinstance(node, ast.Import | ast.ImportFrom):
        return imported_names(node)
    if isinstance(node, ast.alias):
        return ()
    name = getattr(node, "name", None) or getattr(node, "rest", None)  # definitions, handlers and patterns
    return (name,) if isinstance(name, str) else ()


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
