"""The rule of plain code that ruff has no check for."""

import ast
from pathlib import Path

import wheelproof


def nested_conditionals(source):
    """The lines on which a conditional expression holds another."""
    conditionals = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.IfExp)]
    return [outer.lineno for outer in conditionals if sum(isinstance(node, ast.IfExp) for node in ast.walk(outer)) > 1]


def test_no_conditional_expression_holds_another():
    assert nested_conditionals("a = b if c else d\ne = f if g else h if i else j") == [2]
    found = {path: nested_conditionals(path.read_bytes()) for path in Path(wheelproof.__file__).parent.rglob("*.py")}
    assert {path: lines for path, lines in found.items() if lines} == {}
