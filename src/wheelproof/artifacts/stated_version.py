"""Reading a package's `__version__` from its source."""

import ast
from dataclasses import dataclass

from wheelproof.artifacts.grammar import parse
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.nodes import absolute_module
from wheelproof.model.findings import Place

_NAME = "__version__"
_MOST_HOPS = 4  # from one module to the next that it imports the name from


@dataclass(frozen=True)
class StatedVersion:
    place: Place
    text: str | None = None  # None if only running the code can tell


def stated_version(modules: Modules, package: str) -> StatedVersion | None:
    """What the source shows of a package's `__version__`. None if it has no such name."""
    path = modules.all[package].path
    if not path:
        return None
    if path.endswith(".py") and not _mentions_version(modules, package):
        return None
    return _follow(modules, package, _NAME, _MOST_HOPS) or StatedVersion(Place(path))


def _mentions_version(modules: Modules, package: str) -> bool:
    starred = [statement.module for statement in modules.source(package).imports if "*" in statement.names]
    return any(_NAME.encode() in _source(modules, name) for name in (package, *starred))


def _source(modules: Modules, name: str) -> bytes:
    module = modules.all.get(name)
    if not module or not module.path or module.path not in modules.archive.sources:
        return b""
    return modules.archive.read(module.path)


def _follow(modules: Modules, module: str, name: str, hops: int) -> StatedVersion | None:
    """Find the string that a module's name is bound to, if it is bound just once and unconditionally."""
    tree = parse(_source(modules, module), None).tree
    if not tree:
        return None
    bindings = [statement for statement in tree.body if _binds(statement, name)]
    if len(bindings) != 1 or not hops:
        return None
    statement = bindings[0]
    if isinstance(statement, ast.ImportFrom):
        original = next(alias.name for alias in statement.names if (alias.asname or alias.name) == name)
        origin = absolute_module(statement, modules.all[module].package)
        return _follow(modules, origin or "", original, hops - 1)
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return None
    if isinstance(statement.value, ast.Constant) and isinstance(statement.value.value, str):
        return StatedVersion(Place(modules.all[module].path or "", statement.lineno), statement.value.value)
    return None


def _binds(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.AnnAssign) and statement.value is None:
        return False
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and node.id == name and not isinstance(node.ctx, ast.Load):
            return True
        if isinstance(node, ast.alias) and (node.asname or node.name) == name:
            return True
    return False
