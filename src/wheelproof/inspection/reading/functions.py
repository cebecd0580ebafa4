"""What functions use that a target lacks. A caller may guard any function, so this is for wheels that guard nothing."""

import ast
import re
from collections.abc import Iterator, Sequence

from wheelproof.artifacts.adaptations import ERRORS_OF_ABSENCE
from wheelproof.artifacts.conditions import UNKNOWN, truth
from wheelproof.artifacts.grammar import parse
from wheelproof.artifacts.nodes import FunctionNode, imported_names, parameters
from wheelproof.inspection import stdlib
from wheelproof.inspection.reading import features
from wheelproof.inspection.reading.bindings import bound_names
from wheelproof.inspection.reading.importer import Importer
from wheelproof.inspection.reading.statements import StatementEvaluator
from wheelproof.inspection.reading.values import UNION, Failure, Feature, Namespace, Outcome, Raised
from wheelproof.inspection.reading.wheel import WheelCode
from wheelproof.model.targets import Target

_CHANGING_BUILTINS = "aiter anext ExceptionGroup EncodingWarning PythonFinalizationError WindowsError".split()
_MAY_CATCH_ABSENCE = re.compile(rf"{ERRORS_OF_ABSENCE}|\b_?[A-Z_]+\b")  # a constant may hold any of them
_MAY_USE_NEW_FORM = re.compile(r"\b(isinstance|issubclass|cast)\(.*[|\[]|\]\(\)")


class FunctionReader:
    """Searches the bodies of functions, which importing does not run."""

    def __init__(self, code: WheelCode, targets: Sequence[Target]) -> None:
        self.code = code
        self.targets = targets
        self._is_lacking: dict[str, bool] = {}
        self._probes = {probe for source in code.sources.values() for probe in source.adaptations.probes}
        self._probed_words = {probe.rpartition(".")[2] for probe in self._probes}

    def wheel_adapts(self) -> bool:
        """Whether the wheel anywhere tests the version or the platform, if only by looking for a name."""
        if any(source.adaptations.tests_system for source in self.code.sources.values()):
            return True
        return any(map(self._lacks, self._probes))

    def _lacks(self, dotted: str) -> bool:
        """Whether a dotted name is of the standard library, and some target lacks it."""
        if dotted not in self._is_lacking:
            named = features.features_in(dotted)
            answers = (features.has(feature, target) for feature in named for target in self.targets)
            self._is_lacking[dotted] = False in answers
        return self._is_lacking[dotted]

    def suspect_tree(self, module: str) -> ast.Module | None:
        """Parse a module again, if its text names something that a target lacks."""
        source = self.code.sources[module]
        if not source.code:
            return None
        text = self.code.text(module)
        if any(map(self._lacks, self._dotted_names(module, text))) or self._may_use_new_form(text):
            return parse(text.encode(), None).tree
        return None

    def _dotted_names(self, module: str, text: str) -> Iterator[str]:
        source = self.code.sources[module]
        yield from (statement.module for statement in source.imports)
        for alias, name in source.adaptations.aliases.items():
            if stdlib.is_standard(name.partition(".")[0]):
                yield name
                attributes = re.findall(rf"{re.escape(alias)}(\.[\w.]*\w)", text)
                yield from (name + attribute for attribute in set(attributes))
        for name in _CHANGING_BUILTINS:
            if name in text:
                yield f"builtins.{name}"

    def _may_use_new_form(self, text: str) -> bool:
        has_old_python = not all(features.has(UNION, target) for target in self.targets)
        return has_old_python and bool(_MAY_USE_NEW_FORM.search(text))

    def failures(self, importer: Importer, module: str, tree: ast.Module) -> Iterator[Failure]:
        """The first use, in a module's functions, of each thing that the importer's target lacks."""
        search = _Search(importer, module, self._probed_words)
        try:
            search.visit(tree, [])
        except RecursionError:
            return
        for feature, failure in search.found.items():
            last_word = feature.subject.attribute or feature.subject.name or feature.subject.module
            if feature == UNION or last_word not in self._probed_words:
                yield failure


class _Search:
    def __init__(self, importer: Importer, module: str, probed_words: set[str]) -> None:
        self.importer = importer
        self.module = module
        self.probed_words = probed_words
        self.found: dict[Feature, Failure] = {}

    def frame(self, scopes: list[Namespace]) -> StatementEvaluator:
        return StatementEvaluator(self.importer, Outcome(), self.module, [*scopes, {}])

    def visit(self, node: ast.AST, scopes: list[Namespace]) -> None:
        """`scopes` are those of the functions around the node, innermost first."""
        if isinstance(node, FunctionNode):
            self.function(node, scopes)
            return
        if scopes and isinstance(node, ast.ClassDef):
            scopes = [dict.fromkeys(bound_names(node.body), UNKNOWN), *scopes]
        if scopes:
            self.check(node, scopes)
        for child in self.children(node, scopes):
            self.visit(child, scopes)

    def function(self, node: FunctionNode, scopes: list[Namespace]) -> None:
        names = {parameter.arg for parameter in parameters(node.args)}
        if isinstance(node, ast.Lambda):
            self.visit(node.body, [dict.fromkeys(names, UNKNOWN), *scopes])
            return
        if node.name in self.probed_words:
            return  # it is called inside a try
        scope: Namespace = dict.fromkeys(names | bound_names(node.body), UNKNOWN)
        for statement in node.body:
            self.visit(statement, [scope, *scopes])

    def children(self, node: ast.AST, scopes: list[Namespace]) -> Sequence[ast.AST]:
        """The parts of a node that can run, and whose failure is not caught on the spot."""
        match node:
            case ast.If():
                holds = truth(self.frame(scopes).value_if_reached(node.test))
                if holds is not None:
                    return node.body if holds else node.orelse
            case ast.AnnAssign():
                return [node.value] if node.value else []
            case ast.Try() | ast.TryStar() if node.handlers and not all(map(_is_unrelated, node.handlers)):
                return node.finalbody
            case ast.With() if "suppress" in ast.unparse(node.items[0]):
                return []
        return list(ast.iter_child_nodes(node))

    def check(self, node: ast.AST, scopes: list[Namespace]) -> None:
        frame = self.frame(scopes)
        try:
            if isinstance(node, ast.Import | ast.ImportFrom) and _is_standard(node):
                frame.block([node])
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                frame.bind(node.id, UNKNOWN)
            elif isinstance(node, ast.BinOp) or (isinstance(node, ast.expr) and _is_loaded(node)):
                frame.value(node)
        except Raised as raised:
            if raised.failure.feature and raised.failure.module == self.module:
                self.found.setdefault(raised.failure.feature, raised.failure)


def _is_loaded(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Load)


def _is_standard(node: ast.Import | ast.ImportFrom) -> bool:
    return all(stdlib.is_standard(name.partition(".")[0]) for name in imported_names(node).values())


def _is_unrelated(handler: ast.ExceptHandler) -> bool:
    """Whether a clause names only errors other than those that a missing name raises."""
    if not handler.type:
        return False
    return not _MAY_CATCH_ABSENCE.search(ast.unparse(handler.type))
