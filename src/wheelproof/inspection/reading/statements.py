"""Statements in a module. Only what surely runs is followed. What may run makes the names that it binds unknown."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from wheelproof.artifacts.conditions import UNKNOWN, Mutable, StdlibName, is_constant, truth
from wheelproof.artifacts.nodes import Statement, absolute_module, walk_scope
from wheelproof.inspection.reading.expressions import ExpressionEvaluator
from wheelproof.inspection.reading.values import STARS, OwnModule

_MOST_ITERATIONS = 12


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
            self.bind(name, UNKNOWN)
        if effects.may_return:
            raise Returned(UNKNOWN)

    def bind(self, name: str, value: object) -> None:
        scope = self.scopes[0]
        if name == STARS:
            # The star import may have replaced any constant.
            constants = [key for key, old in scope.items() if key != STARS and is_constant(old)]
            scope.update(dict.fromkeys(constants, UNKNOWN))
            scope[STARS] = (*self.star_sources(), value)
            return
        may_change = name in self.adaptations.unstable or self.code.is_assigned(self.module, name)
        may_change |= self.adaptations.changes_globals and is_constant(value)
        if name == "__all__" and isinstance(value, list | tuple):
            value = tuple(value)
        elif isinstance(value, Mutable | list) or may_change:
            value = UNKNOWN
        scope[name] = value

    def assign(self, target: ast.expr, value: object) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, UNKNOWN)
        elif isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                value = (UNKNOWN,) * len(target.elts)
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
        self.assign(node.target, UNKNOWN)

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
        name = absolute_module(node, self.code.modules.all[self.module].package)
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
                self.bind(STARS, module if isinstance(module, StdlibName) else UNKNOWN)

    def _import_star(self, module: str) -> None:
        theirs = self.importer.namespace(module)
        listed = theirs.get("__all__")
        if STARS in theirs or self.code.sources[module].adaptations.changes_globals:
            self.bind(STARS, UNKNOWN)
        for name, value in theirs.items():
            is_public = not name.startswith(("_", STARS))
            is_listed = isinstance(listed, tuple) and name in listed
            if is_listed or (is_public and listed is None):
                self.bind(name, value)
            elif is_public and self.scopes[0].get(name, UNKNOWN) != value:
                self.bind(name, UNKNOWN)  # `__all__` may have grown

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
