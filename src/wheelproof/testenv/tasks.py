"""Asking the guest to do things in an environment, confined, until every task that can be reached is settled."""

import ast
import contextlib
import marshal
import os
import re
import signal
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from wheelproof.analysis.module_names import is_within
from wheelproof.dist.startup import python_scripts
from wheelproof.project.context import Context, shared
from wheelproof.system.process import Finished, remove_tree
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import Environment, environment_for
from wheelproof.testenv.failures import Failure, FailureKind, Frame
from wheelproof.testenv.guest import probe
from wheelproof.testenv.providers import installed_in
from wheelproof.testenv.spec import EnvSpec

_LONGEST_RUN = 4 * 3600
_GRACE = 10  # seconds beyond the timeout, for each task
_MARSHAL_VERSION = 2  # which every Python can read
_HOMES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
_XDG_HOMES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
_NO_ATTRIBUTE = re.compile(r"\bmodule '([\w.]+)' has no attribute '(\w+)'")
_IMPORT_ERROR_WITH_FILE = re.compile(r"(cannot import name .*?) \([^()]*\.(py|so|pyd)\)$")
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_WINDOWS_FAULTS = range(0xC0000000, 0xD0000000)  # the statuses of a process that Windows ends for a fault


class TaskKind(Enum):
    """The values are the guest's words for them."""

    IMPORT = "import"
    SCRIPT = "script"  # load an entry point as a launcher does
    PLUGIN = "plugin"  # load one as importlib.metadata does
    STATEMENT = "statement"  # make an import that the source has
    EXPORTS = "exports"  # take each name in __all__ that the module makes on demand
    VERSION = "version"
    START = "start"  # run the .pth files
    COMPILE = "compile"  # the file that `name` gives
    LOOK_UP = "look up"  # the names that `name` lists
    CALL = "call"  # an entry point, with --help
    RUN_FILE = "run file"
    RUN_MODULE = "run module"


@dataclass(eq=False)
class Task:
    """Import `module`, and take `name` from it. `children` run only if this passes, and start from its state."""

    kind: TaskKind
    module: str = ""
    name: str = ""
    before: list[str] = field(default_factory=list)  # imported first, whatever comes of it
    is_core: bool = False
    opening: list[tuple[str, str]] = field(default_factory=list)  # as `Wheel.opening` gives it
    children: list["Task"] = field(default_factory=list)


def flattened(tasks: Iterable[Task]) -> Iterator[Task]:
    for task in tasks:
        yield task
        yield from flattened(task.children)


class Refused(NamedTuple):
    """Something that the guest did not let a task do."""

    task: Task
    action: str  # "connect to" or "write to"
    subject: str
    frames: list[Frame]


@dataclass
class Outcomes:
    """What came of each task. One that is in neither `passed` nor `failed` was inside a package that failed."""

    passed: dict[Task, Any] = field(default_factory=dict)  # each with what it returned
    failed: dict[Task, Failure] = field(default_factory=dict)
    loaded: set[str] = field(default_factory=set)  # by importing the core
    refused: list[Refused] = field(default_factory=list)
    made: dict[str, Task] = field(default_factory=dict)  # the files and folders that tasks left behind
    used: set[tuple[Task, str]] = field(default_factory=set)  # by the wheel's own code
    output: str = ""  # of a program

    def is_settled(self, task: Task) -> bool:
        return task in self.passed or task in self.failed

    def forget(self, task: Task) -> None:
        self.passed.pop(task, None)
        self.failed.pop(task, None)


class ProcessEnd(NamedTuple):
    """How the process of one task ended."""

    status: int  # negative for a signal
    is_late: bool  # killed for taking too long
    had_threads: bool = False  # the process that it was forked from


@dataclass(frozen=True)
class Guest:
    """The guest in one environment. `timeout` is for each task."""

    environment: Environment
    own_files: Mapping[str, str]  # the name in a finding of each of the wheel's files, by where it is installed
    bytecode: Path  # a folder that the run's environments share
    timeout: float
    jobs: int = 1
    fork: bool = True
    trace: bool = False  # follow a program's own code, which takes twice as long

    def run(self, tasks: list[Task]) -> Outcomes:
        """Run a tree of tasks. Those inside a package that fails are left unsettled."""
        outcomes = Outcomes()
        if tasks and self.fork and hasattr(os, "fork"):
            self._run_forking(tasks, outcomes)
        self._run_each_alone(tasks, outcomes)  # whatever fork left unsettled, or everything where there is no fork
        self._retry_the_helped(outcomes)
        for inner in [inner for task in outcomes.failed for inner in flattened(task.children)]:
            outcomes.forget(inner)  # its package has failed only on being tried again
        return outcomes

    def run_alone(self, task: Task, launcher: str = "", outcomes: Outcomes | None = None) -> Outcomes:
        """Run one task in a process of its own. `launcher` names the script that a program is started as."""
        outcomes = outcomes or Outcomes()
        results, finished = self._start([task], [task], fork=False, launcher=launcher)
        self._read(results, [task], outcomes)
        outcomes.output = finished.output
        if not outcomes.is_settled(task):
            outcomes.failed[task] = self._died(ProcessEnd(finished.status, finished.timed_out), results, 0)
        return outcomes

    def _run_each_alone(self, tasks: list[Task], outcomes: Outcomes) -> None:
        while tasks:
            unsettled = [task for task in tasks if not outcomes.is_settled(task)]
            parallel(lambda task: self.run_alone(task, outcomes=outcomes), unsettled, self.jobs)
            tasks = [child for task in tasks if task in outcomes.passed for child in task.children]

    def _run_forking(self, roots: list[Task], outcomes: Outcomes) -> None:
        """Run a whole tree in one guest. A failure that forking may have caused is left unsettled."""
        tasks = list(flattened(roots))
        results, _ = self._start(roots, tasks, fork=True)
        for number, end in self._read(results, tasks, outcomes).items():
            task = tasks[number]
            if not outcomes.is_settled(task):
                outcomes.failed[task] = self._died(end, results, number)
            if task in outcomes.failed and may_come_of_forking(outcomes.failed[task], end):
                outcomes.forget(task)

    def _retry_the_helped(self, outcomes: Outcomes) -> None:
        """A module that used what another had made is imported again without it, as it would be if it came first."""
        helped: dict[Task, set[str]] = {}
        for task, path in outcomes.used:
            for made in filter(outcomes.made.__contains__, map(str, (path, *Path(path).parents))):
                if task in outcomes.passed and not is_within(task.module, outcomes.made[made].module):
                    helped.setdefault(task, set()).add(made)
        for task, paths in helped.items():
            for left in map(Path, paths):
                remove_tree(left)
                with contextlib.suppress(OSError):
                    left.unlink()
            outcomes.forget(task)
            self.run_alone(task, outcomes=outcomes)

    def _start(self, roots: list[Task], tasks: list[Task], *, fork: bool, launcher: str = "") -> tuple[Path, Finished]:
        """Run the guest once, and return its file of results. A task's id is its position in `tasks`."""
        environment = self.environment
        folder = environment.runner.folder("guest")
        home, cwd, temporary = (environment.runner.folder(name) for name in ("home", "cwd", "tmp"))
        is_program = roots[0].kind.value in probe.PROGRAMS
        ids = {task: number for number, task in enumerate(tasks)}
        plan = {
            "tasks": [_spelled(task, ids) for task in roots],
            "results": str(folder / "results"),
            "timeout": self.timeout,
            "jobs": self.jobs,
            "fork": fork,
            "trace": self.trace,
            "is_program": is_program,
            "launcher": str(environment.scripts / launcher),
            "site": str(environment.site),
            "own_files": set(self.own_files),
            "scratch": list(map(str, [home, cwd, temporary, *([] if is_program else [environment.folder])])),
            "began": environment.runner.began,
            "bytecode": str(self.bytecode),
        }
        (folder / "plan").write_bytes(marshal.dumps(plan, _MARSHAL_VERSION))

        flags = ["-I", "-u", "-B", *["-S"] * (roots[0].kind is TaskKind.START)]
        variables = {
            **environment.variables,
            **dict.fromkeys((*_HOMES, *_XDG_HOMES), str(home)),
            **dict.fromkeys(("PWD", "OLDPWD"), str(cwd)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        }
        for_each_task = self.timeout + _GRACE
        finished = environment.runner.run(
            [environment.python, *flags, probe.__file__, folder / "plan"],
            timeout=min(for_each_task * len(tasks), max(_LONGEST_RUN, for_each_task)),
            env=variables,
            without=_DESKTOP if is_program else (),
            cwd=cwd,
        )
        return folder / "results", finished

    def _read(self, results: Path, tasks: list[Task], outcomes: Outcomes) -> dict[int, ProcessEnd]:
        """Add the guest's results to `outcomes`, and return how each forked process ended, by its task's id."""
        ends = {}
        for row in _rows(results):
            task = tasks[row["id"] or 0]  # a thread may act while no task is running
            if "refused" in row:
                outcomes.refused.append(Refused(task, row["refused"], row["subject"], self._frames(row["frames"])))
            elif "made" in row:
                outcomes.made.setdefault(row["made"], task)
            elif "used" in row:
                outcomes.used.add((task, row["used"]))
            elif "status" in row:
                ends[row["id"]] = ProcessEnd(row["status"], row["is_late"], row["had_threads"])
            elif row["failure"]:
                outcomes.failed[task] = self.failure(row["failure"])
            else:
                outcomes.passed[task] = row["value"]
                outcomes.loaded.update(row["loaded"])
        return ends

    def failure(self, described: Mapping[str, Any]) -> Failure:
        """Make a failure of the guest's description of an exception."""
        message = described["message"]
        chain = [self.failure(each) for each in described.get("chain", ())]
        kind = FailureKind.RAISED
        if probe.CONNECTION_REFUSAL in message:  # HTTP clients raise their own exception, which quotes ours
            kind = FailureKind.REFUSED_CONNECTION
        elif probe.WRITE_REFUSAL in message or any(each.kind is FailureKind.REFUSED_WRITE for each in chain):
            kind = FailureKind.REFUSED_WRITE
        lacked = _NO_ATTRIBUTE.search(message) if "AttributeError" in described["types"] else None  # before 3.10
        path = Path(described["path"])
        is_in_site = path.is_relative_to(self.environment.site)
        return Failure(
            kind=kind,
            message=self._portable(message),
            frames=self._frames(described["frames"]),
            types=described["types"],
            missing=described["missing"],
            has_parent=described["has_parent"],
            attribute=described["attribute"] or (".".join(lacked.groups()) if lacked else ""),
            path=path.relative_to(self.environment.site).as_posix() if is_in_site else described["path"],
            chain=chain,
            caught=[self.failure(each) for each in described.get("caught", ())],
            origin=next(iter(self._frames(filter(None, [described.get("origin")]))), None),
        )

    def _portable(self, message: str) -> str:
        """Drop the paths that differ between runs, so that one cause reads the same on every target."""
        for folder in (self.environment.site, self.environment.folder):
            prefix = f"{folder}{os.sep}"
            message = message.replace(prefix, "").replace(prefix.replace("\\", "\\\\"), "")  # as an OSError quotes it
        message = re.sub(rf"{re.escape(str(self.environment.runner.scratch()))}([/\\]+[a-z]+-\w+)?", "...", message)
        return _IMPORT_ERROR_WITH_FILE.sub(r"\1", message)

    def _frames(self, stack: Iterable[tuple[str, int, str]]) -> list[Frame]:
        """Turn a stack into frames, less those of the import system and of the guest."""
        frames = []
        for file, line, function in stack:
            if file.startswith("<frozen importlib") or file == probe.__file__:
                continue
            path = file.replace("\\", "/")
            if os.path.isabs(file) or file.startswith("<"):  # compiled modules name their source from site-packages
                path = self.own_files.get(file) or path.partition("/site-packages/")[2]
            frames.append(Frame(path, line or 1, function, file))
        return frames

    def _died(self, end: ProcessEnd, results: Path, task_id: int) -> Failure:
        """Make a failure of a process that ended with no result, from what faulthandler wrote."""
        dump = _text(Path(f"{results}.{task_id}"))
        python_stacks = dump.partition("Current thread's C stack trace")[0]  # which Python 3.14 adds
        stack = _DUMPED_FRAME.findall(python_stacks.rpartition("(most recent call first):")[2])
        frames = self._frames((file, int(line), function) for file, line, function in reversed(stack))
        if end.is_late or dump.startswith("Timeout"):
            return Failure(FailureKind.TIMED_OUT, f"did not finish within {self.timeout:g} s", frames)
        if end.status < 0:
            return Failure(FailureKind.CRASHED, f"crashed the interpreter ({signal.strsignal(-end.status)})", frames)
        if end.status in _WINDOWS_FAULTS:
            return Failure(FailureKind.CRASHED, f"crashed the interpreter (Windows exception 0x{end.status:X})", frames)
        return Failure(FailureKind.EXITED, f"ended the process with status {end.status}", frames)


@shared
def guest_in(context: Context, spec: EnvSpec) -> Guest:
    """The guest in a wheel's environment, with the settings for imports."""
    environment = environment_for(context, spec)
    recorded = installed_in(context, spec).records.get(spec.wheel.name, {})
    own_files = {os.path.normpath(environment.site / path): path for path in recorded}
    own_files |= {
        str(environment.scripts / script.name): script.member for script in python_scripts(spec.wheel.archive)
    }
    settings = context.settings
    bytecode = context.once(Guest, lambda: context.runner.folder("bytecode"))
    return Guest(environment, own_files, bytecode, settings.import_timeout, context.jobs, settings.fork)


def may_come_of_forking(failure: Failure, end: ProcessEnd) -> bool:
    """Whether a failure must be tried again in a fresh process before it is believed."""
    if failure.kind in (FailureKind.CRASHED, FailureKind.EXITED):
        return True
    # A fork leaves the package's threads behind, which can cause a deadlock or an exception.
    return end.had_threads and not failure.absent_module


def _spelled(task: Task, ids: dict[Task, int]) -> dict[str, object]:
    """Spell a task in built-in types, with those of its children that are in this run."""
    return {
        "id": ids[task],
        "kind": task.kind.value,
        "module": task.module,
        "name": task.name,
        "before": task.before,
        "is_core": task.is_core,
        "opening": task.opening,
        "children": [_spelled(child, ids) for child in task.children if child in ids],
    }


def _text(path: Path) -> str:
    """Read a file that the guest may not have lived to write."""
    return path.read_text("ascii", "replace") if path.exists() else ""


def _rows(results: Path) -> Iterator[dict[str, Any]]:
    for line in _text(results).splitlines():
        with contextlib.suppress(SyntaxError, ValueError):  # cut short by a kill
            yield ast.literal_eval(line)
