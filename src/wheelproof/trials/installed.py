"""Which installed project supplies which module, and whether the wheel asked for that project."""

import re
from collections.abc import Collection, Iterator, Mapping

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules, lineage, module_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.text import some
from wheelproof.trials.environment import Records


class InstalledPackages:
    """`declared` has the projects that the wheel asks for. `parents` has, for each other one, those that brought it."""

    def __init__(
        self,
        modules: Modules,
        records: Records,
        versions: Mapping[str, object],
        declared: Collection[str],
        parents: Mapping[str, Collection[str]],
    ) -> None:
        self._modules, self._versions, self._parents = modules, versions, parents
        others = {project: paths for project, paths in records.items() if project != modules.archive.wheel.name}
        self._files = {path: project for project, paths in others.items() for path in paths}
        self._projects = {name: project for path, project in self._files.items() if (name := module_of(path))}
        # A project with no modules of its own is there to stand for those that it brings.
        bundles = set(declared) - set(self._projects.values())
        self._declared = {*declared, *(name for name, above in parents.items() if bundles.intersection(above))}

    def of(self, module: str) -> str | None:
        return next((self._projects[name] for name in reversed(lineage(module)) if name in self._projects), None)

    def of_file(self, path: str) -> str | None:
        return self._files.get(path)

    def named_in(self, message: str) -> str | None:
        quoted = re.search(r"(?:module|from|named) '([\w.]+)'", message)
        return self.of(quoted[1]) if quoted and not self._modules.owns(quoted[1]) else None

    def release(self, project: str) -> str:
        return f"{project} {self._versions.get(project) or ''}".rstrip()

    def borrowed(self, loaded: Collection[str]) -> Iterator[Finding]:
        """Imports in the core that work only because a dependency happens to bring the package in."""
        seen = set(self._declared)
        for name in sorted(self._modules.all.keys() & set(loaded)):
            for statement in self._modules.source(name).imports if not names.VENDOR_FOLDERS.search(name) else ():
                if statement.guard_kinds or self._modules.owns(statement.module):
                    continue
                inner = (self.of(f"{statement.module}.{member}") for member in statement.names)
                project = next(filter(None, inner), None) or self.of(statement.module)
                if project and project not in seen:
                    seen.add(project)
                    parents = some(sorted(self._parents.get(project, ()))) or "another dependency"
                    yield Rule.UNDECLARED_DEPENDENCY.at(
                        Place(self._modules.all[name].path or "", statement.line),
                        f"{name} imports {statement.module}, which is installed only because {parents} needs it",
                        f"add {project} to dependencies",
                        package=project,
                        module=name,
                        severity="warning",
                    )
