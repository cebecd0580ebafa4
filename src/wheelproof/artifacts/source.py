"""What a module's source says without running: its imports and their guards, its refusals, and its syntax.

Parsing is the slow part of inspecting a wheel, so workers run this too. They can import no third-party package.
"""

import ast
import functools
import gc
import marshal
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.artifacts.grammar import Problem, parse, text_of

# A syntax tree takes about a hundred times its source's size. Larger files are imported but not parsed.
MAX_SOURCE_BYTES = 2**20
_CONDITIONS = {
    "typing": re.compile(r"TYPE_CHECKING|\bMYPY\b|__name__ *==|^\s*if (False|0)\b"),
    "version": re.compile(
        r"version_info|hexversion|python_version|sys\.version\b|\b_?(IS_)?PY_?\d|\bPY(THON)?_VERSION"
    ),
    "platform": re.compile(
        r"(?i)\bplatform|os\.name|uname|implementation|(?<![a-z])(win(32|dows)?|darwin|mac(os)?|osx|linux|posix|unix"
        r"|cygwin|pypy|jython|emscripten|android|(free|open|net)?bsd|sunos|aix)(?![a-z])"
    ),
}
# In a function, most conditions only choose a branch. One that guards an import tests a flag, or looks first.
_LOOKS_BEFORE_IMPORTING = re.compile(r"\b_?[A-Z][A-Z_]+\b|(?i:has|have|avail|find_spec|exists|support)")
_CATCHES = re.compile(r"ImportError|ModuleNotFoundError|\b(Base)?Exception\b")


class Import(NamedTuple):
    module: str  # absolute
    names: tuple[str, ...]  # after `from module import`
    line: int
    guards: frozenset[str]  # of: function, try, typing, version, platform, if

    @property
    def guard_kinds(self) -> frozenset[str]:
        return self.guards


@dataclass
class ParsedModule:
    imports: list[Import] = field(default_factory=list)
    refusals: dict[int, frozenset[str]] = field(default_factory=dict)  # each line of a raise or assert, with its guards
    syntax_error: Problem | None = None  # on the oldest Python that the wheel allows
    words: frozenset[str] = frozenset()  # of an __init__.py: a name that is not among them is not bound there
    leading: int = 0  # how many of the imports come before any other statement

    def refusal_kinds(self, line: int) -> frozenset[str] | None:
        """The kinds of guard around the `raise` or `assert` on this line. None if there is no such statement."""
        return self.refusals.get(line)


def read_sources(wheel: str, members: Mapping[str, str], oldest_minor: int | None) -> dict[str, ParsedModule]:
    """`members` has the archive's name for each path in site-packages."""
    found = {}
    with zipfile.ZipFile(wheel) as archive:
        for path, member in members.items():
            package, _, file = path.rpartition("/")
            found[path] = _read(
                archive.read(member), package.replace("/", "."), oldest_minor, is_init=file == "__init__.py"
            )
    return found


def work(exchange_path: str) -> None:
    """The file has the request, which the answer replaces."""
    gc.disable()
    with open(exchange_path, "r+b") as exchange:
        sources = read_sources(*marshal.load(exchange))
        exchange.seek(0)
        marshal.dump(
            {path: {**vars(s), "imports": list(map(tuple, s.imports))} for path, s in sources.items()}, exchange
        )


def from_worker(data: bytes) -> dict[str, ParsedModule]:
    rows = marshal.loads(data)
    return {
        path: ParsedModule(**{**row, "imports": [Import(*found) for found in row["imports"]]})
        for path, row in rows.items()
    }


def _read(data: bytes, package: str, oldest_minor: int | None, *, is_init: bool) -> ParsedModule:
    """`package` is the one that relative imports start from."""
    tree, problem = parse(data, oldest_minor)
    source = ParsedModule(syntax_error=problem)
    if tree:
        text = text_of(data)
        _Walk(source, package, text.split("\n")).module(tree)
        source.words = frozenset(re.findall(r"\w+", text)) if is_init else frozenset()
    return source


class _Walk:
    """Visits statements only: they are a small part of the tree, and no import hides in an expression."""

    def __init__(self, source: ParsedModule, package: str, lines: list[str]) -> None:
        self.source, self.package, self.lines = source, package, lines
        self.tried: list[ast.stmt] = []
        self.owners: list[str] = []  # for each import, the function that it is in

    def module(self, tree: ast.Module) -> None:
        self.block(tree.body, (), None)
        statements = tree.body[1:] if ast.get_docstring(tree, clean=False) else tree.body
        other = next((node for node in statements if not isinstance(node, ast.Import | ast.ImportFrom)), None)
        self.source.leading = sum(not other or found.line < other.lineno for found in self.source.imports)
        if self.tried and any(self.owners):  # a function that is called inside a try is guarded by it
            text = "\n".join(map(self.text, self.tried))
            for position, (found, owner) in enumerate(zip(self.source.imports, self.owners, strict=True)):
                if owner and re.search(rf"\b{owner}\(", text):
                    self.source.imports[position] = found._replace(guards=found.guards | {"try"})

    def text(self, node: ast.expr | ast.stmt) -> str:
        return " ".join(self.lines[node.lineno - 1 : node.end_lineno])

    def block(
        self,
        body: Iterable[ast.stmt],
        around: tuple[str | ast.expr, ...],
        function: ast.FunctionDef | ast.AsyncFunctionDef | None,
    ) -> None:
        for node in body:
            if isinstance(node, ast.Expr | ast.Assign | ast.Return):
                continue
            if isinstance(node, ast.If):
                self.block((*node.body, *node.orelse), (*around, node.test), function)
                if function and isinstance(node.body[-1], ast.Return | ast.Raise):
                    around = (*around, node.test)  # an early exit guards what follows
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self.block(node.body, (*around, "function"), node)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self.note(node, self.guards(around, function), function.name if function else "")
            elif isinstance(node, ast.Raise | ast.Assert):
                guards = self.guards((*around, node.test) if isinstance(node, ast.Assert) else around, function)
                self.source.refusals.update(dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), guards))
            elif isinstance(node, ast.Try | ast.TryStar):
                catches = any(not clause.type or _CATCHES.search(self.text(clause.type)) for clause in node.handlers)
                self.tried += node.body if catches else ()
                guarded = [*node.body, *(line for clause in node.handlers for line in clause.body), *node.orelse]
                self.block(guarded, (*around, "try") if catches else around, function)
                self.block(node.finalbody, around, function)
            elif isinstance(node, ast.With | ast.AsyncWith):
                catches = any(re.search("(?i)suppress|import", self.text(item.context_expr)) for item in node.items)
                self.block(node.body, (*around, "try") if catches else around, function)
            elif isinstance(node, ast.Match):
                self.block([line for case in node.cases for line in case.body], (*around, node.subject), function)
            elif isinstance(node, ast.ClassDef | ast.For | ast.AsyncFor | ast.While):
                self.block(node.body, around, function)
                self.block(getattr(node, "orelse", ()), (*around, "if"), function)

    def guards(
        self, around: tuple[str | ast.expr, ...], function: ast.FunctionDef | ast.AsyncFunctionDef | None
    ) -> frozenset[str]:
        found = set()
        for guard in around:
            if isinstance(guard, str):
                found.add(guard)
                continue
            text = self.text(guard)
            kinds = [kind for kind, pattern in _CONDITIONS.items() if pattern.search(text)]
            if kinds or not function or _LOOKS_BEFORE_IMPORTING.search(text):
                found.update(kinds or ["if"])
        return _shared(frozenset(found))

    def note(self, node: ast.Import | ast.ImportFrom, guards: frozenset[str], owner: str) -> None:
        if isinstance(node, ast.Import):
            found = [Import(alias.name, (), node.lineno, guards) for alias in node.names]
        else:
            parts = self.package.split(".") if self.package else []
            if node.level > len(parts):
                return
            base = parts[: len(parts) - node.level + 1] if node.level else []
            module = ".".join([*base, *filter(None, [node.module])])
            found = [Import(module, tuple(alias.name for alias in node.names), node.lineno, guards)]
        self.source.imports += found
        self.owners += [owner] * len(found)


@functools.cache
def _shared(guards: frozenset[str]) -> frozenset[str]:
    """There are few distinct sets, and a large wheel has a hundred thousand uses of them."""
    return guards
