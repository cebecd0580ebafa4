"""The modules of a wheel, which of them are its core, and which import which."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from packaging.utils import canonicalize_name

from wheelproof.artifacts import names
from wheelproof.artifacts.archive import Archive, is_test_path
from wheelproof.artifacts.source import Import, ParsedModule

_MODULE_FILE = re.compile(r"([^.]+)\.(py|pyc|(?:[\w-]+\.)?(?:so|pyd))")


@dataclass(frozen=True)
class Module:
    name: str
    path: str | None  # None for a namespace package
    is_package: bool

    @property
    def is_extension(self) -> bool:
        return bool(self.path and self.path.endswith((".so", ".pyd")))


def lineage(name: str) -> list[str]:
    """a, a.b, a.b.c."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def is_within(name: str, package: str) -> bool:
    return name == package or name.startswith(f"{package}.")


def is_private(name: str) -> bool:
    return any(part.startswith("_") and part != "__main__" for part in name.split("."))


def module_of(path: str) -> str | None:
    """The module that a path in site-packages would be."""
    *folders, file = path.split("/")
    match = _MODULE_FILE.fullmatch(file)
    parts = [*folders, *([match[1]] if match and match[1] != "__init__" else [])]
    is_module = match and parts and all(map(str.isidentifier, parts)) and "__pycache__" not in parts
    return ".".join(parts) if is_module else None


class Modules:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.all: dict[str, Module] = {}
        self.shadowed: list[tuple[str, str]] = []  # a module's name, and the file that can never be imported
        self._only_under: dict[frozenset[str], frozenset[str]] = {}
        # Packages come first, as they do for the importer, and source before compiled, since only source can be read.
        for path in sorted(archive.installed, key=lambda path: ("/__init__." not in path, not path.endswith(".py"))):
            if not (name := module_of(path)):
                continue
            module = Module(name, path, "/__init__." in path)
            if self.all.setdefault(name, module).is_package != module.is_package and not path.endswith(".pyc"):
                self.shadowed.append((name, path))
        for name in sorted(self.all):
            if any(not self.all[parent].is_package for parent in lineage(name)[:-1] if parent in self.all):
                del self.all[name]  # a folder with no __init__.py loses to the module beside it
            else:
                for parent in lineage(name)[:-1]:
                    self.all.setdefault(parent, Module(parent, None, True))

    def source(self, name: str) -> ParsedModule:
        module = self.all.get(name)
        return self.archive.sources.get(module.path or "" if module else "") or ParsedModule()

    def _is_shared(self, name: str) -> bool:
        """A namespace package, in the implicit style or one of the two older ones."""
        return self.all[name].path is None or bool(self.source(name).words & {"extend_path", "declare_namespace"})

    @cached_property
    def roots(self) -> list[str]:
        """The outermost modules that are the wheel's alone."""
        own = {name for name in self.all if not self._is_shared(name) or self._is_namesake(name)}
        return sorted(name for name in own if own.isdisjoint(lineage(name)[:-1]))

    def _is_namesake(self, name: str) -> bool:
        return canonicalize_name(name) == self.archive.wheel.name

    @cached_property
    def main(self) -> list[str]:
        """What a user imports first: the package that is named like the project, or else every public one."""
        wheel = self.archive.wheel.name
        roots = [name for name in self.roots if not self.is_stray(name)]
        alike = [name for name in roots if names.could_supply(wheel, name)]
        public = [name for name in roots if not name.startswith("_")]
        return [name for name in roots if self._is_namesake(name)] or alike or public

    def is_stray(self, top: str) -> bool:
        return top in names.STRAY_FOLDERS | names.STRAY_CODE and not self._is_namesake(top)

    def owns(self, name: str) -> bool:
        """Whether a module of this name could only come from this wheel."""
        return not self._root_set.isdisjoint(lineage(name)) or self._is_namesake(name.lstrip("_"))

    @cached_property
    def _root_set(self) -> frozenset[str]:
        return frozenset(self.roots)

    def why_not_imported(self, name: str) -> str | None:
        module = self.all[name]
        if name.rpartition(".")[2] == "__main__":
            return "it runs a program"
        if self.is_stray(name.partition(".")[0]) or is_test_path(module.path or f"{name.replace('.', '/')}/_"):
            return "tests and examples are not imported"
        if name in self.importers:
            return None
        if self.is_loose(name) and names.DATA_FOLDERS.search(name if module.is_package else name.rpartition(".")[0]):
            return "it is in a data folder, and nothing imports it"
        is_plain_library = module.path and re.search(r"(^|/)\w+\.so$", module.path)
        if is_plain_library and module.path not in self.archive.extensions:
            return "it is a shared library, not a module"
        return None

    def is_loose(self, name: str) -> bool:
        """In a folder with no __init__.py, inside a package that has one."""
        kinds = [self.all[part].path is None for part in lineage(name) if part in self.all]
        return False in kinds and True in kinds[kinds.index(False) :]

    @cached_property
    def importers(self) -> dict[str, list[tuple[str, Import]]]:
        """For each module, the imports of it, or of something inside it, that stand outside it."""
        found: dict[str, list[tuple[str, Import]]] = {}
        for importer in self.all:
            for statement in self.source(importer).imports:
                for name in self.targets(statement) if "typing" not in statement.guards else ():
                    if not is_within(importer, name):
                        found.setdefault(name, []).append((importer, statement))
        return found

    @cached_property
    def only_for_typing(self) -> set[str]:
        statements = (found for name in self.all for found in self.source(name).imports if "typing" in found.guards)
        return {name for statement in statements for name in self.targets(statement)} - self.importers.keys()

    def targets(self, statement: Import) -> list[str]:
        """The wheel's modules that an import statement loads."""
        named = (*lineage(statement.module), *(f"{statement.module}.{name}" for name in statement.names))
        return [name for name in named if name in self.all]

    def opening(self, name: str) -> list[str]:
        """The modules that this one is certain to import, in order, before it does anything else."""
        source, steps = self.source(name), []
        for statement in source.imports[: source.leading]:
            members = (f"{statement.module}.{member}" for member in statement.names)
            steps += [statement.module, *(member for member in members if member in self.all)]
            if statement.names and statement.module not in self.all and statement.module not in names.STABLE_STDLIB:
                break  # the names may be submodules, which would come next
        return list(dict.fromkeys(step for step in steps if not is_within(name, step)))

    def only_under(self, guards: frozenset[str]) -> frozenset[str]:
        """The modules that are imported, and only ever under one of these guards, directly or through each other."""
        if guards not in self._only_under:
            edges = [
                (importer, name, bool(s.guards & guards))
                for name, found in self.importers.items()
                for importer, s in found
            ]
            plain: dict[str, list[str]] = {}
            for importer, name, is_guarded in edges:
                plain.setdefault(importer, []).extend([] if is_guarded else [name])
            # What nothing imports shares the lot of its package.
            for name in self.all.keys() - self.importers.keys():
                plain.setdefault(name.rpartition(".")[0], []).append(name)
            always = {part for name in self.main for part in lineage(name)}
            behind = _reachable({name for _, name, is_guarded in edges if is_guarded} - always, plain) - always
            self._only_under[guards] = frozenset(behind - _reachable(self.all.keys() - behind, plain))
        return self._only_under[guards]

    def absent_imports(self) -> Iterator[tuple[str, Import, str]]:
        """Unguarded imports of the wheel's own absent modules: the importer, the statement, and the name taken."""
        for importer in self.all:
            for statement in self.source(importer).imports:
                if statement.guards - {"function"} or not self.owns(statement.module):
                    continue
                package = self.all.get(statement.module)
                if not package:
                    yield importer, statement, ""
                elif package.is_package and "function" in statement.guards:
                    unbound = (name for name in statement.names if self.would_be_module(package.name, name))
                    yield from ((importer, statement, name) for name in unbound)

    def would_be_module(self, package: str, name: str) -> bool:
        """Whether `from package import name` can only mean a module that is not there."""
        module = self.all.get(package)
        if (
            not module
            or not module.is_package
            or f"{package}.{name}" in self.all
            or not re.fullmatch("_?[a-z][a-z0-9_]*", name)
        ):
            return False
        if module.path and module.path not in self.archive.sources:
            return False
        source = self.source(package)
        is_open = "__getattr__" in source.words or any("*" in statement.names for statement in source.imports)
        is_own_import = any(statement.module == package and name in statement.names for statement in source.imports)
        return is_own_import or not (is_open or name in source.words)


def _reachable(start: set[str], edges: Mapping[str, list[str]]) -> set[str]:
    seen, queue = set(start), list(start)
    while queue:
        fresh = set(edges.get(queue.pop(), ())) - seen
        seen |= fresh
        queue += fresh
    return seen
