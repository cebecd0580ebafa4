"""Defining and calling: functions, classes and annotations. This completes the evaluator of a module."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from wheelproof.artifacts.conditions import UNKNOWN, Mutable, StdlibName
from wheelproof.artifacts.nodes import Definition, Statement
from wheelproof.inspection.reading.exceptions import ExceptionEvaluator
from wheelproof.inspection.reading.expressions import is_plain_type
from wheelproof.inspection.reading.importer import Importer
from wheelproof.inspection.reading.statements import Returned
from wheelproof.inspection.reading.values import STARS, Function, Namespace, Outcome, PlainType, Raised

_MOST_CALLS = 200  # for one module
_DEEPEST_CALL = 5
_FIRST_WITH_LAZY_ANNOTATIONS = (3, 14)
_CACHES = (StdlibName("functools", "cache"), StdlibName("functools", "lru_cache"))
_KEEP_THE_CLASS = (
    StdlibName("dataclasses", "dataclass"),
    StdlibName("functools", "total_ordering"),
    StdlibName("typing", "final"),
)


def execute(importer: Importer, module: str, outcome: Outcome) -> None:
    """Evaluate a module's import-time code into `outcome`."""
    try:
        Frame(importer, outcome, module, [outcome.namespace]).block(importer.code.sources[module].code)
    except Raised as raised:
        outcome.failure = replace(
            raised.failure,
            is_deliberate=raised.failure.is_deliberate or outcome.may_refuse,
            is_sure_cause=not outcome.uncertain_steps,
        )
    except (Returned, RecursionError):  # a `return` outside a function parses, and only fails to compile
        outcome.namespace.clear()
        outcome.namespace[STARS] = (UNKNOWN,)


class Frame(ExceptionEvaluator):
    """The whole evaluator, for one run of a module, a class body or a function."""

    callers: tuple[Function, ...] = ()  # empty outside a function

    def compound(self, node: Statement) -> None:
        if isinstance(node, Definition):
            self._define_function(node)
        elif isinstance(node, ast.ClassDef) and not self.callers:
            self._define_class(node)
        elif isinstance(node, ast.AnnAssign):
            self._annotated(node)
        else:
            super().compound(node)

    def _annotated(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))
        if not self.callers:
            self._annotations([node.annotation])

    def _annotations(self, annotations: Sequence[ast.expr]) -> None:
        try:
            self.evaluate_all(annotations)
        except Raised:
            version = self.fact("sys.version_info")
            assert isinstance(version, tuple)
            if version < _FIRST_WITH_LAZY_ANNOTATIONS:
                raise

    def _define_function(self, node: Definition) -> None:
        decorators = [self._decorator(each) for each in node.decorators]
        self.evaluate_all(node.defaults)
        self._annotations(node.annotations)
        function = Function(self.module, node.lineno, node.end_lineno)
        is_plain = all(decorator in _CACHES for decorator in decorators)
        self._apply(decorators, node.lineno)
        self.bind(node.name, function if is_plain else UNKNOWN)

    def _decorator(self, node: ast.expr) -> object:
        """A decorator's value. One of the standard library's stands for itself, with or without arguments."""
        value = self.value(node)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            factory = self.value_if_reached(node.func)
            if isinstance(factory, StdlibName):
                return factory
        return value

    def _apply(self, decorators: list[object], line: int) -> None:
        for decorator in reversed(decorators):
            self.outcome.uncertain_steps += 1
            if isinstance(decorator, Function):
                self.result(decorator, [UNKNOWN], {}, line)

    def _define_class(self, node: ast.ClassDef) -> None:
        decorators = [self._decorator(each) for each in node.decorator_list]
        bases = [self.value(base) for base in node.bases]
        self.evaluate_all(keyword.value for keyword in node.keywords)
        members: Namespace = {}
        Frame(self.importer, self.outcome, self.module, [members, self.outcome.namespace]).block(node.body)
        self._apply(decorators, node.lineno)
        is_kept = all(decorator in _KEEP_THE_CLASS for decorator in decorators)
        if node.keywords or not is_kept or not all(map(is_plain_type, bases)):
            self.bind(node.name, UNKNOWN)
            return
        initializer = members.get("__init__")
        if bases or decorators or "__new__" in members or not isinstance(initializer, Function):
            initializer = None
        self.bind(node.name, PlainType(initializer))

    def result(self, callee: object, arguments: list[object], keywords: dict[str, object], line: int) -> object:
        if isinstance(callee, PlainType) and callee.initializer:
            self._call_function(callee.initializer, [UNKNOWN, *arguments], keywords)
            return UNKNOWN
        if isinstance(callee, Function):
            return self._call_function(callee, arguments, keywords)
        return super().result(callee, arguments, keywords, line)

    def _call_function(self, function: Function, arguments: list[object], keywords: dict[str, object]) -> object:
        self.outcome.calls += 1
        if function in self.callers or len(self.callers) >= _DEEPEST_CALL or self.outcome.calls > _MOST_CALLS:
            return UNKNOWN
        body = self.code.body(function)
        if not body:
            return UNKNOWN
        scope: Namespace = dict.fromkeys(body.local_names, UNKNOWN)
        scopes = [scope]
        if function.module == self.module and self.scopes[-1] is self.outcome.namespace:
            scopes.append(self.outcome.namespace)
        frame = Frame(self.importer, self.outcome, function.module, scopes)
        frame.callers = (*self.callers, function)
        scope.update(_bound_arguments(body.node.args, arguments, keywords))
        try:
            frame.block(body.node.body)
        except Returned as returned:
            return returned.value
        return None


def _bound_arguments(signature: ast.arguments, arguments: list[object], keywords: dict[str, object]) -> Namespace:
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    named = [parameter.arg for parameter in signature.kwonlyargs]
    defaults = [
        *zip(reversed(positional), reversed(signature.defaults), strict=False),
        *zip(named, signature.kw_defaults, strict=True),
    ]
    bound: Namespace = {name: default.value for name, default in defaults if isinstance(default, ast.Constant)}
    bound.update(zip(positional, arguments, strict=False))
    bound.update({name: value for name, value in keywords.items() if name in (*positional, *named)})
    return {name: value for name, value in bound.items() if not isinstance(value, Mutable | list)}
