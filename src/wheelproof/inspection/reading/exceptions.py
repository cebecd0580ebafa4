"""Raising and catching: `raise`, `try` and `with`."""

import ast
import builtins
from collections.abc import Sequence
from dataclasses import replace

from wheelproof.artifacts.conditions import UNKNOWN, StdlibName, is_constant
from wheelproof.artifacts.nodes import Statement, walk_scope
from wheelproof.inspection.reading.bindings import is_refusal
from wheelproof.inspection.reading.statements import Returned, StatementEvaluator
from wheelproof.inspection.reading.values import Failure, PlainType, Raised

_SUPPRESS = StdlibName("contextlib", "suppress")
_NEVER_SUPPRESS = (StdlibName("warnings", "catch_warnings"), StdlibName("builtins", "open"))


class ExceptionEvaluator(StatementEvaluator):
    handled: Failure | None = None  # inside an `except` clause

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
                raise Returned(UNKNOWN) from None
            raise
        is_certain = self.outcome.uncertain_steps == uncertain_steps
        if failure:
            self._handle(node, failure, is_certain=is_certain)
        elif is_certain or all(_ends_in_refusal(handler) for handler in node.handlers):
            self.block(node.orelse)
        else:
            self._allow_for_try(node)

    def _attempt(self, body: Sequence[Statement]) -> Failure | None:
        """Follow statements whose failure may be caught, so that none of their imports is a sure need."""
        count = len(self.outcome.imports)
        try:
            self.block(body)
        except Raised as raised:
            return raised.failure
        finally:
            del self.outcome.imports[count:]
        return None

    def _handle(self, node: ast.Try, failure: Failure, *, is_certain: bool) -> None:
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

    def _run_handler(self, handler: ast.ExceptHandler, failure: Failure) -> None:
        if handler.name:
            self.bind(handler.name, UNKNOWN)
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
                self.assign(item.optional_vars, UNKNOWN)
        if not any(suppressed):
            self.block(node.body)
            return
        uncertain_steps = self.outcome.uncertain_steps
        try:
            failure = self._attempt(node.body)
        except Returned:
            raise Returned(UNKNOWN) from None
        is_certain = self.outcome.uncertain_steps == uncertain_steps
        if failure and is_certain and _catches(suppressed, failure) is False:
            raise Raised(failure)
        if not is_certain or (failure and not _catches(suppressed, failure)):
            self.allow_for(node.body)

    def _suppressed_by(self, manager: ast.expr) -> tuple[object, ...]:
        """The exceptions that a context manager swallows."""
        if not isinstance(manager, ast.Call):
            self.value(manager)
            return (UNKNOWN,)
        callee = self.value(manager.func)
        arguments = tuple(self.value(argument) for argument in manager.args)
        if callee == _SUPPRESS:
            return arguments
        if callee in _NEVER_SUPPRESS:
            return ()
        return (UNKNOWN,)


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


def _catches(handled: object, failure: Failure) -> bool | None:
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
