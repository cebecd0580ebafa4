"""The tree of things to try in one environment: modules, entry points, and imports that have yet to run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from wheelproof.analysis.guards import SYSTEM_GUARDS, GuardKind, is_main_test
from wheelproof.analysis.import_names import VENDOR_FOLDERS, is_for_another_system
from wheelproof.analysis.module_names import is_within, lineage, parent_of
from wheelproof.analysis.script_imports import ImportSite, script_imports
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.imports.evidence import vendored_package
from wheelproof.dist.entry_points import EntryPoint
from wheelproof.model.findings import Severity
from wheelproof.model.targets import Target
from wheelproof.testenv.failures import Failure
from wheelproof.testenv.tasks import Outcomes, Task, TaskKind


class AbsentImport(NamedTuple):
    site: ImportSite
    missing: str


class ImportTasks:
    """The tasks for one wheel, with at most one of its extras installed.

    `why_skipped` gives the user's reason for leaving a module out. `api` names modules that must import.
    """

    def __init__(
        self,
        wheel: Wheel,
        extra: str,
        api: Sequence[str],
        why_skipped: Callable[[str], str | None],
    ) -> None:
        self.wheel = wheel
        self.extra = extra
        self.tasks: list[Task] = []
        self.imports: dict[str, Task] = {}
        self.entry_points: dict[Task, EntryPoint] = {}
        self.skipped: dict[str, str] = {}
        self.script_imports: dict[Task, ImportSite] = {}
        self._why_skipped = why_skipped
        self._suspects: dict[Task, list[ImportSite]] = {}

        points = self._choose_entry_points()
        scripts = [point.module for point in points if point.is_script]
        self.core = _with_parents([*wheel.main, *scripts, *api])
        self._add_imports(_with_parents(api))
        self._add_entry_points(points)
        self._add_suspects()
        self._add_script_imports(points)

    def confirmed_absent(self, outcomes: Outcomes) -> Iterator[AbsentImport]:
        """Yield the suspected imports whose module the installed package lacks too."""
        for task, sites in self._suspects.items():
            missing = _confirmed_missing(task, outcomes.failed.get(task))
            if not missing:
                continue
            for site in sites:
                yield AbsentImport(site, missing)

    def _choose_entry_points(self) -> list[EntryPoint]:
        """Return the entry points to load, and note as skipped those that need another extra."""
        chosen = []
        for point in self.wheel.archive.entry_points:
            if not point.module or self._why_skipped(point.module):
                continue
            lacking = point.extras - {self.extra}
            if lacking:
                self.skipped[f"{point.module}:{point.attribute}"] = f"{point} needs the extra {min(lacking)}"
            else:
                chosen.append(point)
        return chosen

    def _add_imports(self, api: set[str]) -> None:
        for name in sorted(self.wheel.modules.keys() | api):
            parent = parent_of(name)
            if parent and parent not in self.imports:
                continue
            reason = self._why_skipped(name)
            if not reason and name not in api:
                reason = self.wheel.why_not_imported(name)
            if reason:
                self.skipped[name] = reason
                continue
            task = Task(TaskKind.IMPORT, name, is_core=name in self.core, opening=self.wheel.opening(name))
            while self.wheel.is_empty_submodule(parent):  # so that the modules of such packages can share an opening
                parent = parent_of(parent)
            self._add(task, below=parent)
            self.imports[name] = task
            if self.wheel.source(name).has_lazy_exports:
                task.children.append(Task(TaskKind.EXPORTS, name))

    def _add_entry_points(self, points: list[EntryPoint]) -> None:
        for point in points:
            kind = TaskKind.PLUGIN
            if point.is_script:
                kind = TaskKind.SCRIPT
            task = Task(kind, point.module, point.attribute, is_core=point.is_script)
            self._add(task, below=point.module)
            self.entry_points[task] = point

    def _add_suspects(self) -> None:
        """Try each import that looks absent. The installed package may make the module at run time."""
        tasks: dict[tuple[str, str], Task] = {}
        for importer, statement, name in self.wheel.absent_imports():
            if importer.removesuffix(".__main__") not in self.imports:
                continue
            key = (statement.module, name)
            if key not in tasks:
                tasks[key] = self._add_confirmation(importer, statement.module, name)
            sites = self._suspects.setdefault(tasks[key], [])
            sites.append(ImportSite(importer, statement))

    def _add_script_imports(self, points: list[EntryPoint]) -> None:
        """Try what each script imports once it is called, since loading the script does not."""
        for point in points:
            if point.is_script:
                for site in script_imports(self.wheel, point.module, point.attribute):
                    self._add_script_import(site)

    def _add_script_import(self, site: ImportSite) -> None:
        statement = site.statement
        if GuardKind.TRY in statement.guard_kinds or site in self.script_imports.values():
            return
        if any(map(self._why_skipped, [site.importer, *self.wheel.targets(statement)])):
            return
        for name in statement.names or [""]:
            task = self._add_confirmation(site.importer, statement.module, name)
            self.script_imports[task] = site

    def _add_confirmation(self, importer: str, module: str, name: str) -> Task:
        task = Task(TaskKind.STATEMENT, module, name)
        if importer in self.imports:
            task.before.append(importer)
        self._add(task, below=parent_of(importer))
        return task

    def _add(self, task: Task, *, below: str) -> None:
        """Put a task under the nearest module that is imported anyway."""
        for name in reversed(lineage(below)):
            if name in self.imports:
                self.imports[name].children.append(task)
                return
        self.tasks.append(task)


def _with_parents(modules: Iterable[str]) -> set[str]:
    return {part for name in modules for part in lineage(name)}


def _confirmed_missing(task: Task, failure: Failure | None) -> str | None:
    """Name the module that a confirmation did not find, if that is why it failed."""
    if failure is None:
        return None
    if failure.missing and is_within(task.module, failure.missing):
        return failure.missing
    if task.name and failure.message.startswith(f"cannot import name '{task.name}'"):
        return f"{task.module}.{task.name}"
    return None


def weigh_absence(wheel: Wheel, site: ImportSite, target: Target) -> Severity | None:
    """Say how much it matters that an import names a module which the wheel lacks. None if it does not run here."""
    kinds = _undecided_kinds(site, target)
    if kinds is None or kinds & {GuardKind.TYPING, *SYSTEM_GUARDS}:
        return None
    imported = site.statement.module
    vendored = vendored_package(wheel, site.importer)
    if vendored and is_within(imported, vendored):
        return None
    if VENDOR_FOLDERS.search(site.importer) and VENDOR_FOLDERS.search(f"{imported}."):
        return "warning"
    is_foreign = is_for_another_system(f"{site.importer}.{imported}", target.platform.sys_platform)
    if GuardKind.OTHER in kinds or (is_foreign and not wheel.is_pure):
        return "warning"
    return "error"


def _undecided_kinds(site: ImportSite, target: Target) -> set[GuardKind] | None:
    """Return the kinds of the guards that the target does not decide. None if one of them is false."""
    kinds: set[GuardKind] = set()
    is_program = site.importer.endswith(".__main__")
    for guard in site.statement.guards:
        holds = guard.holds(target)
        if holds is False:
            return None
        if holds is None and not (is_program and is_main_test(guard)):
            kinds |= guard.kinds
    return kinds
