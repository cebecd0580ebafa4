"""What a module's source says without running: its imports and their guards, its refusals, and its syntax.

Parsing is the slow part of inspecting a wheel, so workers run this too. They can import no third-party package.
"""

import ast
import gc
import pickle
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.artifacts.adaptations import Adaptations, find_adaptations
from wheelproof.artifacts.calls import certain_calls
from wheelproof.artifacts.grammar import Problem, parse, text_of
from wheelproof.artifacts.guards import (
    IN_FUNCTION,
    IN_LOOP_ELSE,
    IN_TRY,
    Guard,
    GuardKind,
    classify,
    is_run_time_branch,
    kinds_of,
)
from wheelproof.artifacts.import_time import import_time_code
from wheelproof.artifacts.nodes import Statement, absolute_module

# A syntax tree takes about a hundred times its source's size. Larger files are imported but not parsed.
MAX_SOURCE_BYTES = 2**20
_CATCHES = re.compile(r"ImportError|ModuleNotFoundError|\b(Base)?Exception\b")
_SUPPRESSES = re.compile(r"(?i)suppress|ignore|(try|optional|safe|lazy|guard)\w*import|import\w*(error|guard)")
_MODULE_GETATTR = re.compile(r"^ *(def __getattr__\((?!self|cls)|__getattr__\b.*=)", re.MULTILINE)
_PLAIN_STATEMENTS = (ast.Expr, ast.Assign, ast.Return)


class Import(NamedTuple):
    module: str  # absolute
    names: tuple[str, ...]  # after `from module import`
    line: int
    guards: tuple[Guard, ...]  # outermost first
    function: str = ""  # the innermost one that it is in

    @property
    def guard_kinds(self) -> frozenset[GuardKind]:
        return kinds_of(self.guards)


@dataclass
class ParsedModule:
    imports: list[Import] = field(default_factory=list)
    refusals: dict[int, tuple[Guard, ...]] = field(default_factory=dict)  # for each line of a raise or an assert
    syntax_error: Problem | None = None  # on the oldest Python that the wheel allows
    words: frozenset[str] = frozenset()  # of an __init__.py: a name that is not among them is not bound there
    leading: int = 0  # how many of the imports come before any other statement
    calls: dict[str, list[str]] = field(default_factory=dict)  # for each top-level function, those it always calls
    has_lazy_exports: bool = False  # it has both __all__ and a module's __getattr__
    code: Sequence[Statement] = field(default=(), compare=False)  # what importing it evaluates; trees have no ==
    adaptations: Adaptations = field(default_factory=Adaptations)


def read_sources(wheel: str, members: Mapping[str, str], oldest_minor: int | None) -> dict[str, ParsedModule]:
    """Parse some of a wheel's files. `members` has the archive's name for each path in site-packages."""
    with zipfile.ZipFile(wheel) as archive:
        return {path: parse_module(archive.read(member), path, oldest_minor) for path, member in members.items()}


def work(exchange_path: str) -> None:
    """Run as a worker. The file has the arguments of `read_sources`, which the answer replaces."""
    gc.disable()
    with open(exchange_path, "r+b") as exchange:
        sources = read_sources(*pickle.load(exchange))
        exchange.seek(0)
        pickle.dump(sources, exchange)


def parse_module(data: bytes, path: str, oldest_minor: int | None = None) -> ParsedModule:
    """Parse one file. Relative imports start from its `path` in site-packages."""
    tree, problem = parse(data, oldest_minor)
    source = ParsedModule(syntax_error=problem)
    if not tree:
        return source
    *package, file = path.split("/")
    text = text_of(data)
    lines = text.split("\n")
    _Walk(source, ".".join(package), lines).module(tree)
    source.adaptations = find_adaptations(tree, text, lines)
    source.code = import_time_code(tree)  # last, because it cuts the tree down
    source.has_lazy_exports = "__all__" in text and bool(_MODULE_GETATTR.search(text))
    if file == "__init__.py":
        source.words = frozenset(re.findall(r"\w+", text))
    return source


@dataclass(slots=True)
class _Scope:
    """A place in the tree. Few places have an import or a refusal, so a test becomes a Guard only when asked for."""

    function: str = ""  # the name of the innermost one
    outer: "_Scope | None" = None
    test: ast.expr | Guard | None = None
    branch: bool | None = True  # None if only the test's kinds count, as for a match's subject
    guards: tuple[Guard, ...] | None = None

    def under(self, test: ast.expr | Guard, *, branch: bool | None = True) -> "_Scope":
        return _Scope(self.function, self, test, branch)


class _Walk:
    """Visits statements only: they are a small part of the tree, and no import hides in an expression."""

    def __init__(self, source: ParsedModule, package: str, lines: list[str]) -> None:
        self.source = source
        self.package = package
        self.lines = lines
        self.tried: list[ast.stmt] = []

    def module(self, tree: ast.Module) -> None:
        self.block(tree.body, _Scope())
        self.source.leading = _count_leading(tree, self.source.imports)
        self.source.calls = certain_calls(tree)
        if self.tried and any(statement.function for statement in self.source.imports):
            self.guard_tried_functions()

    def guard_tried_functions(self) -> None:
        """A function that is called inside a try is guarded by it."""
        text = "\n".join(map(self.text, self.tried))
        imports = self.source.imports
        for position, statement in enumerate(imports):
            if statement.function and re.search(rf"\b{statement.function}\(", text):
                imports[position] = statement._replace(guards=(IN_TRY, *statement.guards))

    def block(self, body: Iterable[ast.stmt], scope: _Scope) -> _Scope:
        """Visit statements, and return the scope that their early exits leave."""
        for node in body:
            if isinstance(node, _PLAIN_STATEMENTS):
                continue
            if isinstance(node, ast.If):
                scope = self.conditional(node, scope)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self.block(node.body, _Scope(function=node.name, outer=scope, test=IN_FUNCTION))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self.note_import(node, scope)
            elif isinstance(node, ast.Raise | ast.Assert):
                self.note_refusal(node, scope)
            else:
                self.compound(node, scope)
        return scope

    def conditional(self, node: ast.If, scope: _Scope) -> _Scope:
        """Visit both branches, and return the scope of what follows them."""
        start = scope.under(node.test)
        end = self.block(node.body, start)
        if node.orelse:
            otherwise = scope.under(node.test, branch=False)
            # The first branch's early exits lend their kinds to the second, though they decide nothing there.
            while end is not start and end.outer and end.test:
                otherwise = otherwise.under(end.test, branch=None)
                end = end.outer
            self.block(node.orelse, otherwise)
        if scope.function and isinstance(node.body[-1], ast.Return | ast.Raise):
            return scope.under(node.test, branch=False)  # an early exit guards what follows
        return scope

    def compound(self, node: ast.stmt, scope: _Scope) -> None:
        match node:
            case ast.Try() | ast.TryStar():
                self.attempt(node, scope)
            case ast.With() | ast.AsyncWith():
                if any(_SUPPRESSES.search(self.text(item.context_expr)) for item in node.items):
                    scope = scope.under(IN_TRY)
                self.block(node.body, scope)
            case ast.Match():
                statements = [statement for case in node.cases for statement in case.body]
                self.block(statements, scope.under(node.subject, branch=None))
            case ast.ClassDef():
                self.block(node.body, scope)
            case ast.For() | ast.AsyncFor() | ast.While():
                self.block(node.body, scope)
                self.block(node.orelse, scope.under(IN_LOOP_ELSE))

    def attempt(self, node: ast.Try | ast.TryStar, scope: _Scope) -> None:
        inner = scope
        if any(not handler.type or _CATCHES.search(self.text(handler.type)) for handler in node.handlers):
            self.tried += node.body
            inner = scope.under(IN_TRY)
        handling = [statement for handler in node.handlers for statement in handler.body]
        self.block([*node.body, *handling, *node.orelse], inner)
        self.block(node.finalbody, scope)

    def note_import(self, node: ast.Import | ast.ImportFrom, scope: _Scope) -> None:
        guards = self.guards(scope)
        names = tuple(alias.name for alias in node.names)
        if isinstance(node, ast.Import):
            found = [Import(name, (), node.lineno, guards, scope.function) for name in names]
        elif module := absolute_module(node, self.package):
            found = [Import(module, names, node.lineno, guards, scope.function)]
        else:
            return
        self.source.imports += found

    def note_refusal(self, node: ast.Raise | ast.Assert, scope: _Scope) -> None:
        if isinstance(node, ast.Assert):
            scope = scope.under(node.test, branch=False)
        lines = range(node.lineno, (node.end_lineno or 0) + 1)
        self.source.refusals.update(dict.fromkeys(lines, self.guards(scope)))

    def guards(self, scope: _Scope) -> tuple[Guard, ...]:
        """The guards of a scope, outermost first. A long run of early exits would be too deep for recursion."""
        pending = []
        while scope.guards is None and scope.outer:
            pending.append(scope)
            scope = scope.outer
        guards = scope.guards or ()
        for inner in reversed(pending):
            if inner.test is IN_FUNCTION and inner.outer and not inner.outer.function:
                guards = self.seen_from_function(inner.outer)
            guards = (*guards, self.guard(inner, in_function=bool(inner.function)))
            inner.guards = guards
        return guards

    def seen_from_function(self, scope: _Scope) -> tuple[Guard, ...]:
        """For a statement in a function, the conditions around the function are classified as those in it are."""
        guards = []
        while scope.outer:
            guards.append(self.guard(scope, in_function=True))
            scope = scope.outer
        return tuple(reversed(guards))

    def guard(self, scope: _Scope, *, in_function: bool) -> Guard:
        assert scope.test
        if isinstance(scope.test, Guard):
            return scope.test
        condition = self.segment(scope.test)
        kinds = classify(condition, in_function=in_function)
        if scope.branch is None:
            return Guard(kinds)
        if is_run_time_branch(condition, branch=scope.branch):
            kinds = frozenset()
        return Guard(kinds, condition, scope.branch)

    def text(self, node: ast.expr | ast.stmt) -> str:
        """The whole lines that a node stands on."""
        return " ".join(self.lines[node.lineno - 1 : node.end_lineno])

    def segment(self, node: ast.expr) -> str:
        """A node's own text. `ast.get_source_segment` would split the whole file again for each."""
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]] or [b""]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return b"\n".join(lines).decode(errors="replace")


def _count_leading(tree: ast.Module, imports: list[Import]) -> int:
    statements = tree.body
    if ast.get_docstring(tree, clean=False):
        statements = statements[1:]
    for node in statements:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return sum(statement.line < node.lineno for statement in imports)
    return len(imports)
