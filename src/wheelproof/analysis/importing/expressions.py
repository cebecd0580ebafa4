"""Expressions in a module: names, attributes, imports and calls, any of which may surely fail on the target."""

import ast
import builtins
import re
from collections.abc import Iterable
from typing import NoReturn

from wheelproof.analysis import stdlib
from wheelproof.analysis.guards import UNDECIDED, Evaluator, Opaque, StdlibName, value_of_answer
from wheelproof.analysis.importing.importer import Importer
from wheelproof.analysis.importing.values import (
    STARS,
    UNBOUND,
    UNION,
    Feature,
    ModuleState,
    Namespace,
    OwnImport,
    OwnModule,
    PlainType,
    Raised,
    SureFailure,
    ThirdPartyImport,
    Usage,
)
from wheelproof.analysis.module_names import is_within, lineage
from wheelproof.model.findings import Place

_EXITS = frozenset(["sys.exit", "os._exit", "builtins.exit", "builtins.quit"])
_CLASS_NAME = re.compile(r"UUID|[A-Z][A-Z0-9]*[a-z][A-Za-z0-9]*")  # not a flag, such as ssl.OP_NO_SSLv3
_LOWER_CASE_CLASSES = frozenset("date datetime time timedelta timezone deque defaultdict socket partial".split())


class ExpressionEvaluator(Evaluator):
    """Evaluates in one scope of `module`. That is the module being imported, unless it calls into another."""

    def __init__(self, importer: Importer, outcome: ModuleState, module: str, scopes: list[Namespace]) -> None:
        self.importer = importer
        self.code = importer.code
        self.outcome = outcome
        self.module = module
        self.scopes = scopes  # innermost first; the module's own is among them only while it is being imported
        self.source = self.code.sources[module]

    def place(self, line: int) -> Place:
        return Place(self.code.path(self.module), line)

    def fail(self, exception: type[BaseException] | None, line: int, feature: Feature | None = None) -> NoReturn:
        raise Raised(SureFailure(exception, self.module, self.place(line), feature, is_deliberate=feature is None))

    def require(self, feature: Feature, exception: type[BaseException], line: int) -> bool:
        """Fail if the target lacks the feature. Return whether it surely has it."""
        answer = self.importer.has(feature)
        if answer is False:
            self.fail(exception, line, feature)
        if answer is None:
            self.outcome.uncertain_steps += 1
        return bool(answer)

    def value(self, node: ast.expr) -> object:
        value = super().value(node)
        if isinstance(value, Opaque):
            self.outcome.uncertain_steps += 1
        return value

    def evaluate_all(self, nodes: Iterable[ast.expr | None]) -> None:
        for node in nodes:
            if node:
                self.value(node)

    def value_if_reached(self, node: ast.expr) -> object:
        count = len(self.outcome.imports)
        try:
            return self.value(node)
        except Raised:
            return UNDECIDED
        finally:
            del self.outcome.imports[count:]

    def fact(self, expression: str) -> object:
        return self.importer.fact(expression)

    def name(self, node: ast.Name) -> object:
        if node.id in self.source.unstable:
            return UNDECIDED
        value = self.lookup(node.id)
        if value is not UNBOUND:
            return value
        if node.id == "__name__":
            return self.module
        return self._unbound(node)

    def lookup(self, name: str) -> object:
        for scope in self.scopes:
            if name in scope:
                return scope[name]
        if self.scopes[-1] is self.outcome.namespace:
            return UNBOUND
        return self.importer.lookup(self.module, name)

    def _unbound(self, node: ast.Name) -> object:
        """A name that no statement has bound comes from a star import, or is built in."""
        stars = self.star_sources()
        candidates = [Feature(StdlibName(star.module, node.id)) for star in stars if isinstance(star, StdlibName)]
        candidates.append(Feature(StdlibName("builtins", node.id)))
        answers = [self.importer.has(feature) for feature in candidates]
        if UNDECIDED in stars or self.source.changes_globals:
            return UNDECIDED
        if True in answers:
            subject = candidates[answers.index(True)].subject
            return self.member(StdlibName(subject.module), node.id, node.lineno)
        if False in answers and not self.code.wheel.is_patched("builtins", node.id):
            self.fail(NameError, node.lineno, candidates[answers.index(False)])
        return UNDECIDED

    def star_sources(self) -> tuple[object, ...]:
        sources = self.lookup(STARS)
        if isinstance(sources, tuple):
            return sources
        return ()

    def member(self, owner: object, name: str, line: int) -> object:
        if isinstance(owner, OwnModule):
            return self._own_member(owner.name, name)
        if isinstance(owner, str):
            self.require(Feature(StdlibName("builtins", "str", name)), AttributeError, line)
        if not isinstance(owner, StdlibName) or owner.attribute:
            return super().member(owner, name, line)
        if not owner.name:
            submodule = StdlibName(f"{owner.module}.{name}")
            if self.importer.has(Feature(submodule)):
                return submodule
        child = owner.child(name)
        assert isinstance(child, StdlibName)
        is_there = self.require(Feature(child), AttributeError, line)
        value = super().member(owner, name, line)
        if value == child and not is_there:
            return UNDECIDED
        return value

    def _own_member(self, module: str, name: str) -> object:
        value = self.importer.lookup(module, name)
        if value is not UNBOUND:
            return value
        if f"{module}.{name}" in self.code.sources:
            return OwnModule(f"{module}.{name}")
        return UNDECIDED

    def item(self, owner: object, index: object, line: int) -> object:
        if not isinstance(owner, StdlibName) or not owner.name or owner.attribute:
            return super().item(owner, index, line)
        if owner.module == "typing":
            return PlainType()
        if self.require(Feature(owner, Usage.SUBSCRIPT), TypeError, line):
            return PlainType()
        return UNDECIDED

    def other_value(self, node: ast.expr) -> object:
        match node:
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Dict():
                self.evaluate_all([*node.keys, *node.values])
            case ast.JoinedStr():
                self.evaluate_all(node.values)
            case ast.FormattedValue() | ast.Starred() | ast.NamedExpr():
                self.value(node.value)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self.value(node.generators[0].iter)
            case ast.Lambda():
                self.evaluate_all([*node.args.defaults, *node.args.kw_defaults])
        return UNDECIDED

    def _arithmetic(self, node: ast.BinOp) -> object:
        operands = [self.value(node.left), self.value(node.right)]
        types = [operand for operand in operands if operand is not None]
        if isinstance(node.op, ast.BitOr) and types and all(map(is_plain_type, types)):
            self.require(UNION, TypeError, node.lineno)
            return PlainType()
        return UNDECIDED

    def result(self, callee: object, arguments: list[object], keywords: dict[str, object], line: int) -> object:
        if not isinstance(callee, StdlibName):
            return super().result(callee, arguments, keywords, line)
        if str(callee) in _EXITS:
            self.fail(SystemExit, line)
        self._require_keywords(callee, keywords, line)
        match str(callee), arguments:
            case "builtins.hasattr", [owner, str(name)]:
                return value_of_answer(self._has_member(owner, name))
            case "builtins.getattr", [owner, str(name)]:
                return self.member(owner, name, line)
            case "builtins.getattr", [owner, str(name), default]:
                return self._member_or(default, owner, name, line)
            case "importlib.import_module", [str(name)] if not name.startswith("."):
                return self.import_module(name, line)
            case "builtins.__import__", [str(name)] if not keywords and "." not in name:
                return self.import_module(name, line)
            case "typing.TypeVar", _:
                return PlainType()
        return super().result(callee, arguments, keywords, line)

    def _require_keywords(self, callee: StdlibName, keywords: Iterable[str], line: int) -> None:
        for keyword in keywords:
            if self.importer.has(feature := Feature(callee, keyword=keyword)) is False:
                self.fail(TypeError, line, feature)

    def _has_member(self, owner: object, name: str) -> bool | None:
        if not isinstance(owner, StdlibName):
            return None
        child = owner.child(name)
        if not isinstance(child, StdlibName):
            return None
        return self.importer.has(Feature(child))

    def _member_or(self, default: object, owner: object, name: str, line: int) -> object:
        answer = self._has_member(owner, name)
        if answer is None:
            return UNDECIDED
        return self.member(owner, name, line) if answer else default

    def import_module(self, name: str, line: int) -> object:
        """Import a module and its packages, and return it."""
        top = name.partition(".")[0]
        is_own = top in self.code.sources
        if stdlib.is_standard(top) and (not is_own or self.importer.has(Feature(StdlibName(top)))):
            return self._import_standard(name, line)
        if is_own:
            return self._import_own(name, line)
        self.outcome.uncertain_steps += 1
        self.outcome.imports.append(ThirdPartyImport(name, self.module, self.place(line)))
        return UNDECIDED

    def _import_standard(self, name: str, line: int) -> object:
        for part in lineage(name):
            is_there = self.require(Feature(StdlibName(part)), ModuleNotFoundError, line)
        return StdlibName(name) if is_there else UNDECIDED

    def _import_own(self, name: str, line: int) -> object:
        for part in lineage(name):
            if part not in self.code.sources:
                self.outcome.uncertain_steps += 1
                return UNDECIDED
            self.outcome.imports.append(OwnImport(part, self.place(line)))
            failure = self.importer.load(part)
            is_certain = is_within(self.module, part) or (failure and failure.is_sure_cause)
            if not is_certain:
                self.outcome.uncertain_steps += 1
            if failure:
                raise Raised(failure)
        return OwnModule(name)

    def import_name(self, owner: object, name: str, line: int) -> object:
        """Take a name as `from owner import name` does."""
        if isinstance(owner, OwnModule) and self.importer.lookup(owner.name, name) is UNBOUND:
            submodule = f"{owner.name}.{name}"
            if submodule in self.code.sources:
                self.import_module(submodule, line)
            else:
                self.outcome.uncertain_steps += 1
        if isinstance(owner, StdlibName):
            self.require(Feature(StdlibName(owner.module, name)), ImportError, line)
        return self.member(owner, name, line)


def is_plain_type(value: object) -> bool:
    """Whether the value is a type for which only Python itself could define `|`."""
    if isinstance(value, PlainType):
        return True
    if not isinstance(value, StdlibName) or not value.name or value.attribute:
        return False
    if value.module == "builtins":
        return isinstance(getattr(builtins, value.name, None), type)
    return bool(_CLASS_NAME.fullmatch(value.name)) or value.name in _LOWER_CASE_CLASSES
