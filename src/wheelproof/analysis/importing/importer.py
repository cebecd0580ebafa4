"""Importing a wheel's modules for one target, without running them.

A module learns about its target only by asking the importer. So its outcome is kept with the queries that it made,
and is reused for each target that gives the same answers. Most modules are then evaluated once for all targets.
"""

from __future__ import annotations

import ast
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from wheelproof.analysis.grammar import parse
from wheelproof.analysis.guards import UNDECIDED, StdlibName, fact
from wheelproof.analysis.import_names import STABLE_STDLIB, could_provide
from wheelproof.analysis.importing.values import (
    STARS,
    UNBOUND,
    Effects,
    Feature,
    ModuleState,
    Namespace,
    OwnFunction,
    OwnImport,
    SureFailure,
    effects_of,
    target_has,
)
from wheelproof.analysis.module_names import lineage, parent_of
from wheelproof.analysis.trees import Statement, names_bound_by, parameters, walk_scope
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.startup import source_text
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.targets import Target

# Projects that supply modules which their names do not give away, with a pattern for those modules.
_SUPPLIES = {
    "setuptools": "distutils|pkg_resources",
    "pyreadline": "readline",
    "pyreadline3": "readline",
    "gnureadline": "readline",
    "windows-curses": "_?curses",
    "pywin32": r"win32\w*|winerror|winnt|ntsecuritycon|pythoncom|pywintypes|servicemanager|sspi\w*|mmapfile",
    "pypiwin32": r"win32\w*|winerror|pythoncom|pywintypes",
    "cffi": "_cffi_backend",
    "pywinpty": "winpty",
    "legacy-cgi": "cgi|cgitb",
    "crypt-r": "_?crypt",
}
_DEEPEST_IMPORT = 40
_Answer = TypeVar("_Answer")


class Body(NamedTuple):
    node: ast.FunctionDef
    local_names: frozenset[str]


class WheelCode:
    """A wheel's parsed modules, shared by the importers of all targets."""

    def __init__(self, wheel: Wheel, opened: zipfile.ZipFile) -> None:
        self.wheel = wheel
        self.sources = {name: wheel.source(name) for name in wheel.modules}
        self._requirements = [parse_requirement(text) for text in wheel.package.requires]
        self._opened = opened
        self._bodies: dict[OwnFunction, Body | None] = {}
        self._suppliers: dict[str, list[Requirement]] = {}
        self._effects: dict[tuple[int, ...], Effects] = {}
        self._lines: dict[str, list[str]] = {}
        self._patched_modules: set[str] = set()
        for source in self.sources.values():
            self._patched_modules.update(source.strings if source.changes_modules else ())
        if any(source.path_line for source in self.sources.values()):
            self._patched_modules.update(name.rpartition(".")[2] for name in wheel.modules)

    def path(self, module: str) -> str:
        return self.wheel.modules[module].path or ""

    def text(self, module: str) -> str:
        member = self.wheel.archive.member_at(self.path(module))
        assert member
        return source_text(self._opened.read(member))

    def body(self, function: OwnFunction) -> Body | None:
        """Parse a function again. None if calling it does not run it, as for a generator."""
        if function not in self._bodies:
            self._bodies[function] = self._parse_body(function)
        return self._bodies[function]

    def _parse_body(self, function: OwnFunction) -> Body | None:
        if function.module not in self._lines:
            self._lines[function.module] = self.text(function.module).split("\n")
        lines = self._lines[function.module][function.first_line - 1 : function.last_line]
        padding = [""] * (function.first_line - 1)
        if padding and lines and lines[0][:1].isspace():
            padding[-1] = "if True:"
        tree = parse("\n".join([*padding, *lines, ""]).encode(), None).tree
        if not tree or not tree.body:
            return None
        node = tree.body[0]
        if isinstance(node, ast.If):
            node = node.body[0]
        if not isinstance(node, ast.FunctionDef):
            return None
        local_names = {parameter.arg for parameter in parameters(node.args)}
        for part in walk_scope(node.body):
            if isinstance(part, ast.Yield | ast.YieldFrom):
                return None
            local_names.update(names_bound_by(part))
        return Body(node, frozenset(local_names))

    def effects(self, body: Sequence[Statement]) -> Effects:
        """What statements may do. Their trees live as long as this object does, so they are known by identity."""
        key = tuple(map(id, body))
        if key not in self._effects:
            self._effects[key] = effects_of(body)
        return self._effects[key]

    def may_supply(self, subject: StdlibName, target: Target) -> bool:
        """Whether the wheel or a dependency may put in what the target's standard library lacks."""
        if subject.attribute and self.wheel.is_patched(subject.name, subject.attribute):
            return True
        if subject.name and self.wheel.is_patched(subject.module, subject.name):
            return True
        if not subject.name and self.may_register(subject.module):
            return True
        top = subject.module.partition(".")[0]
        is_replaceable = top not in STABLE_STDLIB
        return is_replaceable and self.dependency_supplies(top, target)

    def may_register(self, module: str) -> bool:
        """Whether the wheel may make a module importable, through sys.modules or sys.path."""
        return not self._patched_modules.isdisjoint(lineage(module))

    def dependencies(self, target: Target, extra: str = "") -> list[Requirement]:
        return [each for each in self._requirements if target.matches(each.marker, extra)]

    def dependency_supplies(self, module: str, target: Target) -> bool:
        if module not in self._suppliers:
            self._suppliers[module] = [each for each in self._requirements if may_provide(each.name, module)]
        return any(target.ever_matches(each.marker) for each in self._suppliers[module])

    def extra_supplies(self, module: str, target: Target) -> bool:
        extras = self.wheel.package.extras
        return any(may_provide(each.name, module) for extra in extras for each in self.dependencies(target, extra))


def may_provide(project: str, module: str) -> bool:
    """Whether a project's name suggests that it has this module."""
    top = module.partition(".")[0]
    if re.fullmatch(_SUPPLIES.get(project, ""), top):
        return True
    if project.startswith("backports-"):
        return top == "backports"
    return could_provide(project, top) or could_provide(project, module)


class _Query(NamedTuple):
    method: Callable[..., object]
    arguments: tuple[object, ...]


@dataclass
class Evaluation:
    """One evaluation of a module."""

    outcome: ModuleState = field(default_factory=ModuleState)
    answers: dict[_Query, object] = field(default_factory=dict)
    snapshots: dict[_Query, Namespace] = field(default_factory=dict)  # what a circular import would have seen


class Importer:
    """Holds the modules imported so far on one target, and answers their queries about it."""

    def __init__(
        self,
        code: WheelCode,
        target: Target,
        evaluations: dict[str, list[Evaluation]],
        execute: Callable[[Importer, str, ModuleState], None],
    ) -> None:
        self.code = code
        self.target = target
        self.outcomes: dict[str, ModuleState] = {}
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

    def load(self, module: str) -> SureFailure | None:
        """Import one of the wheel's modules, whose package has been imported."""
        if module not in self.outcomes and module not in self._unfinished:
            self._evaluation.snapshots[_Query(Importer._load, (module,))] = dict(self._evaluation.outcome.namespace)
        return self._ask(Importer._load, module)

    def import_all(self, modules: list[str]) -> dict[str, SureFailure]:
        """Import each module as if it were the first, and return the failures."""
        for module in modules:
            self._load(module)
        failures = {name: outcome.failure for name, outcome in self.outcomes.items() if outcome.failure}
        if failures:
            self._spread_to_dependants(failures)
        return failures

    def _spread_to_dependants(self, failures: dict[str, SureFailure]) -> None:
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
            answer = target_has(feature, self.target)
            if answer is False and self.code.may_supply(feature.subject, self.target):
                answer = None
            self._features[feature] = answer
        return self._features[feature]

    def _fact(self, expression: str) -> object:
        return fact(expression, self.target)

    def _lookup(self, module: str, name: str) -> object:
        namespace = self._unfinished.get(module)
        if namespace is None:
            namespace = self._namespace(module)
        return namespace.get(name, UNBOUND)

    def _namespace(self, module: str) -> Namespace:
        if module in self.outcomes:
            return self.outcomes[module].namespace
        return {STARS: (UNDECIDED,)}

    def _load(self, module: str) -> SureFailure | None:
        if module not in self.outcomes:
            if module in self._unfinished or len(self._unfinished) > _DEEPEST_IMPORT:
                return None
            self.outcomes[module] = self._reused(module) or self._evaluated(module)
            del self._unfinished[module]
        return self.outcomes[module].failure

    def _reused(self, module: str) -> ModuleState | None:
        for evaluation in self._evaluations.get(module, ()):
            if self._agrees(module, evaluation):
                return evaluation.outcome
        return None

    def _agrees(self, module: str, evaluation: Evaluation) -> bool:
        nothing: Namespace = {STARS: (UNDECIDED,)}
        self._unfinished[module] = nothing
        for query, answer in evaluation.answers.items():
            if query.method is Importer._load:
                self._unfinished[module] = evaluation.snapshots.get(query, nothing)
            if query.method(self, *query.arguments) != answer:
                return False
        return True

    def _evaluated(self, module: str) -> ModuleState:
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
