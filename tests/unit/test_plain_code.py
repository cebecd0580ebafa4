"""The rules of plain code that ruff and the import contracts have no check for."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import wheelproof


def nested_conditionals(source):
    """The lines on which a conditional expression holds another."""
    conditionals = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.IfExp)]
    return [outer.lineno for outer in conditionals if sum(isinstance(node, ast.IfExp) for node in ast.walk(outer)) > 1]


def test_no_conditional_expression_holds_another():
    assert nested_conditionals("a = b if c else d\ne = f if g else h if i else j") == [2]
    found = {path: nested_conditionals(path.read_bytes()) for path in Path(wheelproof.__file__).parent.rglob("*.py")}
    assert {path: lines for path, lines in found.items() if lines} == {}


def test_no_class_name_stands_for_two_things():
    trees = [ast.parse(path.read_bytes()) for path in Path(wheelproof.__file__).parent.rglob("*.py")]
    names = Counter(node.name.lstrip("_") for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("wheelproof", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
