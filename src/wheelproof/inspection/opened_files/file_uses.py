"""What a wheel's code does with the paths beside its own files."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.artifacts.grammar import parse
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.nodes import string_literals
from wheelproof.inspection.opened_files.call_sites import CallSite, call_sites
from wheelproof.inspection.opened_files.path_values import Scope, located, rebound_names

_MAY_LOCATE = re.compile(
    rb"__file__(?<!\.__file__)|importlib[._]resources|importlib import[^\n]*resources|get_data\(|resource_str"
)
_OPENERS = ("open", "io.open", "codecs.open", "gzip.open", "bz2.open", "lzma.open", "tarfile.open", "zipfile.ZipFile")
_LISTERS = ("os.listdir", "os.scandir")
_READING_METHODS = ("read_text", "read_bytes", "iterdir")
_RESOURCE_READERS = re.compile(
    r"pkgutil\.get_data|importlib\.resources\.(read|open)_(text|binary)|pkg_resources\.resource_(string|stream)"
)
_READ_MODE = re.compile(r"[rbtU+]+(:\w*)?")


class PathUse(NamedTuple):
    """A call, and a path that it is given."""

    path: str
    site: CallSite


@dataclass
class FileUses:
    openings: list[PathUse] = field(default_factory=list)  # calls that fail unless the path is there
    handled: list[PathUse] = field(default_factory=list)  # given to any other call, which may test or create them
    written_names: set[str] = field(default_factory=set)  # of files that are written to a folder that is not known


class CallIndex:
    """The calls in a wheel's modules, less its tests and examples. A module is parsed only if it is asked for."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.texts = modules.read_product()
        self._exported: dict[str, str] = {}
        self._sites: dict[str, list[CallSite]] = {}

    def sites(self, name: str) -> list[CallSite]:
        if name not in self._sites:
            self._sites[name] = self._parsed_sites(name)
        return self._sites[name]

    def _parsed_sites(self, name: str) -> list[CallSite]:
        tree = parse(self.texts[name], None).tree
        if tree is None:
            return []
        scope = Scope(self.modules, self.modules.all[name], self._exported, rebound_names(self.texts[name]))
        scope.bind(tree)
        for constant in scope.assigned:
            if path := scope.path(ast.Name(constant)):
                self._exported[f"{name}.{constant}"] = path
        return call_sites(tree, scope)

    def calls_of(self, function: str) -> Iterator[CallSite]:
        """Every call of a function or a method of that name."""
        for name, text in self.texts.items():
            if function.encode() in text:
                yield from (site for site in self.sites(name) if site.name == function)

    def uses(self) -> FileUses:
        """Find what is done with each path that can be worked out."""
        sites = {name: self.sites(name) for name, text in self.texts.items() if _MAY_LOCATE.search(text)}
        for name in self._users_of_exports():
            sites[name] = self.sites(name)
        uses = FileUses()
        for found in sites.values():
            for site in found:
                _add_use(uses, site)
        return uses

    def _users_of_exports(self) -> list[str]:
        """The modules that may take a path from another module's constant."""
        users = []
        for dotted in self._exported:
            owner, _, constant = dotted.rpartition(".")
            importers = {importer for importer, _ in self.modules.importers.get(owner, ())}
            inside = {name for name in self.texts if name.startswith(f"{owner}.")}
            for name in sorted((importers | inside) & self.texts.keys()):
                if constant.encode() in self.texts[name]:
                    users.append(name)
        return users


def _add_use(uses: FileUses, site: CallSite) -> None:
    call = site.call
    scope = site.context.scope
    if path := _read_path(site):
        uses.openings.append(PathUse(path, site))
        return
    if scope.path(call):
        return  # it only works out another path
    operands = [*call.args, *(keyword.value for keyword in call.keywords)]
    if isinstance(call.func, ast.Attribute):
        operands.append(call.func.value)
    for path in filter(None, [*map(scope.path, operands), _resource(call, scope)]):
        uses.handled.append(PathUse(path, site))
    if _writes(site):
        uses.written_names.update(map(posixpath.basename, string_literals(call)))


def _read_path(site: CallSite) -> str | None:
    call = site.call
    scope = site.context.scope
    function = scope.dotted(call.func)
    if _RESOURCE_READERS.fullmatch(function):
        return _resource(call, scope)
    if _writes(site):
        return None
    if call.args and function in (*_OPENERS, *_LISTERS):
        return scope.path(call.args[0])
    if isinstance(call.func, ast.Attribute) and site.name in ("open", *_READING_METHODS):
        return scope.path(call.func.value)
    return None


def _resource(call: ast.Call, scope: Scope) -> str | None:
    """The path that a package and a name stand for, as the first two arguments."""
    if len(call.args) < 2:
        return None
    folder = scope.folder_of(call.args[0])
    name = scope.text(call.args[1])
    if not folder or not name:
        return None
    return located(f"{folder}/{name}")


def _writes(site: CallSite) -> bool:
    """Whether the call may create a file. A mode that is not known may."""
    call = site.call
    scope = site.context.scope
    if scope.dotted(call.func) in _OPENERS:
        modes = call.args[1:2]
    elif site.name == "open":
        modes = call.args[:1]
    else:
        return site.name in ("write_text", "write_bytes", "touch")
    modes += [keyword.value for keyword in call.keywords if keyword.arg in ("mode", None)]
    return not all(_READ_MODE.fullmatch(scope.text(mode) or "") for mode in modes)
