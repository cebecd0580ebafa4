"""How a module adapts to where it runs, anywhere in its source: what it tests for, and what it patches in.

Parse workers import this, so it imports no third-party package.
"""

import ast
import re
from dataclasses import dataclass, field

ANY_NAME = "*"
_SYSTEM_TESTS = (
    "version_info", "hexversion", "python_version", "sys.version", "sys.platform", "os.name", "os.uname",
    "platform.system", "platform.platform", "platform.uname", "get_platform", "builtin_module_names",
)  # fmt: skip
_SYSTEM_NAMES = frozenset(["sys.platform", "sys.version", "os.name", "os.uname", "platform.system"])
_SYSTEM_FLAG = re.compile(r"(?i)_?((is|on)_?(win(32|dows)?|posix|unix|linux|mac(os)?)|windows|posix|(is_)?py_?3_?\d.*)")
_PROBE = re.compile(r"""attr\((?:(?<=hasattr\()|(?<=getattr\())\s*([\w.]+),\s*['"](\w+)""")
_SEARCH = re.compile(r"""find_spec\(\s*['"]([\w.]+)""")
_MEMBERSHIP = re.compile(r"""['"](\w+)['"] (?:not )?in (?:dir\(|vars\()?([\w.]+)""")
_CHANGES_MODULES = re.compile(r"modules(\[.*\] *=[^=]|\.setdefault|\.update)")
_QUOTED_NAME = re.compile(r"""['"]([\w.]+)['"]""")
_DOTTED_NAME = re.compile(r"[A-Za-z_][\w.]*")
_WALRUS = re.compile(r"(\w+) *:=")
_CATCHES_ABSENCE = re.compile(r"(Import|ModuleNotFound|Attribute|Name|Type)Error|\b(Base)?Exception\b|except *:")


@dataclass
class Adaptations:
    aliases: dict[str, str] = field(default_factory=dict)  # the dotted name that each imported name stands for
    patches: set[tuple[str, str]] = field(default_factory=set)  # the last word of an owner, and the name set on it
    patched_modules: set[str] = field(default_factory=set)  # names that it may put in sys.modules
    unstable: set[str] = field(default_factory=set)  # its names that `global` or `:=` may bind at any time
    probes: set[str] = field(default_factory=set)  # dotted names that it looks for, or uses inside a try
    tests_system: bool = False  # it looks at the version or the platform
    changes_path: bool = False
    changes_globals: bool = False

    def resolved(self, dotted: str) -> str:
        """Spell a dotted name without its alias."""
        head, dot, rest = dotted.partition(".")
        return self.aliases.get(head, head) + dot + rest


def find_adaptations(tree: ast.Module, text: str, lines: list[str]) -> Adaptations:
    found = Adaptations(
        changes_path="sys.path" in text or "addsitedir" in text,
        changes_globals="globals()" in text or "exec(" in text,
    )
    walk = _Walk(found, lines)
    walk.run(tree)
    found.patches = {(found.resolved(owner).rpartition(".")[2], name) for owner, name in found.patches}
    found.probes = {found.resolved(name) for name in found.probes | _probes(text)}
    found.tests_system = any(test in text for test in _SYSTEM_TESTS) or _imports_system_flag(found)
    if ":=" in text:
        found.unstable.update(_WALRUS.findall(text))
    if "meta_path" in text or _CHANGES_MODULES.search(text):
        found.patched_modules.update(_QUOTED_NAME.findall(text))
    if any(alias != name and name in ("os", "sys", "platform") for alias, name in found.aliases.items()):
        found.tests_system |= not _SYSTEM_NAMES.isdisjoint(map(found.resolved, _heads(text)))
    return found


def _heads(text: str) -> set[str]:
    return set(re.findall(r"\b\w+\.\w+", text))


def _imports_system_flag(found: Adaptations) -> bool:
    names = found.aliases.values()
    return any(name in _SYSTEM_NAMES or _SYSTEM_FLAG.fullmatch(name.rpartition(".")[2]) for name in names)


def _probes(text: str) -> set[str]:
    probes = {f"{owner}.{name}" for owner, name in _PROBE.findall(text)}
    probes.update(_SEARCH.findall(text))
    if " in dir(" in text or " in vars(" in text or "__dict__" in text:
        probes.update(f"{owner.removesuffix('.__dict__')}.{name}" for name, owner in _MEMBERSHIP.findall(text))
    return probes


class _Walk:
    """Visits statements only, since they are a small part of the tree."""

    def __init__(self, found: Adaptations, lines: list[str]) -> None:
        self.found = found
        self.lines = lines

    def run(self, tree: ast.Module) -> None:
        pending: list[ast.AST] = list(tree.body)
        while pending:
            node = pending.pop()
            if type(node) is ast.Assign:
                for target in node.targets:
                    if type(target) is not ast.Name:
                        self.assignment(target)
            elif type(node) is ast.Expr:
                self.call(node.value)
            elif type(node) is not ast.Return:
                self.statement(node)
                for part in ("body", "orelse", "handlers", "finalbody", "cases"):
                    pending += getattr(node, part, ())

    def statement(self, node: ast.AST) -> None:
        if isinstance(node, ast.If | ast.FunctionDef | ast.For):
            return
        match node:
            case ast.Import() | ast.ImportFrom():
                self.found.aliases.update(imported_names(node))
            case ast.Global() | ast.Nonlocal():
                self.found.unstable.update(node.names)
            case ast.AnnAssign() | ast.AugAssign():
                self.assignment(node.target)
            case ast.Try() | ast.TryStar():
                self.attempt(node.body, [handler.lineno for handler in node.handlers])
            case ast.With() if "suppress" in self.lines[node.lineno - 1]:
                self.attempt(node.body, [node.lineno])

    def attempt(self, body: list[ast.stmt], handler_lines: list[int]) -> None:
        if not any(_CATCHES_ABSENCE.search(self.lines[line - 1]) for line in handler_lines):
            return
        text = " ".join(self.lines[body[0].lineno - 1 : body[-1].end_lineno])
        self.found.probes.update(_DOTTED_NAME.findall(text))
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.found.probes.update(imported_names(node).values())

    def assignment(self, target: ast.expr) -> None:
        match target:
            case ast.Attribute():
                self.patch(target.value, target.attr)
            case ast.Subscript(value=ast.Attribute(value=owner, attr="__dict__")):
                self.patch(owner, ANY_NAME)
            case ast.Subscript(value=ast.Name(id="__builtins__")):
                self.found.patches.add(("builtins", ANY_NAME))
            case ast.Tuple():
                for item in target.elts:
                    self.assignment(item)

    def call(self, node: ast.expr) -> None:
        match node:
            case ast.Call(func=ast.Name(id="setattr"), args=[owner, ast.Constant(value=str(name)), _]):
                self.patch(owner, name)
            case ast.Call(func=ast.Name(id="setattr"), args=[owner, *_]):
                self.patch(owner, ANY_NAME)
            case ast.Call(func=ast.Attribute(value=ast.Attribute(value=owner, attr="__dict__"))):
                self.patch(owner, ANY_NAME)

    def patch(self, owner: ast.expr, name: str) -> None:
        match owner:
            case ast.Name(id="self" | "cls"):
                return
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Subscript(slice=ast.Constant(value=str(word))):
                self.found.patches.add((word, name))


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
