"""How a module adapts to where it runs, anywhere in its source: what it tests for, and what it patches in.

Parse workers import this, so it imports no third-party package.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from wheelproof.artifacts.nodes import imported_names

ANY_NAME = "*"
# A pattern for the exceptions that a missing module, name or type operator raises.
ERRORS_OF_ABSENCE = r"(Import|ModuleNotFound|Attribute|Name|Type)Error|\b(Base)?Exception\b"
_SYSTEM_TESTS = (
    "hexversion", "python_version", "sys.version", "sys.platform", "os.name", "os.uname",
    "platform.system", "platform.platform", "platform.uname", "get_platform", "builtin_module_names",
)  # fmt: skip
_SYSTEM_MODULES = frozenset(["sys", "os", "platform", "sysconfig", "site"])
_SYSTEM_NAMES = frozenset(["sys.platform", "sys.version", "os.name", "os.uname", "platform.system"])
_SYSTEM_FLAG = re.compile(r"(?i)_?((is|on)_?(win(32|dows)?|posix|unix|linux|mac(os)?)|windows|posix|(is_)?py_?3_?\d.*)")
_PROBE = re.compile(r"""attr\((?:(?<=hasattr\()|(?<=getattr\())\s*([\w.]+),\s*['"](\w+)""")
_SEARCH = re.compile(r"""(?:find_spec|import_module|__import__)\(\s*['"]([\w.]+)""")
_MEMBERSHIP = re.compile(r"""['"](\w+)['"] (?:not )?in dir\(([\w.]+)""")
_CHANGES_MODULES = re.compile(r"modules(\[.*\] *=[^=]|\.setdefault|\.update)")
_QUOTED_NAME = re.compile(r"""['"]([\w.]+)['"]""")
_DOTTED_NAME = re.compile(r"[A-Za-z_][\w.]*")
_WALRUS = re.compile(r"(\w+) *:=")
_CATCHES_ABSENCE = re.compile(rf"{ERRORS_OF_ABSENCE}|except *:")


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

    def qualified(self, dotted: str) -> str:
        """Spell a dotted name in full. One that was not imported can only be of the standard library as a builtin."""
        if dotted.partition(".")[0] in self.aliases:
            return self.resolved(dotted)
        return f"builtins.{dotted}"


def find_adaptations(tree: ast.Module, text: str, lines: list[str]) -> Adaptations:
    """Find what a module tests for and patches, from its tree and from searches of its text."""
    found = Adaptations(changes_globals="globals()" in text or "exec(" in text)
    walk = _Walk(found, lines)
    walk.run(tree)
    found.patches = {(found.resolved(owner).rpartition(".")[2], name) for owner, name in found.patches}
    found.probes.update(map(found.qualified, walk.tried | _probes(text)))
    if "find_spec" in text or "import_" in text:
        found.probes.update(_SEARCH.findall(text))
    found.tests_system = "version_info" in text or _imports_system_flag(found)
    if ":=" in text:
        found.unstable.update(_WALRUS.findall(text))
    # Searching a text is slow, and most modules import none of these.
    if any(not _SYSTEM_MODULES.isdisjoint(name.split(".")) for name in found.aliases.values()):
        _note_system_uses(found, text)
    return found


def _note_system_uses(found: Adaptations, text: str) -> None:
    found.changes_path = "sys.path" in text or "addsitedir" in text
    if "meta_path" in text or _CHANGES_MODULES.search(text):
        found.patched_modules.update(_QUOTED_NAME.findall(text))
    found.tests_system |= any(spelling in text for spelling in _system_tests(found.aliases))


def _system_tests(aliases: dict[str, str]) -> Iterator[str]:
    """Each way to spell a test of the system, in a module that has these imports."""
    yield from _SYSTEM_TESTS
    for alias, module in aliases.items():
        if alias == module or module not in _SYSTEM_MODULES:
            continue
        for test in _SYSTEM_TESTS:
            if test.startswith(f"{module}."):
                yield alias + test.removeprefix(module)


def _imports_system_flag(found: Adaptations) -> bool:
    names = found.aliases.values()
    return any(name in _SYSTEM_NAMES or _SYSTEM_FLAG.fullmatch(name.rpartition(".")[2]) for name in names)


def _probes(text: str) -> set[str]:
    probes = {f"{owner}.{name}" for owner, name in _PROBE.findall(text)}
    if " in dir(" in text:
        probes.update(f"{owner}.{name}" for name, owner in _MEMBERSHIP.findall(text))
    return probes


class _Walk:
    """Visits statements only, since they are a small part of the tree."""

    def __init__(self, found: Adaptations, lines: list[str]) -> None:
        self.found = found
        self.lines = lines
        self.tried: set[str] = set()  # the dotted names inside a try that allows for their absence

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
            elif type(node) is ast.If or type(node) is ast.For:
                pending += node.body
                pending += node.orelse
            elif type(node) is ast.FunctionDef:
                pending += node.body
            elif type(node) is not ast.Return:
                self.statement(node)
                for part in ("body", "orelse", "handlers", "finalbody", "cases"):
                    pending += getattr(node, part, ())

    def statement(self, node: ast.AST) -> None:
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
        self.tried.update(_DOTTED_NAME.findall(text))
        nested = (part for node in body if isinstance(node, ast.If | ast.With) for part in node.body)
        for node in (*body, *nested):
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
        if type(node) is not ast.Call:
            return
        match node.func:
            case ast.Name(id="setattr") if len(node.args) > 1:
                owner, name, *_ = node.args
                self.patch(owner, str(name.value) if isinstance(name, ast.Constant) else ANY_NAME)
            case ast.Attribute(value=ast.Attribute(value=owner, attr="__dict__")):
                self.patch(owner, ANY_NAME)

    def patch(self, owner: ast.expr, name: str) -> None:
        match owner:
            case ast.Name(id="self" | "cls"):
                return
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Subscript(slice=ast.Constant(value=str(word))):
                self.found.patches.add((word, name))
