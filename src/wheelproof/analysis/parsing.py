"""The one walk over a module's tree, which fills in its `Source`."""

from __future__ import annotations

import ast
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wheelproof.analysis.grammar import parse
from wheelproof.analysis.guards import (
    IN_FUNCTION,
    IN_HANDLER,
    IN_LOOP_ELSE,
    IN_TRY,
    Guard,
    guard_kinds_of,
    is_run_time_branch,
)
from wheelproof.analysis.module_names import module_of
from wheelproof.analysis.source import (
    ANY_NAME,
    NONE,
    UNKNOWN,
    Attribute,
    Call,
    Class,
    Defined,
    Function,
    Import,
    Imported,
    Instance,
    Keywords,
    Operation,
    Parameter,
    Source,
    Use,
    Value,
    Where,
    dotted,
    last_name,
)
from wheelproof.analysis.trees import absolute_module, import_time_code, imported_names, names_bound_by, parameters
from wheelproof.dist.paths import SITE_PACKAGES
from wheelproof.dist.startup import source_text

_SUPPRESSES = re.compile(r"(?i)suppress|ignore|(try|optional|safe|lazy|guard)\w*import|import\w*(error|guard)")
_MODULE_GETATTR = re.compile(r"^ *(def __getattr__\((?!self|cls)|__getattr__\b.*=)", re.MULTILINE)
_CHANGES_MODULES = re.compile(r"modules(\[.*\] *=[^=]|\.setdefault|\.update)")
_FINDS_OWN_FILES = re.compile(r"__file__|__path__|resources|resource_\w+\(|pkgutil|PackageLoader")
_CHANGES_PATH = re.compile(r"sys\.(path|meta_path)\b|addsitedir|os\.exec")
_MAIN_BLOCK = re.compile(r"(?m)^if\b.*__name__.*__main__")
_REBINDING = re.compile(r"(?:global|nonlocal) +(\w+(?: *, *\w+)*) *(?:[#;\n]|$)")
_ABOUT_VERSIONS = re.compile(r"(?i)version|compat|legacy|modern|attr\(|signature| in dir\(")
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_CHANGING_BUILTINS = frozenset(
    "aiter anext ExceptionGroup BaseExceptionGroup EncodingWarning PythonFinalizationError WindowsError".split()
)
_KEEPS_KEYS = ("get", "items", "keys", "values", "copy", "update", "setdefault")
_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Div: "/", ast.BitOr: "|"}
_EXITS = ("sys.exit", "os._exit", "builtins.exit", "builtins.quit")


def parse_module(data: bytes, path: str, oldest_minor: int | None = None) -> Source:
    """Parse one file. Relative imports start from its `path` in site-packages."""
    tree, problem = parse(data, oldest_minor)
    if not tree:
        return Source(syntax_error=problem, is_read=False)
    text = source_text(data)
    changes_path = _CHANGES_PATH.search(text)
    source = Source(
        syntax_error=problem,
        unstable={name for listed in _REBINDING.findall(text) for name in listed.replace(",", " ").split()},
        words=frozenset(re.findall(r"\w+", text) if path.endswith("/__init__.py") else ()),
        has_lazy_exports="__all__" in text and bool(_MODULE_GETATTR.search(text)),
        has_main_block="__main__" in text and bool(_MAIN_BLOCK.search(text)),
        finds_own_files=bool(_FINDS_OWN_FILES.search(text)),
        changes_globals="globals()" in text or "exec(" in text,
        changes_modules="meta_path" in text or ("sys" in text and bool(_CHANGES_MODULES.search(text))),
        path_line=text.count("\n", 0, changes_path.start()) + 1 if changes_path else None,
    )
    try:
        _Walk(source, path, text.split("\n")).module(tree)
    except RecursionError:  # generated code, with an expression of a thousand terms
        source.is_read = False
    source.leading = _count_leading(tree, source.imports)
    source.code = import_time_code(tree)  # last, because it cuts the tree down
    return source


@dataclass
class _Scope:
    """The names of a module, a class or a function, as they stand at the line being read."""

    names: dict[str, Value]
    outer: _Scope | None = None  # never a class's
    prefix: str = ""  # of the qualified names in it
    owner: str = ""  # the class, in its body and in its methods
    is_class: bool = False
    before: dict[str, Value | None] = field(default_factory=dict)  # what the current branch has replaced

    @property
    def closure(self) -> _Scope:
        """What a function that is defined here can see."""
        return self.outer if self.is_class and self.outer else self


class _Walk:
    """Reads statements in their order. A function's body waits until the scope around it is complete."""

    def __init__(self, source: Source, path: str, lines: list[str]) -> None:
        self.source = source
        self.lines = lines
        self.name = module_of(path) or "__main__"
        self.package = ".".join(path.split("/")[:-1])
        self.specials = {"__file__": SITE_PACKAGES + path, "__name__": self.name, "__package__": self.package}
        self.top = self.scope = _Scope(source.bindings)
        self.waiting: deque[tuple[ast.FunctionDef | ast.AsyncFunctionDef, _Scope, Where]] = deque()

    def module(self, tree: ast.Module) -> None:
        self.block(tree.body, Where())
        self.source.bindings.update(dict.fromkeys(self.source.unstable & self.source.bindings.keys(), UNKNOWN))
        while self.waiting:
            self.function_body(*self.waiting.popleft())

        # A function that is called inside a try is guarded by it.
        tried = {use.name for use in self.source.uses if isinstance(use.value, Call) and IN_TRY in use.where.guards}
        for position, statement in enumerate(self.source.imports):
            if statement.function and statement.function.rpartition(".")[2] in tried:
                where = statement.where._replace(guards=(IN_TRY, *statement.guards))
                self.source.imports[position] = statement._replace(where=where)
        self.source.imports.sort(key=lambda statement: statement.line)

    # Names

    def lookup(self, name: str) -> Value:
        scope: _Scope | None = self.scope
        while scope:
            if name in scope.names:
                return UNKNOWN if scope is not self.scope and name in self.source.unstable else scope.names[name]
            scope = scope.outer
        return self.specials.get(name) or Imported(f"builtins.{name}")

    def bind(self, name: str, value: Value, line: int = 0, where: Where | None = None) -> None:
        self.scope.before.setdefault(name, self.scope.names.get(name))
        self.scope.names[name] = value
        if self.scope is self.top and where == Where():
            self.source.lines[name] = line
        elif self.scope is self.top:
            self.source.lines.pop(name, None)

    def assign(self, target: ast.expr, value: Value, where: Where) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, value, target.lineno, where)
            case ast.Attribute():
                self.patch(self.value(target.value, where), target.value, target.attr, value)
            case ast.Subscript():
                self.assign_item(target, where)
            case ast.Tuple() | ast.List():
                for item in target.elts:
                    self.assign(item, UNKNOWN, where)
            case ast.Starred():
                self.assign(target.value, UNKNOWN, where)

    def assign_item(self, target: ast.Subscript, where: Where) -> None:
        owner, key = self.value(target.value, where), self.value(target.slice, where)
        if isinstance(owner, Keywords) and isinstance(target.value, ast.Name):
            is_added = isinstance(key, str) and isinstance(target.ctx, ast.Store)
            self.bind(target.value.id, owner.adding([key]) if is_added else UNKNOWN)
        elif isinstance(target.value, ast.Attribute) and target.value.attr == "__dict__":
            self.patch(self.value(target.value.value, where), target.value.value, ANY_NAME, UNKNOWN)
        elif last_name(owner) == "__builtins__":
            self.source.patches.add(("builtins", ANY_NAME))

    def patch(self, owner: Value, written: ast.expr, name: str, value: Value) -> None:
        """Note an attribute that is set: on an instance of one of the module's classes, or on anything else."""
        kind = owner.kind if isinstance(owner, Instance) else owner
        if isinstance(kind, Defined) and kind.name in self.source.classes:
            members = self.source.classes[kind.name].members
            members[name] = _either(members.get(name, value), value)
            return
        key = owner.operands[-1] if isinstance(owner, Operation) and owner.operator == "[]" else ""
        word = last_name(owner) or getattr(written, "id", "") or (key if isinstance(key, str) else "")
        self.source.patches.add((word, name))

    # Statements

    def block(self, body: Iterable[ast.stmt], where: Where) -> Where:
        """Read statements, and return what their early exits leave for the lines after them."""
        for node in body:
            reader = _STATEMENTS.get(type(node), _Walk.parts)
            where = reader(self, node, where) or where
        return where

    def branch(self, body: Sequence[ast.stmt], where: Where) -> None:
        """Read statements that may not run. Afterwards, a name that they rebind has either value."""
        scope = self.scope
        outer, scope.before = scope.before, {}
        self.block(body, where)
        for name, old in scope.before.items():
            outer.setdefault(name, old)
            if old is not None:
                scope.names[name] = old if _leaves(body) else _either(old, scope.names[name])
        scope.before = outer

    def parts(self, node: ast.AST, where: Where) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child, where)

    def assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Delete, where: Where) -> None:
        value = self.value(node.value, where) if not isinstance(node, ast.Delete) and node.value else UNKNOWN
        if isinstance(node, ast.AnnAssign) and not node.value:
            if self.scope.is_class:
                self.assign(node.target, Instance(self.annotation(node.annotation)), where)
            return
        if isinstance(node, ast.AnnAssign) and (value is UNKNOWN or value is NONE):
            value = Instance(self.annotation(node.annotation))
        for target in node.targets if isinstance(node, ast.Assign | ast.Delete) else [node.target]:
            self.assign(target, UNKNOWN if isinstance(node, ast.AugAssign) else value, where)

    def conditional(self, node: ast.If, where: Where) -> Where:
        """A chain of `elif`s may be too long for recursion. In a function or a script, an exit guards what follows."""
        first, after = node, where
        all_leave = True  # so far, in which case what follows runs only if each test was false
        may_exit = where.function or self.name == "__main__"
        while True:
            self.value(node.test, where)
            taken = self.guard(node.test, where)
            self.branch(node.body, where.under(taken))
            untaken = self.guard(node.test, where, branch=False)
            all_leave = all_leave and _leaves(node.body)
            if may_exit and _leaves(node.body):
                after = after.under(untaken._replace(is_exit=True, condition=untaken.condition if all_leave else None))
            where = where.under(untaken)
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                break
            node = node.orelse[0]
        always_runs = node is first and is_run_time_branch(self._text(node.test), branch=False)
        (self.block if always_runs else self.branch)(node.orelse, where)
        if may_exit and _leaves(node.orelse):
            after = after.under(Guard(taken.kinds, is_exit=True, is_flag=taken.is_flag))
        return after

    def loop(self, node: ast.For | ast.AsyncFor | ast.While, where: Where) -> None:
        if isinstance(node, ast.While):
            self.value(node.test, where)
        else:
            self.value(node.iter, where)
            self.assign(node.target, UNKNOWN, where)
        self.branch(node.body, where)
        self.branch(node.orelse, where.under(IN_LOOP_ELSE))

    def matching(self, node: ast.Match, where: Where) -> None:
        self.value(node.subject, where)
        inner = where.under(Guard(self.guard(node.subject, where).kinds))
        for case in node.cases:
            for name in (name for part in ast.walk(case.pattern) for name in names_bound_by(part)):
                self.bind(name, UNKNOWN)
            self.branch(case.body, inner)

    def attempt(self, node: ast.Try | ast.TryStar, where: Where) -> Where:
        caught = frozenset(name for handler in node.handlers for name in self.exceptions(handler.type, where))
        only_reports = self.name == "__main__" and all(_ends_program(handler.body) for handler in node.handlers)
        inner = where if only_reports else self.catching(where, caught)
        (self.branch if node.handlers else self.block)(node.body, inner)
        for handler in node.handlers:
            if handler.name:
                self.bind(handler.name, UNKNOWN)
            self.branch(handler.body, inner if IN_TRY in inner.guards[-1:] else inner.under(IN_HANDLER))
        self.branch(node.orelse, inner)
        self.block(node.finalbody, where)
        is_probe = caught.intersection((*_IMPORT_ERRORS, "AttributeError"))
        if where.function and is_probe and any(_leaves(handler.body) for handler in node.handlers):
            return where.under(Guard(frozenset(), is_exit=True, is_flag=True))
        return where

    def exceptions(self, caught: ast.expr | None, where: Where) -> Iterator[str]:
        """The names of what a handler catches. A constant or a call may stand for anything."""
        for node in caught.elts if isinstance(caught, ast.Tuple) else [caught]:
            name = last_name(self.value(node, where)) if node else ""
            yield name if name and not name.isupper() else "Exception"

    def catching(self, where: Where, caught: frozenset[str]) -> Where:
        inner = Where(where.function, where.guards, where.caught | caught)
        return inner.under(IN_TRY) if Where(caught=caught).catches(*_IMPORT_ERRORS) else inner

    def managed(self, node: ast.With | ast.AsyncWith, where: Where) -> None:
        for item in node.items:
            manager = item.context_expr
            value = self.value(manager, where)
            if isinstance(value, Call) and last_name(value.function) in ("suppress", "raises"):
                where = self.catching(where, frozenset(last_name(each) or "Exception" for each in value.arguments))
            elif _SUPPRESSES.search(self._text(manager.func if isinstance(manager, ast.Call) else manager)):
                where = self.catching(where, frozenset(["Exception"]))
            if item.optional_vars:
                self.assign(item.optional_vars, UNKNOWN, where)
        self.block(node.body, where)

    def importing(self, node: ast.Import | ast.ImportFrom, where: Where) -> None:
        names = tuple(alias.name for alias in node.names)
        if isinstance(node, ast.Import):
            self.source.imports += [Import(name, (), node.lineno, where) for name in names]
            bound = imported_names(node)
        elif module := absolute_module(node, self.package):
            self.source.imports.append(Import(module, names, node.lineno, where))
            bound = {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
        else:
            bound = dict.fromkeys(imported_names(node), "")
        for name, origin in bound.items():
            self.bind(name, Imported(origin) if origin else UNKNOWN, node.lineno, where)

    def refusal(self, node: ast.Raise | ast.Assert, where: Where) -> Where:
        self.parts(node, where)
        refusing = where.under(self.guard(node.test, where, branch=False)) if isinstance(node, ast.Assert) else where
        self.source.refusals.update(dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), refusing.guards))
        if isinstance(node, ast.Assert) and where.function:
            return where.under(self.guard(node.test, where)._replace(is_exit=True))
        return where

    def yielding(self, node: ast.Yield | ast.YieldFrom, where: Where) -> Value:
        self.parts(node, where)
        if function := self.source.functions.get(where.function):
            function.is_plain = False
        return UNKNOWN

    def returning(self, node: ast.Return, where: Where) -> None:
        value = self.value(node.value, where) if node.value else NONE
        if function := self.source.functions.get(where.function):
            function.returns = value if function.returns is None else _either(function.returns, value)

    def expression(self, node: ast.Expr, where: Where) -> Where:
        value = self.value(node.value, where)
        if isinstance(value, Call) and dotted(value.function) in _EXITS:
            return where.under(Guard(frozenset(), "False", is_exit=True))
        return where

    def define_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, where: Where) -> None:
        signature = node.args
        for part in (*node.decorator_list, *signature.defaults, *filter(None, signature.kw_defaults)):
            self.value(part, where)
        name = self.scope.prefix + node.name
        positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        is_decorated = bool(_decorators(node) - {"classmethod", "staticmethod"})
        is_plain = isinstance(node, ast.FunctionDef) and not is_decorated
        if self.scope.is_class and "staticmethod" not in _decorators(node):
            del positional[:1]
        self.source.functions[name] = Function(
            positional, [each.arg for each in signature.kwonlyargs], is_plain, is_decorated
        )
        self.bind(node.name, Defined(self.name, name), node.lineno, where)
        self.waiting.append((node, self.scope, where))

    def function_body(self, node: ast.FunctionDef | ast.AsyncFunctionDef, around: _Scope, where: Where) -> None:
        name = around.prefix + node.name
        self.scope = around.closure
        names: dict[str, Value] = {
            each.arg: Parameter(name, each.arg, self.annotation(each.annotation)) for each in parameters(node.args)
        }
        if node.args.vararg:
            names[node.args.vararg.arg] = UNKNOWN
        if node.args.kwarg:
            names[node.args.kwarg.arg] = Keywords(forwards=name)
        if around.is_class and names and "staticmethod" not in _decorators(node):
            kind = Defined(self.name, around.owner)
            is_of_class = "classmethod" in _decorators(node) or node.name in ("__new__", "__init_subclass__")
            names[next(iter(names))] = kind if is_of_class else Instance(kind)
        self.scope = _Scope(names, around.closure, f"{name}.", around.owner)
        self.block(node.body, self.inside(name, where))

    def inside(self, function: str, where: Where) -> Where:
        """For a statement in a function, the conditions around the function are classified as those in it are."""
        guards = [
            guard._replace(kinds=guard_kinds_of(guard.condition, in_function=True))
            if guard.condition and guard.kinds
            else guard
            for guard in where.guards
        ]
        return Where(function, (*guards, IN_FUNCTION))

    def define_class(self, node: ast.ClassDef, where: Where) -> None:
        for part in (*node.decorator_list, *(keyword.value for keyword in node.keywords)):
            self.value(part, where)
        name = self.scope.prefix + node.name
        bases = tuple(self.value(base, where) for base in node.bases)
        defined = self.source.classes[name] = Class(bases, is_plain=not node.decorator_list and not node.keywords)
        around = self.scope
        self.scope = _Scope(defined.members, around.closure, f"{name}.", name, is_class=True)
        self.block(node.body, where)
        is_enum = any(last_name(base).endswith(("Enum", "Flag")) for base in bases)
        defaults = {
            getattr(each.target, "id", "") for each in node.body if isinstance(each, ast.AnnAssign) and each.value
        }
        made = {name for name, value in defined.members.items() if is_enum or isinstance(value, Call)}
        defined.fields = frozenset(defaults | made)
        self.scope = around
        self.bind(node.name, Defined(self.name, name), node.lineno, where)

    # Conditions

    def guard(self, test: ast.expr, where: Where, *, branch: bool = True) -> Guard:
        condition = self._text(test)
        kinds = guard_kinds_of(condition, in_function=bool(where.function))
        if kinds and is_run_time_branch(condition, branch=branch):
            kinds = frozenset()
        return Guard(kinds, condition, branch, is_flag=bool(_ABOUT_VERSIONS.search(condition)) or self.is_flag(test))

    def is_flag(self, test: ast.expr) -> bool:
        """Whether a condition looks at one of the module's names or the instance's, or calls one with nothing."""
        match test:
            case ast.BoolOp():
                return any(map(self.is_flag, test.values))
            case ast.UnaryOp(operand=inner) | ast.Compare(left=inner) | ast.Subscript(value=inner):
                return self.is_flag(inner)
            case ast.Call(func=ast.Name() | ast.Attribute(value=ast.Name()) as inner, args=[], keywords=[]):
                return self.is_flag(inner)
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                return True
            case ast.Attribute():
                return self.is_flag(test.value) and not isinstance(test.value, ast.Attribute)
            case ast.Name():
                return test.id in self.top.names and self.lookup(test.id) is self.top.names[test.id]
        return False

    def _text(self, node: ast.expr) -> str:
        """A node's own text. `ast.get_source_segment` would split the whole file again for each."""
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]] or [b""]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return b"\n".join(lines).decode(errors="replace")

    # Expressions

    def value(self, node: ast.expr, where: Where) -> Value:
        reader = _EXPRESSIONS.get(type(node))
        if reader:
            return reader(self, node, where)
        self.parts(node, where)
        return UNKNOWN

    def used(self, value: Value, line: int, where: Where) -> Value:
        self.source.uses.append(Use(value, line, where))
        return value

    def annotation(self, node: ast.expr | None) -> Value:
        """The class that an annotation names, also beside None. It is not evaluated, so it uses nothing."""
        match node:
            case ast.BinOp(left=inner, right=ast.Constant(value=None)):
                return self.annotation(inner)
            case ast.Subscript(value=ast.Name(id="Optional") | ast.Attribute(attr="Optional"), slice=inner):
                return self.annotation(inner)
            case ast.Name():
                return self.lookup(node.id)
            case ast.Attribute():
                return Attribute(self.annotation(node.value), node.attr)
        return UNKNOWN

    def constant(self, node: ast.Constant, where: Where) -> Value:
        if isinstance(node.value, str) and "\n" not in node.value:
            self.source.strings.add(node.value)
        if isinstance(node.value, str | int):
            return node.value
        return NONE if node.value is None else UNKNOWN

    def named(self, node: ast.Name, where: Where) -> Value:
        value = self.lookup(node.id)
        is_private = node.id.startswith("_") and isinstance(value, Defined | Imported)
        if is_private or (node.id in _CHANGING_BUILTINS and value == Imported(f"builtins.{node.id}")):
            self.used(value, node.lineno, where)
        return value

    def attribute(self, node: ast.Attribute, where: Where) -> Value:
        owner = self.value(node.value, where)
        if isinstance(owner, Keywords) and isinstance(node.value, ast.Name) and node.attr not in _KEEPS_KEYS:
            self.bind(node.value.id, UNKNOWN)
        member = Attribute(owner, node.attr)
        is_known = owner is not UNKNOWN or node.attr.startswith("_")
        return self.used(member, node.end_lineno or node.lineno, where) if is_known else member

    def call(self, node: ast.Call, where: Where) -> Value:
        function = self.value(node.func, where)
        arguments = tuple(self.value(argument, where) for argument in node.args)
        keywords = tuple((keyword.arg or "", self.value(keyword.value, where)) for keyword in node.keywords)
        call = Call(function, arguments, keywords, any(isinstance(argument, ast.Starred) for argument in node.args))
        for argument in (*node.args, *(keyword.value for keyword in node.keywords if keyword.arg)):
            if isinstance(argument, ast.Name) and isinstance(self.lookup(argument.id), Keywords):
                self.bind(argument.id, UNKNOWN)  # the callee may change it
        self.used(call, node.func.end_lineno or node.lineno, where)  # a traceback gives the line of a method's name
        return self.result(node, call)

    def result(self, node: ast.Call, call: Call) -> Value:
        """What a call gives, and what it changes, where that is known."""
        match call, node.func:
            case Call(Imported("builtins.super")), _ if self.scope.owner:
                return Instance(Defined(self.name, self.scope.owner), is_super=True)
            case Call(Imported("builtins.dict"), () | (Keywords(),)), _:
                return _joined([*(("", each) for each in call.arguments), *call.keywords])
            case Call(Attribute(Keywords() as keys, "copy")), _:
                return keys
            case Call(Attribute(Keywords() as keys, "setdefault"), (key, *_)), ast.Attribute(value=ast.Name(id=name)):
                self.bind(name, keys.adding([key]))
            case Call(Attribute(Keywords() as keys, "update")), ast.Attribute(value=ast.Name(id=name)):
                self.bind(name, _joined([*(("", each) for each in (keys, *call.arguments)), *call.keywords]))
            case Call(Imported("builtins.setattr"), (owner, name, _)), _:
                self.patch(owner, node.args[0], name if isinstance(name, str) else ANY_NAME, UNKNOWN)
            case Call(Attribute(Attribute(owner, "__dict__"), "update" | "setdefault")), ast.Attribute(value=written):
                self.patch(owner, getattr(written, "value", written), ANY_NAME, UNKNOWN)
            case Call(Attribute(Keywords() as keys, "pop"), (str(key), *_)), ast.Attribute(value=ast.Name(id=name)):
                kept = tuple(each for each in keys.names if each != key)
                self.bind(name, Keywords(kept, keys.forwards, (*keys.dropped, key)))
        return call

    def operation(self, node: ast.BinOp | ast.Subscript, where: Where) -> Value:
        operator = "[]" if isinstance(node, ast.Subscript) else _OPERATORS.get(type(node.op))
        parts = (node.value, node.slice) if isinstance(node, ast.Subscript) else (node.left, node.right)
        operands = tuple(self.value(part, where) for part in parts)
        if not operator or operands[0] is UNKNOWN:
            return UNKNOWN
        value = Operation(operator, operands)
        is_on_type = operator in ("|", "[]") and (isinstance(operands[0], Defined) or dotted(operands[0]))
        return self.used(value, node.lineno, where) if is_on_type else value

    def formatted(self, node: ast.JoinedStr | ast.FormattedValue, where: Where) -> Value:
        if isinstance(node, ast.JoinedStr):
            return Operation("+", ("", *(self.value(part, where) for part in node.values)))
        value = self.value(node.value, where)
        return value if node.conversion == -1 and not node.format_spec else UNKNOWN

    def mapping(self, node: ast.Dict, where: Where) -> Value:
        keys = [self.value(key, where) if key else "" for key in node.keys]
        return _joined(zip(keys, [self.value(part, where) for part in node.values], strict=True))

    def choice(self, node: ast.IfExp | ast.BoolOp, where: Where) -> Value:
        """Each operand is guarded by those before it."""
        if isinstance(node, ast.IfExp):
            self.value(node.test, where)
            taken = self.value(node.body, where.under(self.guard(node.test, where)))
            return _either(taken, self.value(node.orelse, where.under(self.guard(node.test, where, branch=False))))
        values = [self.value(node.values[0], where)]
        for earlier, part in itertools.pairwise(node.values):
            if not isinstance(part, ast.Name | ast.Constant):
                where = where.under(self.guard(earlier, where, branch=isinstance(node.op, ast.And)))
            values.append(self.value(part, where))
        return Operation("or", tuple(values))

    def walrus(self, node: ast.NamedExpr, where: Where) -> Value:
        value = self.value(node.value, where)
        if not where.function:
            self.source.unstable.add(node.target.id)
        self.bind(node.target.id, value)
        return value

    def anonymous(self, node: ast.Lambda, where: Where) -> Value:
        around = self.scope
        self.scope = _Scope({each.arg: UNKNOWN for each in parameters(node.args)}, around.closure, owner=around.owner)
        self.value(node.body, where if where.function else self.inside("<lambda>", where))
        self.scope = around
        return UNKNOWN

    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, where: Where) -> Value:
        around = self.scope
        self.scope = _Scope({}, around, around.prefix, around.owner)
        for generator in node.generators:
            self.value(generator.iter, where)
            self.assign(generator.target, UNKNOWN, where)
            for test in generator.ifs:
                self.value(test, where)
                where = where.under(self.guard(test, where))
        self.parts(node, where)
        self.scope = around
        return UNKNOWN


_STATEMENTS: dict[type, Callable[[_Walk, Any, Where], Where | None]] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Delete), _Walk.assignment),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), _Walk.loop),
    **dict.fromkeys((ast.Try, ast.TryStar), _Walk.attempt),
    **dict.fromkeys((ast.With, ast.AsyncWith), _Walk.managed),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _Walk.importing),
    **dict.fromkeys((ast.Raise, ast.Assert), _Walk.refusal),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), _Walk.define_function),
    ast.ClassDef: _Walk.define_class,
    ast.If: _Walk.conditional,
    ast.Match: _Walk.matching,
    ast.Return: _Walk.returning,
    ast.Expr: _Walk.expression,
}
_EXPRESSIONS: dict[type, Callable[[_Walk, Any, Where], Value]] = {
    **dict.fromkeys((ast.BinOp, ast.Subscript), _Walk.operation),
    **dict.fromkeys((ast.JoinedStr, ast.FormattedValue), _Walk.formatted),
    **dict.fromkeys((ast.IfExp, ast.BoolOp), _Walk.choice),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), _Walk.comprehension),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _Walk.yielding),
    ast.Constant: _Walk.constant,
    ast.Name: _Walk.named,
    ast.Attribute: _Walk.attribute,
    ast.Call: _Walk.call,
    ast.Dict: _Walk.mapping,
    ast.NamedExpr: _Walk.walrus,
    ast.Lambda: _Walk.anonymous,
}


def _either(one: Value, other: Value) -> Value:
    """A dict keeps the keys that it has either way."""
    if one is other or (isinstance(one, Imported) and one == other):
        return one
    if isinstance(one, Keywords) and isinstance(other, Keywords):
        names = tuple(name for name in one.names if name in other.names)
        return Keywords(names, one.forwards if one.forwards == other.forwards else "", (*one.dropped, *other.dropped))
    return Operation("or", (one, other))


def _joined(items: Iterable[tuple[Value, Value]]) -> Keywords:
    """The dict with these keys and values. An empty key stands for `**`."""
    items = list(items)
    first, *others = [value for key, value in items if key == "" and isinstance(value, Keywords)] or [Keywords()]
    return first.adding([*(key for key, _ in items), *(name for other in others for name in other.names)])


def _leaves(body: Sequence[ast.stmt]) -> bool:
    return _ends_program(body) or (bool(body) and isinstance(body[-1], ast.Return | ast.Continue | ast.Break))


def _ends_program(body: Sequence[ast.stmt]) -> bool:
    match body[-1:]:
        case [ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(ast.Name("sys" | "os"), name)))]:
            return name in ("exit", "_exit", "quit")
        case [ast.Raise()]:
            return True
    return False


def _decorators(node: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {getattr(decorator, "id", "") for decorator in node.decorator_list}


def _count_leading(tree: ast.Module, imports: list[Import]) -> int:
    statements = tree.body
    if ast.get_docstring(tree, clean=False):
        statements = statements[1:]
    for node in statements:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return sum(statement.line < node.lineno for statement in imports)
    return len(imports)
