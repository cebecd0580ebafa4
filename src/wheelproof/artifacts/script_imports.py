"""The imports that a script makes on every useful run, found without running it."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wheelproof.artifacts.conditions import evaluate
from wheelproof.model.targets import Target

_IS_MAIN = ("__name__ == '__main__'", "'__main__' == __name__")
_EXITS = ("sys.exit", "exit", "quit", "os._exit")
_CATCH_ALL_IMPORTS = frozenset(["ImportError", "ModuleNotFoundError", "Exception", "BaseException"])
_IMPORT_MACHINERY = ("sys.path", "sys.meta_path", "sys.modules", "addsitedir", "os.exec")
_MAY_NOT_RUN = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


@dataclass(frozen=True)
class SureImport:
    module: str
    name: str  # after `from module import`
    line: int
    is_leading: bool  # nothing but other imports has run, so the script cannot have prepared for it
    is_redirected: bool  # the script has changed where modules are looked for


def sure_imports(tree: ast.Module, target: Target) -> list[SureImport]:
    walk = _Walk(target)
    walk.block(tree.body)
    return walk.found


class _Walk:
    """Follows statements in the order that they run. A visit returns whether what follows is still sure to run."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.found: list[SureImport] = []
        self.uncalled: dict[str, ast.FunctionDef] = {}
        self.is_leading = True
        self.is_redirected = False

    def block(self, body: Iterable[ast.stmt]) -> bool:
        return all(map(self.statement, body))

    def statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.Import():
                for alias in node.names:
                    self.note(alias.name, "", node.lineno)
            case ast.ImportFrom(module=str(module), level=0):
                for alias in node.names:
                    self.note(module, alias.name, node.lineno)
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.FunctionDef():
                self.define(node)
            case ast.If():
                return self.conditional(node)
            case ast.Try() if all(map(_lets_failure_stand, node.handlers)):
                return self.block([*node.body, *node.orelse, *node.finalbody])
            case ast.Expr() | ast.Assign() | ast.AnnAssign() | ast.Return() | ast.Raise():
                self.follow_calls(node)
                self.allow_for(node)
                return not isinstance(node, ast.Return) and not _exits(node)
            case _:
                return self.allow_for(node)
        return True

    def note(self, module: str, name: str, line: int) -> None:
        self.found.append(SureImport(module, name, line, self.is_leading, self.is_redirected))

    def define(self, node: ast.FunctionDef) -> None:
        is_generator = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(node))
        if not node.decorator_list and not is_generator:
            self.uncalled[node.name] = node

    def conditional(self, node: ast.If) -> bool:
        condition = ast.unparse(node.test)
        holds = condition in _IS_MAIN or evaluate(condition, self.target)
        if holds is None:
            return self.allow_for(node)
        if holds:
            return self.block(node.body)
        return self.block(node.orelse)

    def follow_calls(self, node: ast.AST) -> None:
        for name in _called(node):
            if function := self.uncalled.pop(name, None):
                self.block(function.body)

    def allow_for(self, node: ast.stmt) -> bool:
        """Allow for what a statement may do, without taking any import in it as sure."""
        self.is_leading = False
        text = ast.unparse(node)
        if any(name in text for name in _IMPORT_MACHINERY):
            self.is_redirected = True
        return isinstance(node, ast.ClassDef) or not any(isinstance(inner, ast.Return) for inner in ast.walk(node))


def _called(node: ast.AST) -> Iterator[str]:
    """The plain names that evaluating a node is sure to call."""
    if isinstance(node, _MAY_NOT_RUN):
        return
    for child in ast.iter_child_nodes(node):
        yield from _called(child)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        yield node.func.id


def _exits(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func) in _EXITS
    return isinstance(node, ast.Raise)


def _lets_failure_stand(handler: ast.ExceptHandler) -> bool:
    """Whether a failed import ends the script in spite of this handler."""
    if _exits(handler.body[-1]):
        return True
    if handler.type is None:
        return False
    caught = {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)}
    return caught.isdisjoint(_CATCH_ALL_IMPORTS)
