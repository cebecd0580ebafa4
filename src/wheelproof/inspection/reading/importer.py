"""Importing a wheel's modules for one target, without running them.

A module learns about its target only by asking the importer. So its outcome is kept with the queries that it made,
and is reused for each target that gives the same answers. Most modules are then evaluated once for all targets.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from wheelproof.artifacts import conditions
from wheelproof.artifacts.conditions import UNKNOWN
from wheelproof.artifacts.modules import parent_of
from wheelproof.inspection.reading import features
from wheelproof.inspection.reading.values import STARS, UNBOUND, Failure, Feature, Namespace, Outcome, OwnImport
from wheelproof.inspection.reading.wheel import WheelCode
from wheelproof.model.targets import Target

_DEEPEST_IMPORT = 40
_Answer = TypeVar("_Answer")


class _Query(NamedTuple):
    method: Callable[..., object]
    arguments: tuple[object, ...]


@dataclass
class Evaluation:
    """One evaluation of a module."""

    outcome: Outcome = field(default_factory=Outcome)
    answers: dict[_Query, object] = field(default_factory=dict)
    snapshots: dict[_Query, Namespace] = field(default_factory=dict)  # what a circular import would have seen


class Importer:
    """Holds the modules imported so far on one target, and answers their queries about it."""

    def __init__(
        self,
        code: WheelCode,
        target: Target,
        evaluations: dict[str, list[Evaluation]],
        execute: Callable[[Importer, str, Outcome], None],
    ) -> None:
        self.code = code
        self.target = target
        self.outcomes: dict[str, Outcome] = {}
        self._evaluations = evaluations  # shared by all targets
        self._execute = execute
        self._unfinished: dict[str, Namespace] = {}
        self._evaluation = Evaluation()
        self._features: dict[Feature, bool | None] = {}

    def has(self, feature: Feature) -> bool | None:
        return self._ask(Importer._has, feature)

    def fact(self, expression: str) -> object:
        return self._ask(Importer._fact, expression)

    def lookup(self, module: str, name: str) -> object:
        """The value of a name in one of the wheel's modules, or UNBOUND."""
        return self._ask(Importer._lookup, module, name)

    def namespace(self, module: str) -> Namespace:
        return self._ask(Importer._namespace, module)

    def load(self, module: str) -> Failure | None:
        """Import one of the wheel's modules, whose package has been imported."""
        if module not in self.outcomes and module not in self._unfinished:
            self._evaluation.snapshots[_Query(Importer._load, (module,))] = dict(self._evaluation.outcome.namespace)
        return self._ask(Importer._load, module)

    def import_all(self, modules: list[str]) -> dict[str, Failure]:
        """Import each module as if it were the first, and return the failures."""
        for module in modules:
            self._load(module)
        failures = {name: outcome.failure for name, outcome in self.outcomes.items() if outcome.failure}
        if failures:
            self._spread_to_dependants(failures)
        return failures

    def _spread_to_dependants(self, failures: dict[str, Failure]) -> None:
        """Add the modules in a cycle, which seemed to succeed while their package or an import was unfinished."""
        dependants: dict[str, list[str]] = {}
        for name in self.outcomes:
            for needed in self.needed_by(name):
                dependants.setdefault(needed, []).append(name)
        pending = list(failures)
        while pending:
            failed = pending.pop()
            for name in dependants.get(failed, ()):
                package_fails_first = parent_of(name) == failed and failures.get(name) != failures[failed]
                if name not in failures or package_fails_first:
                    failures[name] = failures[failed]
                    pending.append(name)

    def needed_by(self, module: str) -> list[str]:
        """The wheel's modules that surely are imported along with this one."""
        imports = self.outcomes[module].imports
        needed = [parent_of(module), *(each.name for each in imports if isinstance(each, OwnImport))]
        return [name for name in needed if name in self.outcomes]

    def _ask(self, method: Callable[..., _Answer], *arguments: Any) -> _Answer:
        evaluation = self._evaluation
        answer = method(self, *arguments)
        query = _Query(method, arguments)
        if evaluation.answers.setdefault(query, answer) != answer:
            evaluation.answers[query] = object()  # it changed meanwhile, so no other target may reuse this evaluation
        return answer

    def _has(self, feature: Feature) -> bool | None:
        if feature not in self._features:
            answer = features.has(feature, self.target)
            if answer is False and self.code.may_supply(feature.subject, self.target):
                answer = None
            self._features[feature] = answer
        return self._features[feature]

    def _fact(self, expression: str) -> object:
        return conditions.fact(expression, self.target)

    def _lookup(self, module: str, name: str) -> object:
        namespace = self._unfinished.get(module)
        if namespace is None:
            namespace = self._namespace(module)
        return namespace.get(name, UNBOUND)

    def _namespace(self, module: str) -> Namespace:
        if module in self.outcomes:
            return self.outcomes[module].namespace
        return {STARS: (UNKNOWN,)}

    def _load(self, module: str) -> Failure | None:
        if module not in self.outcomes:
            if module in self._unfinished or len(self._unfinished) > _DEEPEST_IMPORT:
                return None
            self.outcomes[module] = self._reused(module) or self._evaluated(module)
            del self._unfinished[module]
        return self.outcomes[module].failure

    def _reused(self, module: str) -> Outcome | None:
        for evaluation in self._evaluations.get(module, ()):
            if self._agrees(module, evaluation):
                return evaluation.outcome
        return None

    def _agrees(self, module: str, evaluation: Evaluation) -> bool:
        nothing: Namespace = {STARS: (UNKNOWN,)}
        self._unfinished[module] = nothing
        for query, answer in evaluation.answers.items():
            if query.method is Importer._load:
                self._unfinished[module] = evaluation.snapshots.get(query, nothing)
            if query.method(self, *query.arguments) != answer:
                return False
        return True

    def _evaluated(self, module: str) -> Outcome:
        outer = self._evaluation
        evaluation = Evaluation()
        self._evaluation = evaluation
        self._unfinished[module] = evaluation.outcome.namespace
        try:
            self._execute(self, module, evaluation.outcome)
        finally:
            self._evaluation = outer
        self._evaluations.setdefault(module, []).append(evaluation)
        return evaluation.outcome
