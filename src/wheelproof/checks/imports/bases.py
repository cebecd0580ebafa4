"""Starting each module's process from a large import that it makes anyway, so that this is not made a hundred times.

That import is the module's base. It overtakes those that the module lists before it, so each of those is also tried
on its own. Wherever the order could have mattered, the module is imported again, straight after its package.
"""

import functools
import itertools
import operator
from collections.abc import Collection, Hashable, Iterator, Mapping

from wheelproof.analysis.import_names import STABLE_STDLIB
from wheelproof.analysis.module_names import lineage, parent_of
from wheelproof.analysis.wheel import Wheel
from wheelproof.testenv.failures import Failure
from wheelproof.testenv.tasks import Guest, Outcomes, Task, TaskKind, Tree, flattened

_DEEPEST = 20  # bases on top of each other, each of which takes a process and some of the recursion limit
_PROJECT_SIZE = 20  # what another project's module is taken to weigh, in modules


def run_on_bases(guest: Guest, wheel: Wheel, tasks: list[Task]) -> Outcomes:
    """Run a tree of tasks in which each module is under its package."""
    imports = {task.module: task for task in flattened(tasks) if task.kind is TaskKind.IMPORT}
    sharing = _SharingTree(tasks, imports, wheel.once((Bases, *imports), lambda: Bases(wheel, imports)))
    outcomes = Outcomes()
    guest.run_forking(sharing.tree, outcomes)
    moved = sharing.witnesses
    while True:
        outcomes.forget(list(_doubtful(moved, outcomes)))
        moved = {task: moved[task] for task in moved if outcomes.is_settled(task)}
        guest.run(tasks, outcomes)
        if not any(_doubtful(moved, outcomes)):
            outcomes.forget(sharing.foreign.values())
            return outcomes


def _doubtful(moved: Mapping[Task, list[Task | None]], outcomes: Outcomes) -> Iterator[Task]:
    """Each pass whose witnesses did not all pass, and one failure of each cause that was seen only out of order."""
    seen = {_cause(failure) for task, failure in outcomes.failed.items() if task not in moved}
    for task, witnesses in moved.items():
        if task in outcomes.passed and not all(each in outcomes.passed for each in witnesses):
            yield task
        elif (failure := outcomes.failed.get(task)) and not failure.absent_module and _cause(failure) not in seen:
            seen.add(_cause(failure))
            yield task


def _cause(failure: Failure) -> Hashable:
    return *failure.frames[-1:], failure.message


class _SharingTree:
    """The same tasks, with each module under its base."""

    def __init__(self, tasks: list[Task], imports: Mapping[str, Task], bases: "Bases") -> None:
        self._imports = imports
        self._bases = bases
        children = {None: tasks} | {task: task.children for task in flattened(tasks)}
        self.tree: Tree = {
            parent: [task for task in below if task.kind is not TaskKind.IMPORT] for parent, below in children.items()
        }
        self.foreign: dict[tuple[str, str], Task] = {}  # by the package that it follows, and its module
        self.witnesses: dict[Task, list[Task | None]] = {}  # what must pass for a moved module's pass to count
        for name, task in imports.items():
            base = self._task(bases.of[name], after=bases.package_of(name))
            self.tree[base].append(task)
            if bases.of[name] != parent_of(name):
                overtaken = (self._task(each, after=lineage(name)[0]) for each in bases.overtaken(name))
                self.witnesses[task] = [base, *overtaken]

    def _task(self, module: str, after: str) -> Task | None:
        """The task that imports a module. If that is another project's, it does so after one of the wheel's."""
        if not module or not self._bases.is_foreign(module):
            return self._imports.get(module)
        if (after, module) not in self.foreign:
            task = self.foreign[after, module] = Task(TaskKind.BASE, module)
            self.tree[task] = []
            self.tree[self._task(parent_of(module) or after, after)].append(task)
        return self.foreign[after, module]


class Bases:
    """The base of each of the modules, which is its package where there is nothing better."""

    def __init__(self, wheel: Wheel, modules: Collection[str]) -> None:
        self._wheel = wheel
        self._openings = {
            name: [step for step in wheel.opening(name) if self._is_worth_following(step)] for name in modules
        }
        names = dict.fromkeys([*modules, *itertools.chain(*self._openings.values())])
        self._bits = {name: 1 << position for position, name in enumerate(names)}
        self._foreign = sum(self._bits[name] for name in names if self.is_foreign(name))
        self._reached = dict(self._bits)  # each module with all that it is certain to import, as a set of bits
        while self._spread():
            pass
        self.of: dict[str, str] = {}
        depths: dict[str, int] = {}
        for name in sorted(modules, key=self._size):
            fitting = [each for each in self._openings[name] if self._may_start(each, name)]
            usable = [each for each in fitting if depths.get(each, 0) < _DEEPEST]
            self.of[name] = max(usable, key=lambda each: self._gain(each, name), default=parent_of(name))
            depths[name] = depths.get(self.of[name], 0) + 1

    def is_foreign(self, name: str) -> bool:
        return name.partition(".")[0] not in self._wheel.modules

    def package_of(self, name: str) -> str:
        """The nearest package around a module that does anything, or else the outermost."""
        return next(reversed(self._active_packages(name)), "")

    def overtaken(self, name: str) -> list[str]:
        """What the module would have imported before its base, other than through its package."""
        opening = self._openings[name]
        return [step for step in opening[: opening.index(self.of[name])] if not self._reaches(parent_of(name), step)]

    def _is_worth_following(self, name: str) -> bool:
        return name.partition(".")[0] not in STABLE_STDLIB or not self.is_foreign(name)

    def _active_packages(self, name: str) -> list[str]:
        return [each for each in lineage(name)[:-1] if "." not in each or not self._wheel.is_empty(each)]

    def _reaches(self, name: str, other: str) -> bool:
        return bool(self._reached[name] & self._bits[other])

    def _spread(self) -> bool:
        before = dict(self._reached)
        for name, opening in self._openings.items():
            self._reached[name] = functools.reduce(operator.or_, map(self._reached.__getitem__, opening), before[name])
        return self._reached != before

    def _size(self, name: str) -> int:
        return self._reached[name].bit_count() + _PROJECT_SIZE * (self._reached[name] & self._foreign).bit_count()

    def _gain(self, base: str, name: str) -> int:
        """Another project's module is imported on top of the package."""
        return self._size(base) + (self._size(parent_of(name)) if self.is_foreign(base) else 0)

    def _may_start(self, base: str, name: str) -> bool:
        """A base does not import the module, and comes after each package around it that does anything."""
        package = parent_of(name)
        if not package or base == package:
            return bool(package)
        if self._reaches(package, name) or self._reaches(base, name):
            return False
        return self.is_foreign(base) or (
            base in self._openings and all(self._reaches(base, each) for each in self._active_packages(name))
        )
