"""Running the probe in an environment, until every task that can be reached is settled."""

import marshal
import os
from dataclasses import dataclass
from pathlib import Path

from wheelproof.system.process import Finished
from wheelproof.system.threads import parallel
from wheelproof.trials.environment import Environment
from wheelproof.trials.failures import Failure, FailureKind
from wheelproof.trials.probe_script import probe_script
from wheelproof.trials.results import (
    ProcessEnd,
    exception_failure,
    parse_frames,
    parse_rows,
    process_failure,
    read_text,
)
from wheelproof.trials.tasks import Connection, Outcomes, Task, TaskKind, flattened

_LONGEST_SWEEP = 4 * 3600
_GRACE = 10  # seconds beyond the timeout, for each task
_MARSHAL_VERSION = 2  # which every Python can read


@dataclass(frozen=True)
class Sweep:
    environment: Environment
    timeout: float
    jobs: int
    fork: bool
    # With this, a module passes if it imports after the others, which is quicker but misses faults of order.
    together: bool = False

    def run(self, tasks: list[Task]) -> Outcomes:
        outcomes = Outcomes()
        if self.together:
            outcomes.passed = self._passed_together(tasks)
        if tasks and self.fork and hasattr(os, "fork"):
            self._run_forking(tasks, outcomes)
        # Whatever fork left unsettled, or everything where there is no fork, gets a process of its own.
        while tasks:
            unsettled = [task for task in tasks if not outcomes.is_settled(task)]
            parallel(lambda task: self._run_alone(task, outcomes), unsettled, self.jobs)
            passed = [task for task in tasks if task in outcomes.passed]
            tasks = [child for task in passed for child in task.children]
        return outcomes

    def _passed_together(self, roots: list[Task]) -> set[Task]:
        """Import every module in one process, and return the tasks that need no process of their own after that."""
        imports = [task for task in flattened(roots) if task.kind is TaskKind.IMPORT]
        everything = Task(TaskKind.IMPORT, "sys", before=[task.module for task in imports], is_core=True)
        outcomes = Outcomes()
        self._run_alone(everything, outcomes)
        loaded = {task for task in imports if task.module in outcomes.loaded and not task.is_core}
        return {task for task in loaded if loaded.issuperset(flattened(task.children))}

    def _run_forking(self, roots: list[Task], outcomes: Outcomes) -> None:
        """Run a whole tree in one probe. A failure that forking may have caused is left unsettled."""
        roots = [task for task in roots if not outcomes.is_settled(task)]
        tasks = [task for task in flattened(roots) if not outcomes.is_settled(task)]
        results, _ = self._run_probe(roots, tasks, fork=True)
        for number, end in self._record(results, tasks, outcomes).items():
            task = tasks[number]
            if not outcomes.is_settled(task):
                outcomes.failed[task] = self._process_failure(end, results, number)
            failure = outcomes.failed.get(task)
            if failure and may_come_of_forking(failure, end):
                del outcomes.failed[task]

    def _run_alone(self, task: Task, outcomes: Outcomes) -> None:
        results, finished = self._run_probe([task], [task], fork=False)
        self._record(results, [task], outcomes)
        if not outcomes.is_settled(task):
            end = ProcessEnd(finished.status, is_late=finished.timed_out)
            outcomes.failed[task] = self._process_failure(end, results, 0)

    def _run_probe(self, roots: list[Task], tasks: list[Task], *, fork: bool) -> tuple[Path, Finished]:
        """Run the probe once, and return its file of results. A task's id is its position in `tasks`."""
        ids = {task: number for number, task in enumerate(tasks)}
        folder = self.environment.runner.folder("probe")
        results = folder / "results"
        plan = {
            "tasks": [_for_probe(task, ids) for task in roots],
            "results": str(results),
            "timeout": self.timeout,
            "jobs": self.jobs,
            "fork": fork,
        }
        plan_file = folder / "plan"
        plan_file.write_bytes(marshal.dumps(plan, _MARSHAL_VERSION))
        for_each_task = self.timeout + _GRACE
        longest = max(_LONGEST_SWEEP, for_each_task)
        deadline = min(for_each_task * len(tasks), longest)
        script = probe_script(self.environment.runner.scratch())
        finished = self.environment.run_confined([self.environment.python, "-I", script, plan_file], deadline)
        return results, finished

    def _record(self, results: Path, tasks: list[Task], outcomes: Outcomes) -> dict[int, ProcessEnd]:
        """Add the probe's results to `outcomes`, and return how each forked process ended, by its task's id."""
        environment = self.environment
        ends = {}
        for row in parse_rows(read_text(results)):
            task = tasks[row["id"] or 0]  # a thread may connect while no task is running
            if "address" in row:
                frames = parse_frames(row["frames"])
                outcomes.connections.append(Connection(task, row["address"], frames))
            elif "status" in row:
                ends[row["id"]] = ProcessEnd(row["status"], row["is_late"], row["had_threads"])
            elif row["failure"]:
                scratch = environment.runner.scratch()
                outcomes.failed[task] = exception_failure(row["failure"], environment.site, scratch)
            else:
                outcomes.passed.add(task)
                outcomes.loaded.update(row["loaded"])
        return ends

    def _process_failure(self, end: ProcessEnd, results: Path, task_id: int) -> Failure:
        dump = read_text(Path(f"{results}.{task_id}"))
        return process_failure(end, dump, self.timeout)


def may_come_of_forking(failure: Failure, end: ProcessEnd) -> bool:
    """Whether a failure must be tried again in a fresh process before it is believed."""
    if failure.kind in (FailureKind.CRASHED, FailureKind.EXITED):
        return True
    # A fork leaves the package's threads behind, which can cause a deadlock or an exception.
    return end.had_threads and not failure.absent_module


def _for_probe(task: Task, ids: dict[Task, int]) -> dict[str, object]:
    """Spell a task in built-in types, with those of its children that are in this run."""
    return {
        "id": ids[task],
        "kind": task.kind.value,
        "module": task.module,
        "name": task.name,
        "before": task.before,
        "is_core": task.is_core,
        "opening": task.opening,
        "children": [_for_probe(child, ids) for child in task.children if child in ids],
    }
