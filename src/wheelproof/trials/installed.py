"""Which installed project supplies which module, and whether the wheel asked for that project."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules, lineage, module_of
from wheelproof.artifacts.source import Import
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.text import some
from wheelproof.trials.environment import Records

_QUOTED_MODULE = re.compile(r"(?:module|from|named) '([\w.]+)'")


class InstalledPackages:
    """The projects that are installed beside the wheel.

    `declared` has those that the wheel asks for. `parents` has, for each other one, those that brought it.
    `siblings` has the other projects' wheels under test, installed or not.
    """

    def __init__(
        self,
        modules: Modules,
        records: Records,
        versions: Mapping[str, object],
        declared: Collection[str],
        parents: Mapping[str, Collection[str]],
        siblings: Sequence[Modules] = (),
    ) -> None:
        self._modules = modules
        self._versions = versions
        self._parents = parents
        self._siblings = siblings
        self._project_by_file: dict[str, str] = {}
        for project, paths in records.items():
            if project != modules.archive.wheel.name:
                self._project_by_file.update(dict.fromkeys(paths, project))
        self._project_by_module: dict[str, str] = {}
        for path, project in self._project_by_file.items():
            if module := module_of(path):
                self._project_by_module[module] = project
        self._declared = self._with_bundled(declared)

    def _with_bundled(self, declared: Collection[str]) -> set[str]:
        """Add what a declared project brings if it has no modules of its own, since it is there to stand for them."""
        bundles = set(declared) - set(self._project_by_module.values())
        bundled = {project for project, parents in self._parents.items() if bundles.intersection(parents)}
        return bundled.union(declared)

    def of(self, module: str) -> str | None:
        """Name the project that supplies a module, or else the nearest package around it."""
        for name in reversed(lineage(module)):
            if name in self._project_by_module:
                return self._project_by_module[name]
        return None

    def sibling_with(self, module: str) -> str | None:
        """Name the project under test that ships a module, unless several have a share in it."""
        projects = {sibling.archive.wheel.name for sibling in self._siblings if module in sibling.all}
        if len(projects) != 1:
            return None
        return projects.pop()

    def of_file(self, path: str) -> str | None:
        return self._project_by_file.get(path)

    def named_in(self, message: str) -> str | None:
        """Name the project whose module an exception's message quotes."""
        quoted = _QUOTED_MODULE.search(message)
        if not quoted or self._modules.owns(quoted[1]):
            return None
        return self.of(quoted[1])

    def release(self, project: str) -> str:
        """Spell a project with its version, if that is known."""
        version = self._versions.get(project)
        if not version:
            return project
        return f"{project} {version}"

    def borrowed(self, loaded: Collection[str]) -> Iterator[Finding]:
        """Find the imports in the core that work only because a dependency happens to bring the package in."""
        seen = set(self._declared)
        for importer in sorted(self._modules.all.keys() & set(loaded)):
            if names.VENDOR_FOLDERS.search(importer):
                continue
            for statement in self._modules.source(importer).imports:
                if statement.guard_kinds or self._modules.owns(statement.module):
                    continue
                project = self._of_import(statement)
                if project and project not in seen:
                    seen.add(project)
                    yield self._borrowed_finding(importer, statement, project)

    def _of_import(self, statement: Import) -> str | None:
        for member in statement.names:  # in a namespace package, each may come from another project
            if project := self.of(f"{statement.module}.{member}"):
                return project
        return self.of(statement.module)

    def _borrowed_finding(self, importer: str, statement: Import, project: str) -> Finding:
        parents = sorted(self._parents.get(project, ()))
        brought_by = some(parents) or "another dependency"
        path = self._modules.all[importer].path or ""
        return Rule.UNDECLARED_DEPENDENCY.at(
            Place(path, statement.line),
            f"{importer} imports {statement.module}, which is installed only because {brought_by} needs it",
            f"add {project} to dependencies",
            package=project,
            module=importer,
            severity="warning",
        )
