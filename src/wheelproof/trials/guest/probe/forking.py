"""Running a tree of tasks, each in a fork of the process that has imported its package."""

from __future__ import annotations

import marshal
import os
import sys

from wheelproof.trials.guest.probe.recording import (
    APPEND,
    dump_path,
    plan,
    real_clock,
    real_close,
    real_exit,
    real_fork,
    real_getpid,
    real_open,
    real_write,
    record,
    record_outcome,
)
from wheelproof.trials.guest.probe.watching import attempt, remember_hang

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wheelproof.trials.guest.probe.recording import Task

_GRACE = 5  # seconds after the timeout, for a task that has switched its own watchdog off
_WORTH_SHARING = 3  # siblings
_SIGKILL = 9


def has_threads() -> bool:
    return len(sys._current_frames()) > 1


def start(task: Task) -> tuple[int, int]:
    """Fork for a task. Returns the pid, and a pipe that becomes readable when the task's own part is over."""
    assert real_fork
    reader, writer = os.pipe()
    pid = real_fork()
    if pid:
        real_close(writer)
        return pid, reader
    try:
        passed = attempt(task)
        real_write(writer, b".")
        if passed and task["kind"] == "share":
            lead(task)
        elif passed:
            descend(task["children"])
    finally:
        real_exit(0)


def reap(task: Task, pid: int, reader: int, *, is_late: bool) -> None:
    if is_late:
        os.kill(pid, _SIGKILL)
    status = wait_for(pid)
    real_close(reader)
    record(id=task["id"], status=status, is_late=is_late, had_threads=has_threads())
    if status == 1 and not has_threads():
        remember_hang(dump_path(task["id"]))


def wait_for(pid: int) -> int:
    """Return a child's exit status, which is negative for a signal."""
    try:
        _, status = os.waitpid(pid, 0)
    except ChildProcessError:  # the package ignores SIGCHLD
        return 0
    if sys.platform == "win32":  # it has no signals to tell from a status
        return status
    if os.WIFSIGNALED(status):
        return -os.WTERMSIG(status)
    return os.WEXITSTATUS(status)


def descend(tasks: list[Task]) -> None:
    """Run the tasks with nothing inside them side by side, then packages one at a time, to bound the processes."""
    pending = []
    for task in tasks:
        if task["kind"] == "import" and sys.modules.get(task["module"]):  # its package has imported it
            record_outcome(task, failure=None)
            descend(task["children"])
        else:
            pending.append(task)
    leaves([task for task in pending if not task["children"]])
    side_by_side([task for task in pending if task["children"]], limit=1)


def leaves(tasks: list[Task]) -> None:
    """Run siblings. Those that would each begin by importing the same module share one process that has done so."""
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        first = next((name for name in task["opening"] if name not in sys.modules), "")
        groups.setdefault(first, []).append(task)
    alone = []
    for first, group in groups.items():
        done = []
        if first and len(group) >= _WORTH_SHARING:
            done = share(first, group)
        alone += [task for task in group if task["id"] not in done]
    side_by_side(alone, plan["jobs"])


def share(first: str, tasks: list[Task]) -> list[int]:
    """Run tasks from one process that has imported `first`, and return the ids of those that were settled.

    If `first` goes wrong, or imports one of them, those must start afresh.
    """
    leader = {
        **tasks[0],
        "id": f"shared-{real_getpid()}-{tasks[0]['id']}",
        "kind": "share",
        "module": first,
        "sharers": tasks,
    }
    side_by_side([leader], limit=1)
    try:
        with open(dump_path(leader["id"]) + ".done", "rb") as stream:
            return list(marshal.load(stream))
    except (OSError, EOFError):
        return []


def lead(leader: Task) -> None:
    """In the process that has made a shared import, run the sharers and leave a list of those that it settled."""
    untouched = [task for task in leader["sharers"] if task["module"] not in sys.modules]
    if leader["module"] in sys.modules and not has_threads():
        leaves(untouched)
        done = [task["id"] for task in untouched]
        descriptor = real_open(dump_path(leader["id"]) + ".done", APPEND)
        real_write(descriptor, marshal.dumps(done))


def side_by_side(tasks: list[Task], limit: int) -> None:
    """Run each task in a fork, at most `limit` at a time."""
    running: dict[int, tuple[Task, int, float]] = {}
    waiting = tasks[::-1]
    while waiting or running:
        while waiting and len(running) < limit:
            task = waiting.pop()
            pid, reader = start(task)
            deadline = real_clock() + plan["timeout"] + _GRACE
            running[reader] = task, pid, deadline
        ready, _, _ = plan["select"](list(running), [], [], 0.5)
        for reader, (task, pid, deadline) in list(running.items()):
            if reader in ready or real_clock() > deadline:
                del running[reader]
                reap(task, pid, reader, is_late=reader not in ready)
