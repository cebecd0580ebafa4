"""Which functions a function is certain to call. Parse workers import this, so it imports no third-party package."""

import ast


def certain_calls(tree: ast.Module) -> dict[str, list[str]]:
    """For each top-level function, list the plain names that it calls before its first branch."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    return {function.name: _opening_calls(function.body) for function in functions}


def _opening_calls(body: list[ast.stmt]) -> list[str]:
    called = []
    for statement in body:
        if isinstance(statement, ast.Expr | ast.Assign | ast.Return):
            called += _called_names(statement.value)
        elif not isinstance(statement, ast.Import | ast.ImportFrom):
            break
    return called


def _called_names(node: ast.expr | None) -> list[str]:
    """List the names that an expression calls, as `run` in `sys.exit(run())`."""
    if not isinstance(node, ast.Call):
        return []
    called = [name for argument in node.args for name in _called_names(argument)]
    if isinstance(node.func, ast.Name):
        called.append(node.func.id)
    return called
