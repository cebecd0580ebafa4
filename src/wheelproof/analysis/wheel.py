"""The modules of a wheel: which there are, which a user imports first, and which import which."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from packaging.utils import canonicalize_name

from wheelproof.analysis.guards import CHOOSING_GUARDS, GuardKind
from wheelproof.analysis.import_names import (
    DATA_FOLDERS,
    STRAY_CODE,
    STRAY_FOLDERS,
    could_provide,
    is_for_another_system,
)
from wheelproof.analysis.module_names import is_within, lineage, module_of, parent_of
from wheelproof.analysis.parsing import parse_module
from wheelproof.analysis.source import ANY_NAME, Import, Source
from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import PLAIN_LIBRARY, find_suites, with_folders
from wheelproof.dist.startup import MAX_SOURCE_BYTES
from wheelproof.model.findings import Absence
from wheelproof.system.threads import Once

_MODULE_LIKE_NAME = re.compile(r"_?[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class Module:
    name: str
    path: str | None  # None for a namespace package
    is_package: bool

    @property
    def is_extension(self) -> bool:
        return bool(self.path and self.path.endswith((".so", ".pyd")))

    @property
    def package(self) -> str:
        """Where its relative imports start from."""
        if self.is_package:
            return self.name
        return parent_of(self.name)


def _precedence(path: str) -> tuple[bool, bool]:
    """Packages come first, as they do for the importer, and source before compiled, since only source can be read."""
    return "/__init__." not in path, not path.endswith(".py")


class Wheel:
    """A wheel's modules by name, with their source and the graph of their imports."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.package = archive.package
        self.name = archive.package.name
        self.filename = archive.path.name
        self.once = Once()
        self.modules: dict[str, Module] = {}
        self.shadowed: list[tuple[str, str]] = []  # a module's name, and the file that can never be imported
        self._only_under: dict[frozenset[str], frozenset[str]] = {}
        for path in sorted(archive.installed, key=_precedence):
            self._add_file(path)
        self._add_namespaces()

    def _add_file(self, path: str) -> None:
        name = module_of(path)
        if not name:
            return
        module = Module(name, path, is_package="/__init__." in path)
        winner = self.modules.setdefault(name, module)
        if winner.is_package != module.is_package and not path.endswith(".pyc"):
            self.shadowed.append((name, path))

    def _add_namespaces(self) -> None:
        for name in sorted(self.modules):
            parents = lineage(name)[:-1]
            if any(not self.modules[parent].is_package for parent in parents if parent in self.modules):
                del self.modules[name]  # a folder with no __init__.py loses to the module beside it
                continue
            for parent in parents:
                self.modules.setdefault(parent, Module(parent, path=None, is_package=True))

    @property
    def sources(self) -> dict[str, Source]:
        """Each Python file outside the test suites, by its path in site-packages. They are parsed on first use."""
        return self.once("sources", lambda: self._parse(self._python_files))

    def source_at(self, path: str) -> Source:
        """One file's source, for a caller that may need no other. It is empty if `sources` would not have it."""
        return self.once(
            ("source", path), lambda: self._parse({path}.intersection(self._python_files)).get(path, Source())
        )

    def _parse(self, paths: Iterable[str]) -> dict[str, Source]:
        chosen = [path for path in paths if path not in self.too_large]
        contents = zip(chosen, self.archive.read_each(chosen), strict=True)
        return {path: parse_module(data, path, self.archive.oldest_minor) for path, data in contents}

    @cached_property
    def _python_files(self) -> list[str]:
        suites = find_suites(self.archive.installed)
        return [path for path in self.archive.installed if path.endswith(".py") and not path.startswith(suites)]

    @cached_property
    def too_large(self) -> list[str]:
        """The Python files that are imported, but not parsed."""
        sizes = self.archive.members
        return [path for path in self._python_files if sizes[self.archive.member_at(path) or path] > MAX_SOURCE_BYTES]

    def absence(self, path: str) -> Absence:
        """The cause of whatever goes wrong for lack of a path in site-packages: its outermost part that is absent."""
        parts = path.removesuffix("/").removesuffix(".py").split("/")
        steps = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]
        return Absence(self.name, next((step for step in steps if step not in self._paths), steps[-1]))

    @cached_property
    def _paths(self) -> set[str]:
        return with_folders(self.archive.installed)

    def source(self, name: str) -> Source:
        """A module's parsed source, which is empty if it has none."""
        module = self.modules.get(name)
        if module and module.path in self.sources:
            return self.sources[module.path]
        return Source()

    def path_of(self, module: str) -> str:
        return self.modules[module].path or ""

    def is_empty_submodule(self, name: str) -> bool:
        """Whether it is a module inside one of the wheel's packages, and importing it surely runs nothing."""
        if "." not in name or name not in self.modules:
            return False
        path = self.path_of(name)
        return not path or (path in self.sources and self.sources[path].is_read and not self.sources[path].code)

    @cached_property
    def patches(self) -> set[tuple[str, str]]:
        return {patch for source in self.sources.values() for patch in source.patches}

    def is_patched(self, owner: str, name: str) -> bool:
        """Whether any of the wheel's code sets this attribute on a module or class of this name."""
        word = owner.rpartition(".")[2]
        return (word, name) in self.patches or (word, ANY_NAME) in self.patches

    def _imports(self) -> Iterator[tuple[str, Import]]:
        """Every import statement, with the module that it stands in."""
        for importer in self.modules:
            for statement in self.source(importer).imports:
                yield importer, statement

    def _is_shared(self, name: str) -> bool:
        """A namespace package, in the implicit style or one of the two older ones."""
        return self.modules[name].path is None or bool(self.source(name).words & {"extend_path", "declare_namespace"})

    @cached_property
    def roots(self) -> list[str]:
        """The outermost modules that are the wheel's alone."""
        own = {name for name in self.modules if not self._is_shared(name) or self._is_namesake(name)}
        return sorted(name for name in own if own.isdisjoint(lineage(name)[:-1]))

    def _is_namesake(self, name: str) -> bool:
        return canonicalize_name(name) == self.name

    @cached_property
    def main(self) -> list[str]:
        """What a user imports first: the package that is named like the project, or else every public one."""
        package = self.name
        roots = [name for name in self.roots if not self.is_stray(name)]
        namesakes = [name for name in roots if self._is_namesake(name)]
        alike = [name for name in roots if could_provide(package, name)]
        public = [name for name in roots if not name.startswith("_")]
        return namesakes or alike or public or roots

    def is_stray(self, top: str) -> bool:
        return top in STRAY_FOLDERS | STRAY_CODE and not self._is_namesake(top)

    def owns(self, name: str) -> bool:
        """Whether a module of this name could only come from this wheel."""
        return not self._root_set.isdisjoint(lineage(name)) or self._is_namesake(name.lstrip("_"))

    @cached_property
    def _root_set(self) -> frozenset[str]:
        return frozenset(self.roots)

    @cached_property
    def _suites(self) -> tuple[str, ...]:
        """The test suites inside the wheel's packages. A folder that holds a whole package is the product."""
        roots = [f"{root.replace('.', '/')}/" for root in self.main]
        suites = find_suites(self.archive.installed)
        return tuple(suite for suite in suites if not any(root.startswith(suite) for root in roots))

    @cached_property
    def is_pure(self) -> bool:
        """Whether every platform gets this same wheel, so that a module that it lacks is lacking everywhere."""
        return self.archive.path.stem.endswith("-any")

    def why_not_imported(self, name: str) -> str | None:
        """Why a module is left out when the others are imported. None if it is not."""
        module = self.modules[name]
        if name.rpartition(".")[2] == "__main__":
            return "it runs a program"
        path = module.path or f"{name.replace('.', '/')}/"
        if self.is_stray(name.partition(".")[0]) or path.startswith(self._suites):
            return "tests and examples are not imported"
        if name in self.importers:
            return None
        folder = name if module.is_package else parent_of(name)
        if self.is_loose(name) and DATA_FOLDERS.search(folder):
            return "it is in a data folder, and nothing imports it"
        is_plain_library = module.path and PLAIN_LIBRARY.search(module.path)
        if is_plain_library and module.path not in self.archive.extensions:
            return "it is a shared library, not a module"
        return None

    def is_product(self, name: str) -> bool:
        """Whether users run or import a module: neither it nor a package above it is tests, examples or data."""
        return not any(map(self.why_not_imported, lineage(name.removesuffix(".__main__"))))

    @cached_property
    def product(self) -> dict[str, Source]:
        """The source of each module that users run or import."""
        return {
            name: self.source(name) for name, module in self.modules.items() if module.path and self.is_product(name)
        }

    @cached_property
    def unread(self) -> dict[str, str]:
        """The files of the product that could not be analysed, each with the reason."""
        paths = [
            self.path_of(name)
            for name, source in self.product.items()
            if not source.is_read and not source.syntax_error
        ]
        unread = dict.fromkeys(paths, "it is too new or too deeply nested to be analysed")
        return unread | dict.fromkeys(self.too_large, "it is over 1 MB, so it was not analysed")

    def is_loose(self, name: str) -> bool:
        """In a folder with no __init__.py, inside a package that has one."""
        is_inside_package = False
        for part in lineage(name):
            if part not in self.modules:
                continue
            if self.modules[part].path is not None:
                is_inside_package = True
            elif is_inside_package:
                return True
        return False

    @cached_property
    def importers(self) -> dict[str, list[tuple[str, Import]]]:
        """For each module, the imports of it, or of something inside it, that stand outside it."""
        found: dict[str, list[tuple[str, Import]]] = {}
        for importer, statement in self._imports():
            if GuardKind.TYPING in statement.guard_kinds:
                continue
            for name in self.targets(statement):
                if not is_within(importer, name):
                    found.setdefault(name, []).append((importer, statement))
        return found

    @cached_property
    def only_for_typing(self) -> set[str]:
        """The modules that only a type checker sees imported."""
        found: set[str] = set()
        for _, statement in self._imports():
            if GuardKind.TYPING in statement.guard_kinds:
                found.update(self.targets(statement))
        return found - self.importers.keys()

    def imports_anywhere(self, top: str, likely_path: str) -> bool:
        """Whether any line imports from a top-level module. One in the likely file spares parsing the rest."""

        def has_line(source: Source) -> bool:
            return any(is_within(each.module, top) for each in source.imports)

        return has_line(self.source_at(likely_path)) or any(map(has_line, self.sources.values()))

    @property
    def own_imports(self) -> list[Import]:
        return [statement for _, statement in self._imports() if self.owns(statement.module)]

    def targets(self, statement: Import) -> list[str]:
        """The wheel's modules that an import statement loads."""
        named = (*lineage(statement.module), *(f"{statement.module}.{name}" for name in statement.names))
        return [name for name in named if name in self.modules]

    def opening(self, name: str) -> list[tuple[str, str]]:
        """What a module imports before it does anything else, in order. A step is a module, and any name taken from it.

        It ends where a package turns to its own modules, which cannot come before it.
        """
        return self.once(("opening", name), lambda: list(self._opening_steps(name)))

    def _opening_steps(self, name: str) -> Iterator[tuple[str, str]]:
        source = self.source(name)
        for statement in source.imports[: source.leading]:
            if is_within(statement.module, name):
                break
            yield from ((part, "") for part in lineage(statement.module) if not self.is_empty_submodule(part))
            yield from ((statement.module, each) for each in statement.names)

    def only_under(self, kinds: frozenset[str]) -> frozenset[str]:
        """The modules that are imported, and only ever under these kinds of guard, directly or through each other."""
        if kinds not in self._only_under:
            self._only_under[kinds] = self.only_through(lambda _, statement: bool(statement.guard_kinds & kinds))
        return self._only_under[kinds]

    def is_alias_of_back_end(self, name: str, sys_platform: str) -> bool:
        """Whether a module only re-exports one that is for another system, or that the wheel guards elsewhere."""
        source = self.source(name)
        origins = {each.module for each in source.imports if each.names}
        if source.leading != len(source.code) or len(origins) != 1 or not all(each.names for each in source.imports):
            return False
        [origin] = origins
        others = [each for importer, each in self.importers.get(origin, ()) if importer != name]
        is_guarded = bool(others) and all(each.guard_kinds & CHOOSING_GUARDS for each in others)
        return is_guarded or (origin in self.modules and is_for_another_system(origin, sys_platform))

    def only_through(self, is_guarded: Callable[[str, Import], bool]) -> frozenset[str]:
        """The modules that only guarded imports lead to. `is_guarded` is given the importer and the statement."""
        guarded = set()
        unguarded: defaultdict[str, list[str]] = defaultdict(list)
        for name, imports in self.importers.items():
            for importer, statement in imports:
                if is_guarded(importer, statement):
                    guarded.add(name)
                else:
                    unguarded[importer].append(name)
        # A module that nothing imports is guarded if its package is.
        for name in self.modules.keys() - self.importers.keys():
            unguarded[parent_of(name)].append(name)
        always = {part for name in self.main for part in lineage(name)}
        behind = reachable(guarded - always, unguarded.__getitem__) - always
        return frozenset(behind - reachable(self.modules.keys() - behind, unguarded.__getitem__))

    def absent_imports(self) -> Iterator[tuple[str, Import, str]]:
        """Imports of the wheel's own absent modules, outside any try: the importer, the statement, the name taken."""
        for importer, statement in self._imports():
            kinds = statement.guard_kinds
            if GuardKind.TRY in kinds or not self.owns(statement.module):
                continue
            if statement.module not in self.modules:
                yield importer, statement, ""
            elif kinds or importer.endswith(".__main__"):
                for name in statement.names:
                    if self.would_be_module(statement.module, name):
                        yield importer, statement, name

    def would_be_module(self, package: str, name: str) -> bool:
        """Whether `from package import name` can only mean a module that is not there."""
        module = self.modules.get(package)
        if not module or not module.is_package:
            return False
        if f"{package}.{name}" in self.modules or not _MODULE_LIKE_NAME.fullmatch(name):
            return False
        if module.path and module.path not in self.sources:
            return False
        source = self.source(package)
        if any(statement.module == package and name in statement.names for statement in source.imports):
            return True
        is_open = "__getattr__" in source.words or any("*" in statement.names for statement in source.imports)
        return not is_open and name not in source.words


def reachable(start: Iterable[str], imported_by: Callable[[str], Iterable[str]]) -> set[str]:
    """Some modules, and all that they import, directly or through each other."""
    seen = set(start)
    queue = list(seen)
    while queue:
        fresh = set(imported_by(queue.pop())) - seen
        seen |= fresh
        queue += fresh
    return seen
