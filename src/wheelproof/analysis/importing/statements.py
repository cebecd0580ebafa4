"""Statements in a module: assigning and branching, raising and catching, defining and calling."""

import ast
import builtins
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from wheelproof.analysis.guards import UNDECIDED, Mutable, StdlibName, is_constant, truth
from wheelproof.analysis.importing.expressions import ExpressionEvaluator, is_plain_type
from wheelproof.analysis.importing.importer import Importer
from wheelproof.analysis.importing.values import (
    STARS,
    ModuleState,
    Namespace,
    OwnFunction,
    OwnModule,
    PlainType,
    Raised,
    SureFailure,
    is_refusal,
)
from wheelproof.analysis.trees import Definition, Statement, absolute_module, walk_scope

_MOST_ITERATIONS = 12
_SUPPRESS = StdlibName("contextlib", "suppress")
_NEVER_SUPPRESS = (StdlibName("warnings", "catch_warnings"), StdlibName("builtins", "open"))
_MOST_CALLS = 200  # for one module
_DEEPEST_CALL = 5
_FIRST_WITH_LAZY_ANNOTATIONS = (3, 14)
_CACHES = (StdlibName("functools", "cache"), StdlibName("functools", "lru_cache"))
_KEEP_THE_CLASS = (
    StdlibName("dataclasses", "dataclass"),
    StdlibName("functools", "total_ordering"),
    StdlibName("typing", "final"),
)


class Returned(Exception):
    """A function returns, or may have returned."""

    def __init__(self, value: object) -> None:
        self.value = value


class StatementEvaluator(ExpressionEvaluator):
    """Assignments, imports, conditions and loops."""

    def block(self, body: Sequence[Statement]) -> None:
        for node in body:
            handler = _HANDLERS.get(type(node))
            if handler:
                handler(self, node)
            else:
                self.compound(node)

    def compound(self, node: Statement) -> None:
        """Follow a kind of statement that has no rule here."""
        self.allow_for([node])

    def allow_for(self, body: Sequence[Statement]) -> None:
        """Allow for statements that may or may not run."""
        self.outcome.uncertain_steps += 1
        effects = self.code.effects(body)
        for name in effects.names:
            self.bind(name, UNDECIDED)
        if effects.may_return:
            raise Returned(UNDECIDED)

    def bind(self, name: str, value: object) -> None:
        scope = self.scopes[0]
        if name == STARS:
            # The star import may have replaced any constant.
            constants = [key for key, old in scope.items() if key != STARS and is_constant(old)]
            scope.update(dict.fromkeys(constants, UNDECIDED))
            scope[STARS] = (*self.star_sources(), value)
            return
        may_change = name in self.source.unstable or self.code.wheel.is_patched(self.module, name)
        may_change |= self.source.changes_globals and is_constant(value)
        if name == "__all__" and isinstance(value, list | tuple):
            value = tuple(value)
        elif isinstance(value, Mutable | list) or may_change:
            value = UNDECIDED
        scope[name] = value

    def assign(self, target: ast.expr, value: object) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, UNDECIDED)
        elif isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                value = (UNDECIDED,) * len(target.elts)
            for part, item in zip(target.elts, value, strict=True):
                self.assign(part, item)
        else:
            self.outcome.uncertain_steps += 1

    def _assignment(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _augmented(self, node: ast.AugAssign) -> None:
        self.value(node.value)
        self.assign(node.target, UNDECIDED)

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = self.import_module(alias.name, node.lineno)
            top = alias.name.partition(".")[0]
            if isinstance(module, StdlibName) and not alias.asname:
                module = StdlibName(top)
            elif isinstance(module, OwnModule) and not alias.asname:
                module = OwnModule(top)
            self.bind(alias.asname or top, module)

    def _import_from(self, node: ast.ImportFrom) -> None:
        name = absolute_module(node, self.code.wheel.modules[self.module].package)
        if not name:
            self.allow_for([node])
            return
        module = self.import_module(name, node.lineno)
        for alias in node.names:
            if alias.name != STARS:
                self.bind(alias.asname or alias.name, self.import_name(module, alias.name, node.lineno))
            elif isinstance(module, OwnModule) and self.code.sources[module.name].code:
                self._import_star(module.name)
            else:
                self.bind(STARS, module if isinstance(module, StdlibName) else UNDECIDED)

    def _import_star(self, module: str) -> None:
        theirs = self.importer.namespace(module)
        listed = theirs.get("__all__")
        if STARS in theirs or self.code.sources[module].changes_globals:
            self.bind(STARS, UNDECIDED)
        for name, value in theirs.items():
            is_public = not name.startswith(("_", STARS))
            is_listed = isinstance(listed, tuple) and name in listed
            if is_listed or (is_public and listed is None):
                self.bind(name, value)
            elif is_public and self.scopes[0].get(name, UNDECIDED) != value:
                self.bind(name, UNDECIDED)  # `__all__` may have grown

    def _conditional(self, node: ast.If) -> None:
        holds = truth(self.value(node.test))
        if holds is not None:
            self.block(node.body if holds else node.orelse)
            return
        branches = [*node.body, *node.orelse]
        if self.scopes[0] is self.outcome.namespace and self.code.effects(branches).may_refuse:
            self.outcome.may_refuse = True
        self.allow_for(branches)

    def _match(self, node: ast.Match) -> None:
        subject = self.value(node.subject)
        for case in node.cases:
            fits = None if case.guard else self._fits(subject, case.pattern)
            if fits is None:
                self.allow_for([node])
                return
            if fits:
                self.block(case.body)
                return

    def _fits(self, subject: object, pattern: ast.pattern) -> bool | None:
        match pattern:
            case ast.MatchAs(pattern=None, name=None):
                return True
            case ast.MatchValue(value=ast.Constant(value=constant)) if is_constant(subject):
                return subject == constant
            case ast.MatchOr():
                answers = [self._fits(subject, each) for each in pattern.patterns]
                return None if None in answers else any(answers)
        return None

    def _loop(self, node: ast.For) -> None:
        items = self.value(node.iter)
        if not isinstance(items, tuple) or len(items) > _MOST_ITERATIONS or _jumps_or_loops(node.body):
            self.allow_for([node])
            return
        for item in items:
            self.assign(node.target, item)
            self.block(node.body)
        self.block(node.orelse)

    def _assertion(self, node: ast.Assert) -> None:
        if truth(self.value(node.test)) is False:
            self.fail(AssertionError, node.lineno)

    def _return(self, node: ast.Return) -> None:
        raise Returned(node.value and self.value(node.value))


def _jumps_or_loops(body: Sequence[Statement]) -> bool:
    return any(isinstance(node, ast.Break | ast.Continue | ast.For) for node in walk_scope(body))


_HANDLERS: dict[type, Callable[[StatementEvaluator, Any], object]] = {
    ast.Assign: StatementEvaluator._assignment,
    ast.AugAssign: StatementEvaluator._augmented,
    ast.Expr: lambda self, node: self.value(node.value),
    ast.Import: StatementEvaluator._import,
    ast.ImportFrom: StatementEvaluator._import_from,
    ast.If: StatementEvaluator._conditional,
    ast.Match: StatementEvaluator._match,
    ast.For: StatementEvaluator._loop,
    ast.Assert: StatementEvaluator._assertion,
    ast.Return: StatementEvaluator._return,
    ast.Pass: lambda _self, _node: None,
}


class ExceptionEvaluator(StatementEvaluator):
    handled: SureFailure | None = None  # inside an `except` clause

    def compound(self, node: Statement) -> None:
        if isinstance(node, ast.Try):
            self._try(node)
        elif isinstance(node, ast.With):
            self._with(node)
        elif isinstance(node, ast.Raise):
            self._raise(node)
        else:
            super().compound(node)

    def _raise(self, node: ast.Raise) -> None:
        if self.handled and not node.exc:
            raise Raised(self.handled)
        raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        exception = _exception_class(raised and self.value_if_reached(raised))
        if self.handled:
            raise Raised(replace(self.handled, exception=exception, is_deliberate=True))
        self.fail(exception, node.lineno)

    def _try(self, node: ast.Try) -> None:
        try:
            if node.handlers:
                self._try_except(node)
            else:
                self.block(node.body)
        except (Raised, Returned):
            self.allow_for(node.finalbody)
            raise
        self.block(node.finalbody)

    def _try_except(self, node: ast.Try) -> None:
        uncertain_steps = self.outcome.uncertain_steps
        try:
            failure = self._attempt(node.body)
        except Returned:
            if self.outcome.uncertain_steps > uncertain_steps:
                raise Returned(UNDECIDED) from None
            raise
        is_certain = self.outcome.uncertain_steps == uncertain_steps
        if failure:
            self._handle(node, failure, is_certain=is_certain)
        elif is_certain or all(_ends_in_refusal(handler) for handler in node.handlers):
            self.block(node.orelse)
        else:
            self._allow_for_try(node)

    def _attempt(self, body: Sequence[Statement]) -> SureFailure | None:
        """Follow statements whose failure may be caught, so that none of their imports is a sure need."""
        count = len(self.outcome.imports)
        try:
            self.block(body)
        except Raised as raised:
            return raised.failure
        finally:
            del self.outcome.imports[count:]
        return None

    def _handle(self, node: ast.Try, failure: SureFailure, *, is_certain: bool) -> None:
        """Without `is_certain`, an earlier step may have raised something else, which another clause may catch."""
        for handler in node.handlers:
            answer = _catches(self.value(handler.type), failure) if handler.type else True
            if answer and (is_certain or len(node.handlers) == 1):
                if not is_certain:
                    self.allow_for(node.body)
                self._run_handler(handler, failure)
                return
            if answer is not False:
                break
        else:
            if is_certain:
                raise Raised(failure)
        self._allow_for_try(node)

    def _run_handler(self, handler: ast.ExceptHandler, failure: SureFailure) -> None:
        if handler.name:
            self.bind(handler.name, UNDECIDED)
        outer = self.handled
        self.handled = failure
        try:
            self.block(handler.body)
        finally:
            self.handled = outer

    def _allow_for_try(self, node: ast.Try) -> None:
        handling = [statement for handler in node.handlers for statement in handler.body]
        self.allow_for([*node.body, *handling, *node.orelse])

    def _with(self, node: ast.With) -> None:
        suppressed = tuple(self._suppressed_by(item.context_expr) for item in node.items)
        for item in node.items:
            if item.optional_vars:
                self.assign(item.optional_vars, UNDECIDED)
        if not any(suppressed):
            self.block(node.body)
            return
        uncertain_steps = self.outcome.uncertain_steps
        try:
            failure = self._attempt(node.body)
        except Returned:
            raise Returned(UNDECIDED) from None
        is_certain = self.outcome.uncertain_steps == uncertain_steps
        if failure and is_certain and _catches(suppressed, failure) is False:
            raise Raised(failure)
        if not is_certain or (failure and not _catches(suppressed, failure)):
            self.allow_for(node.body)

    def _suppressed_by(self, manager: ast.expr) -> tuple[object, ...]:
        """The exceptions that a context manager swallows."""
        if not isinstance(manager, ast.Call):
            self.value(manager)
            return (UNDECIDED,)
        callee = self.value(manager.func)
        arguments = tuple(self.value(argument) for argument in manager.args)
        if callee == _SUPPRESS:
            return arguments
        if callee in _NEVER_SUPPRESS:
            return ()
        return (UNDECIDED,)


def _ends_in_refusal(handler: ast.ExceptHandler) -> bool:
    if any(isinstance(node, ast.Return) for node in walk_scope(handler.body)):
        return False
    last = handler.body[-1] if handler.body else handler
    return is_refusal(last.value if isinstance(last, ast.Expr) else last)


def _exception_class(value: object) -> type[BaseException] | None:
    """The built-in exception that a value is."""
    if not isinstance(value, StdlibName) or value.module != "builtins" or value.attribute:
        return None
    found = getattr(builtins, value.name, None)
    if isinstance(found, type) and issubclass(found, BaseException):
        return found
    return None


def _catches(handled: object, failure: SureFailure) -> bool | None:
    """Whether `except handled` stops the failure."""
    if isinstance(handled, tuple):
        answers = {_catches(each, failure) for each in handled}
        if True in answers:
            return True
        return None if None in answers else False
    if failure.exception is None or is_constant(handled):
        return None
    if isinstance(handled, PlainType):
        return False
    exception = _exception_class(handled)
    if exception is None:
        return None
    return issubclass(failure.exception, exception)


def execute(importer: Importer, module: str, outcome: ModuleState) -> None:
    """Evaluate a module's import-time code into `outcome`."""
    try:
        ScopeEvaluator(importer, outcome, module, [outcome.namespace]).block(importer.code.sources[module].code)
    except Raised as raised:
        outcome.failure = replace(
            raised.failure,
            is_deliberate=raised.failure.is_deliberate or outcome.may_refuse,
            is_sure_cause=not outcome.uncertain_steps,
        )
    except (Returned, RecursionError):  # a `return` outside a function parses, and only fails to compile
        outcome.namespace.clear()
        outcome.namespace[STARS] = (UNDECIDED,)


class ScopeEvaluator(ExceptionEvaluator):
    """The whole evaluator, for one run of a module, a class body or a function."""

    callers: tuple[OwnFunction, ...] = ()  # empty outside a function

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
        function = OwnFunction(self.module, node.lineno, node.end_lineno)
        is_plain = all(decorator in _CACHES for decorator in decorators)
        self._apply(decorators, node.lineno)
        self.bind(node.name, function if is_plain else UNDECIDED)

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
            if isinstance(decorator, OwnFunction):
                self.result(decorator, [UNDECIDED], {}, line)

    def _define_class(self, node: ast.ClassDef) -> None:
        decorators = [self._decorator(each) for each in node.decorator_list]
        bases = [self.value(base) for base in node.bases]
        self.evaluate_all(keyword.value for keyword in node.keywords)
        members: Namespace = {}
        ScopeEvaluator(self.importer, self.outcome, self.module, [members, self.outcome.namespace]).block(node.body)
        self._apply(decorators, node.lineno)
        is_kept = all(decorator in _KEEP_THE_CLASS for decorator in decorators)
        if node.keywords or not is_kept or not all(map(is_plain_type, bases)):
            self.bind(node.name, UNDECIDED)
            return
        initializer = members.get("__init__")
        if bases or decorators or "__new__" in members or not isinstance(initializer, OwnFunction):
            initializer = None
        self.bind(node.name, PlainType(initializer))

    def result(self, callee: object, arguments: list[object], keywords: dict[str, object], line: int) -> object:
        if isinstance(callee, PlainType) and callee.initializer:
            self._call_function(callee.initializer, [UNDECIDED, *arguments], keywords)
            return UNDECIDED
        if isinstance(callee, OwnFunction):
            return self._call_function(callee, arguments, keywords)
        return super().result(callee, arguments, keywords, line)

    def _call_function(self, function: OwnFunction, arguments: list[object], keywords: dict[str, object]) -> object:
        self.outcome.calls += 1
        if function in self.callers or len(self.callers) >= _DEEPEST_CALL or self.outcome.calls > _MOST_CALLS:
            return UNDECIDED
        body = self.code.body(function)
        if not body:
            return UNDECIDED
        scope: Namespace = dict.fromkeys(body.local_names, UNDECIDED)
        scopes = [scope]
        if function.module == self.module and self.scopes[-1] is self.outcome.namespace:
            scopes.append(self.outcome.namespace)
        frame = ScopeEvaluator(self.importer, self.outcome, function.module, scopes)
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
