"""What holds for the whole wheel on every target: its text, its patches and its dependencies."""

import ast
import re
import zipfile
from collections.abc import Sequence
from typing import NamedTuple

from wheelproof.artifacts import names
from wheelproof.artifacts.adaptations import ANY_NAME
from wheelproof.artifacts.conditions import StdlibName
from wheelproof.artifacts.grammar import parse, text_of
from wheelproof.artifacts.modules import Modules, lineage
from wheelproof.artifacts.nodes import Statement, parameters, walk_scope
from wheelproof.inspection.reading.bindings import Effects, effects_of, names_bound_by
from wheelproof.inspection.reading.values import Function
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


class Body(NamedTuple):
    node: ast.FunctionDef
    local_names: frozenset[str]


class WheelCode:
    """A wheel's parsed modules, shared by the importers of all targets."""

    def __init__(self, modules: Modules, opened: zipfile.ZipFile) -> None:
        self.modules = modules
        self.sources = {name: modules.source(name) for name in modules.all}
        self._requirements = [parse_requirement(text) for text in modules.archive.wheel.requires]
        self._opened = opened
        self._bodies: dict[Function, Body | None] = {}
        self._suppliers: dict[str, list[Requirement]] = {}
        self._effects: dict[tuple[int, ...], Effects] = {}
        self._lines: dict[str, list[str]] = {}
        self._patches: set[tuple[str, str]] = set()
        self._patched_modules: set[str] = set()
        for source in self.sources.values():
            self._patches |= source.adaptations.patches
            self._patched_modules |= source.adaptations.patched_modules
        if any(source.adaptations.changes_path for source in self.sources.values()):
            self._patched_modules.update(name.rpartition(".")[2] for name in modules.all)

    def path(self, module: str) -> str:
        return self.modules.all[module].path or ""

    def text(self, module: str) -> str:
        member = self.modules.archive.member_at(self.path(module))
        assert member
        return text_of(self._opened.read(member))

    def body(self, function: Function) -> Body | None:
        """Parse a function again. None if calling it does not run it, as for a generator."""
        if function not in self._bodies:
            self._bodies[function] = self._parse_body(function)
        return self._bodies[function]

    def _parse_body(self, function: Function) -> Body | None:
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

    def is_assigned(self, owner: str, name: str) -> bool:
        """Whether any of the wheel's code sets this attribute on a module or class of this name."""
        word = owner.rpartition(".")[2]
        return (word, name) in self._patches or (word, ANY_NAME) in self._patches

    def may_supply(self, subject: StdlibName, target: Target) -> bool:
        """Whether the wheel or a dependency may put in what the target's standard library lacks."""
        if subject.attribute and self.is_assigned(subject.name, subject.attribute):
            return True
        if subject.name and self.is_assigned(subject.module, subject.name):
            return True
        if not subject.name and self.may_register(subject.module):
            return True
        top = subject.module.partition(".")[0]
        is_replaceable = top not in names.STABLE_STDLIB
        return is_replaceable and self.dependency_supplies(top, target)

    def may_register(self, module: str) -> bool:
        """Whether the wheel may make a module importable, through sys.modules or sys.path."""
        return not self._patched_modules.isdisjoint(lineage(module))

    def dependencies(self, target: Target, extra: str = "") -> list[Requirement]:
        return [each for each in self._requirements if target.matches(each.marker, extra)]

    def dependency_supplies(self, module: str, target: Target) -> bool:
        if module not in self._suppliers:
            self._suppliers[module] = [each for each in self._requirements if supplies(each.name, module)]
        return any(target.ever_matches(each.marker) for each in self._suppliers[module])

    def extra_supplies(self, module: str, target: Target) -> bool:
        extras = self.modules.archive.wheel.extras
        return any(supplies(each.name, module) for extra in extras for each in self.dependencies(target, extra))


def supplies(project: str, module: str) -> bool:
    """Whether a project's name suggests that it has this module."""
    top = module.partition(".")[0]
    if re.fullmatch(_SUPPLIES.get(project, ""), top):
        return True
    if project.startswith("backports-"):
        return top == "backports"
    return names.could_supply(project, top) or names.could_supply(project, module)
