"""Running the probe in an environment, and reading back what happened to each task."""

import ast
import contextlib
import marshal
import os
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wheelproof.system.threads import parallel
from wheelproof.trials.environment import Environment

_PROBE = Path(__file__).parent / "guest" / "probe.py"
_LONGEST_SWEEP = 4 * 3600


@dataclass(eq=False)
class Task:
    """Import `module`, and take `name` from it. `children` run only if this passes, and start from its state."""

    kind: Literal["import", "script", "plugin", "confirm"]
    module: str
    name: str = ""
    before: list[str] = field(default_factory=list)  # imported first, whatever comes of it
    is_core: bool = False
    opening: list[str] = field(default_factory=list)  # what the module imports before it does anything else
    children: list["Task"] = field(default_factory=list)


class Frame(NamedTuple):
    path: str  # relative to site-packages if it is in there, else empty
    line: int
    function: str


@dataclass(frozen=True)
class Failure:
    types: Sequence[str]  # the exception's classes, most specific first; empty for a crash, an exit or a hang
    message: str
    frames: Sequence[Frame]  # outermost first
    missing: str = ""  # the name of a ModuleNotFoundError
    behind: str = ""  # the name of one that led to this exception
    has_parent: bool = False  # the missing module's package is there, and is no namespace


@dataclass
class Outcomes:
    """A task that is in neither `passed` nor `failed` was inside a package that failed."""

    passed: set[Task] = field(default_factory=set)
    failed: dict[Task, Failure] = field(default_factory=dict)
    loaded: set[str] = field(default_factory=set)  # by importing the core
    connections: list[tuple[Task, str, list[Frame]]] = field(default_factory=list)


def flattened(tasks: Iterable[Task]) -> Iterator[Task]:
    for task in tasks:
        yield task
        yield from flattened(task.children)


@dataclass(frozen=True)
class Sweep:
    environment: Environment
    timeout: float
    jobs: int
    fork: bool

    def run(self, tasks: list[Task]) -> Outcomes:
        outcomes = Outcomes()
        if tasks and self.fork and hasattr(os, "fork"):
            self._probe(tasks, outcomes, fork=True)
        # Whatever fork left unsettled, or everything where there is no fork, gets a process of its own.
        while tasks:
            unsettled = [task for task in tasks if task not in outcomes.passed and task not in outcomes.failed]
            parallel(lambda task: self._probe([task], outcomes, fork=False), unsettled, self.jobs)
            tasks = [child for task in tasks if task in outcomes.passed for child in task.children]
        return outcomes

    def _probe(self, tasks: list[Task], outcomes: Outcomes, *, fork: bool) -> None:
        every = list(flattened(tasks)) if fork else tasks
        ids = {task: number for number, task in enumerate(every)}

        def plain(task: Task) -> dict[str, object]:
            children = list(map(plain, task.children)) if fork else []
            return {**vars(task), "id": ids[task], "children": children}

        folder = self.environment.runner.folder("probe")
        results = folder / "results"
        plan = {"tasks": list(map(plain, tasks)), "results": str(results), "timeout": self.timeout, "jobs": self.jobs}
        (folder / "plan").write_bytes(marshal.dumps({**plan, "fork": fork}, 2))
        deadline = min((self.timeout + 10) * len(every), max(_LONGEST_SWEEP, self.timeout + 10))
        finished = self.environment.run([self.environment.python, "-I", _PROBE, folder / "plan"], deadline)
        ends = {} if fork else {0: {"status": finished.status, "is_late": finished.timed_out}}
        for row in _rows(results):
            task = every[row["id"] or 0]
            if "address" in row:
                outcomes.connections.append((task, row["address"], _frames(row["frames"])))
            elif "status" in row:
                ends[row["id"]] = row
            elif row["failure"]:
                message = self._portable(row["failure"]["message"])
                outcomes.failed[task] = Failure(
                    **{**row["failure"], "message": message, "frames": _frames(row["failure"]["frames"])}
                )
            else:
                outcomes.passed.add(task)
                outcomes.loaded.update(row["loaded"])
        for number, end in ends.items():
            if (task := every[number]) not in outcomes.passed and task not in outcomes.failed:
                failure = self._death(end, Path(f"{results}.{number}"))
                # Forking can itself cause a crash, or a deadlock if the package has threads, so those are tried again.
                if not fork or (failure.message.startswith("did not finish") and not end["had_threads"]):
                    outcomes.failed[task] = failure
        if fork:  # an exception may come of a thread that the fork left behind
            for number, end in ends.items():
                failure_now = outcomes.failed.get(every[number])
                if end["had_threads"] and failure_now and not failure_now.missing and not failure_now.behind:
                    del outcomes.failed[every[number]]

    def _death(self, end: dict[str, Any], dump_file: Path) -> Failure:
        dump = dump_file.read_text("ascii", "replace") if dump_file.exists() else ""
        python_stacks = dump.partition("Current thread's C stack trace")[0]  # which Python 3.14 adds
        main_thread = python_stacks.rpartition("(most recent call first):")[2]
        stack = re.findall(r'File "(.*)", line (\d+) in (.*)', main_thread)
        frames = _frames((file, int(line), function) for file, line, function in reversed(stack))
        if end["is_late"] or dump.startswith("Timeout"):
            return Failure((), f"did not finish within {self.timeout:g} s", frames)
        if end["status"] < 0:
            return Failure((), f"crashed the interpreter ({signal.strsignal(-end['status'])})", frames)
        return Failure((), f"ended the process with status {end['status']}", frames)

    def _portable(self, text: str) -> str:
        """Without paths that differ between runs, so that one cause reads the same on every target."""
        text = text.replace(f"{self.environment.site}{os.sep}", "").replace(
            str(self.environment.runner.scratch()), "..."
        )
        return re.sub(r"(cannot import name .*?) \([^()]*\.(py|so|pyd)\)$", r"\1", text)


def _rows(results: Path) -> Iterator[dict[str, Any]]:
    for line in results.read_text("ascii", "replace").splitlines() if results.exists() else ():
        with contextlib.suppress(SyntaxError, ValueError):  # cut short by a kill
            yield ast.literal_eval(line)


def _in_site(file: str) -> str:
    """Compiled modules name their source relative to site-packages already."""
    path = file.replace("\\", "/")
    return path.partition("/site-packages/")[2] if os.path.isabs(file) or file.startswith("<") else path


def _frames(stack: Iterable[tuple[str, int, str]]) -> list[Frame]:
    return [
        Frame(_in_site(file), line or 1, function)
        for file, line, function in stack
        if not file.startswith("<frozen importlib") and file != str(_PROBE)
    ]
