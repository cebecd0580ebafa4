"""Working out which path an expression stands for, where it starts from the module's own place."""

from __future__ import annotations

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from wheelproof.artifacts.modules import Module, Modules, parent_of
from wheelproof.artifacts.nodes import FunctionNode, absolute_module, imported_names, walk_scope
from wheelproof.artifacts.paths import PREFIX, SITE_PACKAGES

_JOINS = ("os.path.join", "pathlib.Path", "pathlib.PurePath")
_SAME_PATH = ("os.path.abspath", "os.path.realpath", "os.path.normpath", "os.fspath", "str")
_SAME_PATH_METHODS = ("resolve", "absolute", "as_posix")
_CONSTANTS = {"os.pardir": "..", "os.path.pardir": "..", "os.sep": "/", "os.path.sep": "/"}
_BACKPORTS = {"importlib_resources": "importlib.resources"}
_REBINDING = re.compile(rb"(?:global|nonlocal) +(\w+(?: *, *\w+)*) *(?:[#;\r\n]|$)")
_DEEPEST = 40  # levels of an expression, and of the names that it refers to


@dataclass
class Scope:
    """The names of a module, a class or a function. Only a name that is bound once has a known value."""

    modules: Modules
    module: Module
    exported: Mapping[str, str]  # the paths that other modules hold, by dotted name
    rebound: Collection[str]  # the names that some function declares global or nonlocal
    parent: Scope | None = None
    bindings: Counter[str] = field(default_factory=Counter)
    assigned: dict[str, ast.expr] = field(default_factory=dict)
    imported: dict[str, set[str]] = field(default_factory=dict)

    def inner(self, node: FunctionNode | ast.ClassDef) -> Scope:
        scope = Scope(self.modules, self.module, self.exported, self.rebound, parent=self)
        scope.bind(node)
        return scope

    def bind(self, owner: ast.AST) -> None:
        """Take note of the names that a module, a class or a function binds."""
        for node in walk_scope(ast.iter_child_nodes(owner)):
            match node:
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    self.bindings[name] += 1
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                    self.bindings[name] += 1
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self.assigned[name] = value
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                    self.assigned[name] = value
                case ast.Import() | ast.ImportFrom():
                    self._bind_import(node)

    def _bind_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        if isinstance(statement, ast.ImportFrom):
            module = absolute_module(statement, self.module.package)
            statement = ast.ImportFrom(module, statement.names, level=0)
        for name, origin in imported_names(statement).items():
            top, dot, rest = origin.partition(".")
            self.imported.setdefault(name, set()).add(_BACKPORTS.get(top, top) + dot + rest)

    def _holder(self, name: str) -> Scope | None:
        """The innermost scope that binds a name."""
        if name in self.bindings or name in self.imported:
            return self
        return self.parent and self.parent._holder(name)

    def dotted(self, node: ast.expr) -> str:
        """The full name of a builtin or of something imported, such as os.path.join. Empty for anything else."""
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return ""
        holder = self._holder(node.id)
        if holder is None:
            return ".".join([node.id, *attributes])
        origins = holder.imported.get(node.id, ())
        if len(origins) != 1 or node.id in holder.bindings:
            return ""
        return ".".join([*origins, *attributes])

    def path(self, node: ast.expr) -> str | None:
        """The path in the environment that an expression surely stands for."""
        return located(self.text(node))

    def text(self, node: ast.expr, depth: int = 0) -> str | None:
        """The string or the path that an expression surely gives."""
        if depth > _DEEPEST:
            return None
        depth += 1
        match node:
            case ast.Constant(value=str(value)):
                return value
            case ast.Name():
                return self._named(node, depth)
            case ast.Attribute(attr="parent"):
                return _above(self.text(node.value, depth))
            case ast.Attribute():
                return self._constant(node)
            case ast.Call(keywords=[]):
                return self._returned(node, depth)
        return self._combined(node, depth)

    def _combined(self, node: ast.expr, depth: int) -> str | None:
        """The result of an operator, a subscript or an f-string."""
        match node:
            case ast.BinOp(op=ast.Div()):
                return self._joined([node.left, node.right], depth)
            case ast.BinOp(op=ast.Add()):
                return self._concatenated([node.left, node.right], depth)
            case ast.JoinedStr():
                return self._concatenated(node.values, depth)
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.text(node.value, depth)
            case ast.Subscript(value=ast.Attribute(attr="parents", value=start), slice=ast.Constant(value=int(index))):
                return _above(self.text(start, depth), index + 1)
        return None

    def _named(self, node: ast.Name, depth: int) -> str | None:
        holder = self._holder(node.id)
        if holder is None:
            own = {
                "__file__": f"{SITE_PACKAGES}{self.module.path}",
                "__name__": self.module.name,
                "__package__": self.module.package,
            }
            return own.get(node.id)
        if node.id in holder.imported:
            return self._constant(node)
        if holder.bindings[node.id] != 1 or node.id in self.rebound or node.id not in holder.assigned:
            return None
        return holder.text(holder.assigned[node.id], depth)

    def _constant(self, node: ast.expr) -> str | None:
        name = self.dotted(node)
        return _CONSTANTS.get(name) or self.exported.get(name)

    def _returned(self, call: ast.Call, depth: int) -> str | None:
        function = self.dotted(call.func)
        if not call.args:
            return self._method_result(call, depth)
        if function in _JOINS or function in _SAME_PATH:
            return self._joined(call.args, depth)
        if function == "os.path.dirname":
            text = self.text(call.args[0], depth)
            return text and posixpath.dirname(text)
        if function == "importlib.resources.files":
            return self.folder_of(call.args[0], depth)
        return self._method_result(call, depth)

    def _method_result(self, call: ast.Call, depth: int) -> str | None:
        if not isinstance(call.func, ast.Attribute):
            return None
        receiver = call.func.value
        if call.func.attr in _SAME_PATH_METHODS:
            return self.text(receiver, depth)
        if call.func.attr == "joinpath":
            return self._joined([receiver, *call.args], depth)
        if call.func.attr not in ("with_name", "with_suffix"):
            return None
        match self._texts([receiver, *call.args], depth):
            case [path, name] if call.func.attr == "with_name":
                return posixpath.join(posixpath.dirname(path), name)
            case [path, suffix]:
                return posixpath.splitext(path)[0] + suffix
        return None

    def folder_of(self, anchor: ast.expr, depth: int = 0) -> str | None:
        """The folder with the resources of one of the wheel's own modules, which is given itself or by name."""
        name = self.text(anchor, depth) or self.dotted(anchor)
        module = self.modules.all.get(name)
        if module is None or not self.modules.owns(name):
            return None
        if not module.is_package:
            name = parent_of(name)
        return SITE_PACKAGES + name.replace(".", "/")

    def _texts(self, nodes: Sequence[ast.expr], depth: int) -> list[str]:
        """The value of each, or nothing if one is unknown."""
        texts = []
        for node in nodes:
            text = self.text(node, depth)
            if text is None:
                return []
            texts.append(text)
        return texts

    def _joined(self, nodes: Sequence[ast.expr], depth: int) -> str | None:
        if texts := self._texts(nodes, depth):
            return posixpath.join(*texts)
        return None

    def _concatenated(self, nodes: Sequence[ast.expr], depth: int) -> str | None:
        return "".join(self._texts(nodes, depth)) or None


def rebound_names(source: bytes) -> set[str]:
    """The names in `global` and `nonlocal` statements. A pattern finds them much faster than a walk of the tree."""
    listed = b" ".join(_REBINDING.findall(source))
    return set(listed.decode().replace(",", " ").split())


def located(text: str | None) -> str | None:
    """The normal form of a path, if it is inside the environment."""
    if not text:
        return None
    path = posixpath.normpath(text.replace("\\", "/"))
    if path.startswith(PREFIX):
        return path
    return None


def _above(path: str | None, levels: int = 1) -> str | None:
    if path is None or levels > _DEEPEST:
        return None
    for _ in range(levels):
        path = posixpath.dirname(path.rstrip("/"))
    return path
