"""The tree of things to try in one environment: modules, entry points, and suspected absences."""

from collections.abc import Callable, Iterator, Sequence

from wheelproof.artifacts import names
from wheelproof.artifacts.archive import EntryPoint
from wheelproof.artifacts.modules import Modules, is_within, lineage
from wheelproof.trials.sweep import Outcomes, Task


class Plan:
    """`why_skipped` gives the user's reason for leaving a module out. `api` names modules that must import."""

    def __init__(
        self,
        modules: Modules,
        sys_platform: str,
        extra: str,
        api: Sequence[str],
        why_skipped: Callable[[str], str | None],
    ) -> None:
        self.modules, self.extra = modules, extra
        self._sys_platform = sys_platform
        self.tasks: list[Task] = []
        self.imports: dict[str, Task] = {}
        self.entry_points: dict[Task, EntryPoint] = {}
        self.skipped: dict[str, str] = {}
        self._suspects: dict[Task, list[tuple[str, int]]] = {}
        points = [point for point in modules.archive.entry_points if point.module and not why_skipped(point.module)]
        for point in points:
            if lacking := sorted(point.extras - {extra}):
                self.skipped[f"{point.module}:{point.attribute}"] = f"{point} needs the extra {lacking[0]}"
        points = [point for point in points if point.extras <= {extra}]
        scripts = [point.module for point in points if point.is_script]
        self.core = {part for name in (*modules.main, *scripts, *api) for part in lineage(name)}
        demanded = {part for name in api for part in lineage(name)}
        for name in sorted(modules.all.keys() | demanded):
            parent = name.rpartition(".")[0]
            if parent and parent not in self.imports:
                continue
            if reason := why_skipped(name) or (None if name in demanded else modules.why_not_imported(name)):
                self.skipped[name] = reason
            else:
                task = Task("import", name, is_core=name in self.core, opening=modules.opening(name))
                self.imports[name] = self._add(task, parent)
        for point in points:
            task = Task(
                "script" if point.is_script else "plugin", point.module, point.attribute, is_core=point.is_script
            )
            self.entry_points[self._add(task, point.module)] = point
        self._add_suspects()

    def _add(self, task: Task, below: str) -> Task:
        """Under the nearest module that is imported anyway."""
        parent = next((self.imports[name] for name in reversed(lineage(below)) if name in self.imports), None)
        (parent.children if parent else self.tasks).append(task)
        return task

    def _add_suspects(self) -> None:
        """The installed package has the last word, since it may make a module at run time."""
        tasks: dict[tuple[str, str], Task] = {}
        for importer, statement, name in self.modules.absent_imports():
            is_checked = importer.removesuffix(".__main__") in self.imports and not names.VENDOR_FOLDERS.search(
                importer
            )
            if not is_checked or names.is_for_another_system(f"{importer}.{statement.module}", self._sys_platform):
                continue
            if (statement.module, name) not in tasks:
                task = Task("confirm", statement.module, name, before=[importer] if importer in self.imports else [])
                tasks[statement.module, name] = self._add(task, importer.rpartition(".")[0])
            self._suspects.setdefault(tasks[statement.module, name], []).append((importer, statement.line))

    def confirmed_absent(self, outcomes: Outcomes) -> Iterator[tuple[str, int, str]]:
        """Each importer, with the line and the module that is not there."""
        for task, sites in self._suspects.items():
            failure = outcomes.failed.get(task)
            if failure and failure.missing and is_within(task.module, failure.missing):
                yield from ((importer, line, failure.missing) for importer, line in sites)
            elif failure and task.name and failure.message.startswith(f"cannot import name '{task.name}'"):
                yield from ((importer, line, f"{task.module}.{task.name}") for importer, line in sites)
