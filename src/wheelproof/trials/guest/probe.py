"""Import each module as if it were the first thing that a program imports.

Usage: python -I probe.py PLAN. A package is imported once, and its process forks for each thing inside it, so a crash,
an exit or a hang costs one task. Each result is a line of Python literals, appended to a file.

Only modules that are built in, or that start-up has loaded, are imported here: anything more would hide a missing
import in the wheel.
"""

from __future__ import annotations

import faulthandler
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, NoReturn

    Task = dict[str, Any]  # id, kind, module, name, before, opening, is_core, children

# The wheel may patch these.
_exit, _getpid, _open, _write, _close, _clock = os._exit, os.getpid, os.open, os.write, os.close, time.monotonic
_fork = getattr(os, "fork", None)
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_GRACE = 5  # seconds after the timeout, for a task that has switched its own watchdog off
_WORTH_SHARING = 3
_LOCAL_HOSTS = (None, "", "localhost")
_plan: dict[str, Any] = {}
_running: dict[str, Any] = {}  # this process's task: id, pid
_hangs: dict[bytes, bytes] = {}  # files that are known to hang, each with the stack that showed it


def record(**fields: object) -> None:
    if isinstance(fields["id"], str):  # a shared import is no task of the plan's
        if "address" in fields:
            _exit(0)  # so that each sharer meets the refusal itself
        return
    descriptor = _open(_plan["results"], _APPEND)  # opened each time, since a module may close every descriptor
    _write(descriptor, ascii(fields).encode() + b"\n")
    _close(descriptor)


def stack(frame: FrameType | None) -> list[tuple[str, int, str]]:
    """Outermost first."""
    frames = []
    while frame:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        if _hangs and _running:
            known = _hangs.get(getattr(arguments[0], "co_filename", "").encode("ascii", "backslashreplace"))
            if known:
                _write(_open(dump_path(_running["id"]), _APPEND), known)
                _exit(1)
    elif event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        if arguments[1] is not None:
            refuse(arguments[1])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
        is_numeric = host and (":" in host or host.replace(".", "").isdigit())
        if host not in _LOCAL_HOSTS and not is_numeric and host != sys.modules["_socket"].gethostname():
            refuse(host)


def refuse(address: object) -> None:
    frames = stack(sys._getframe(2))
    if not frames[-1][2].endswith("socketpair"):  # Windows makes its pairs over loopback
        record(id=_running.get("id"), address=str(address), frames=frames[-60:])
        raise ConnectionRefusedError(111, "wheelproof refuses connections while a module is imported")


def traced_exit(status: int) -> NoReturn:
    if _running.get("pid") == _getpid():
        faulthandler.dump_traceback(_open(dump_path(_running["id"]), _APPEND), False)
    _exit(status)


def dump_path(task_id: object) -> str:
    return f"{_plan['results']}.{task_id}"


def perform(task: Task) -> None:
    for other in task["before"]:
        try:  # noqa: SIM105 (contextlib would be one more import)
            __import__(other)
        except (Exception, SystemExit):
            pass
    module, name = task["module"], task["name"]
    if task["kind"] == "plugin":
        __import__(module)
        found = sys.modules[module]
        for part in name.split(".") if name else ():
            found = getattr(found, part)
    elif name:
        # As a launcher does. Unlike EntryPoint.load, it finds `cli` in `pkg:cli.main` even if pkg does not import it.
        scope: dict[str, Any] = {}
        exec(f"from {module} import {name.partition('.')[0]}", scope)
        if task["kind"] == "script" and not callable(eval(name, scope)):
            raise TypeError(f"{name} is not callable")
    else:
        __import__(module)


def describe(error: BaseException) -> dict[str, object]:
    frames, trace = [], error.__traceback__
    while trace:
        frames.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno, trace.tb_frame.f_code.co_name))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1, "<module>"))
    try:
        message = str(error)[:2000]
    except Exception:
        message = ""
    chain: list[BaseException] = [error]
    while len(chain) < 20:
        earlier = chain[-1].__cause__ or chain[-1].__context__
        if earlier is None:
            break
        chain.append(earlier)
    names = [str(link.name or "") if isinstance(link, ModuleNotFoundError) else "" for link in chain]
    parent = sys.modules.get(names[0].rpartition(".")[0])
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "message": message,
        "frames": frames[-100:],
        "missing": names[0],
        "behind": next((name for name in names[1:] if name), ""),
        "has_parent": bool(parent and getattr(parent, "__file__", None)),
    }


def attempt(task: Task) -> bool:
    pid, path = _getpid(), dump_path(task["id"])
    _running.update(id=task["id"], pid=pid)
    dump = _open(path, _APPEND)
    faulthandler.enable(dump, False)
    faulthandler.dump_traceback_later(_plan["timeout"], False, dump, True)
    failure = None
    try:
        perform(task)
    except BaseException as error:
        failure = describe(error)
    if _getpid() != pid:  # the module forked, and this is its copy
        _exit(0)
    faulthandler.cancel_dump_traceback_later()
    _running.clear()
    record(id=task["id"], failure=failure, loaded=list(sys.modules) if task["is_core"] else [])
    return failure is None


def start(task: Task) -> tuple[int, int]:
    """Fork for a task. Returns the pid, and a pipe that becomes readable when the task's own part is over."""
    assert _fork
    reader, writer = os.pipe()
    pid = _fork()
    if pid:
        _close(writer)
        return pid, reader
    try:
        passed = attempt(task)
        _write(writer, b".")
        if passed and task["kind"] == "share":
            lead(task)
        elif passed:
            descend(task["children"])
    finally:
        _exit(0)


def reap(task: Task, pid: int, reader: int, is_late: bool) -> None:
    if is_late:
        os.kill(pid, 9)
    try:
        status = os.waitpid(pid, 0)[1]
    except ChildProcessError:  # the package ignores SIGCHLD
        status = 0
    _close(reader)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    record(id=task["id"], status=code, is_late=is_late, had_threads=len(sys._current_frames()) > 1)
    if code == 1 and len(sys._current_frames()) == 1 and os.path.exists(dump_path(task["id"])):
        with open(dump_path(task["id"]), "rb") as stream:
            dump = stream.read()
        for line in dump.splitlines() if dump.startswith(b"Timeout") else ():
            if line.endswith(b" in <module>"):  # the innermost: whatever else imports it need not wait again
                _hangs[line.partition(b'"')[2].rpartition(b'"')[0]] = dump
                break


def descend(tasks: list[Task]) -> None:
    """Tasks with nothing inside them run side by side. Packages follow one at a time, which bounds the processes."""
    pending = []
    for task in tasks:
        if task["kind"] == "import" and sys.modules.get(task["module"]):  # its package has imported it
            record(id=task["id"], failure=None, loaded=list(sys.modules) if task["is_core"] else [])
            descend(task["children"])
        else:
            pending.append(task)
    leaves([task for task in pending if not task["children"]])
    side_by_side([task for task in pending if task["children"]], 1)


def leaves(tasks: list[Task]) -> None:
    """Siblings that would each begin by importing the same module share one process that has done so."""
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        first = next((name for name in task["opening"] if name not in sys.modules), "")
        groups.setdefault(first, []).append(task)
    alone = []
    for first, group in groups.items():
        done = share(first, group) if first and len(group) >= _WORTH_SHARING else []
        alone += [task for task in group if task["id"] not in done]
    side_by_side(alone, _plan["jobs"])


def share(first: str, tasks: list[Task]) -> list[int]:
    """Returns the tasks that were settled. If `first` goes wrong, or imports one of them, those must start afresh."""
    leader = {
        **tasks[0],
        "id": f"shared-{_getpid()}-{tasks[0]['id']}",
        "kind": "share",
        "module": first,
        "sharers": tasks,
    }
    side_by_side([leader], 1)
    try:
        with open(dump_path(leader["id"]) + ".done", "rb") as stream:
            return list(marshal.load(stream))
    except (OSError, EOFError):
        return []


def lead(leader: Task) -> None:
    untouched = [task for task in leader["sharers"] if task["module"] not in sys.modules]
    if leader["module"] in sys.modules and len(sys._current_frames()) == 1:
        leaves(untouched)
        _write(_open(dump_path(leader["id"]) + ".done", _APPEND), marshal.dumps([task["id"] for task in untouched]))


def side_by_side(tasks: list[Task], limit: int) -> None:
    running: dict[int, tuple[Task, int, float]] = {}
    waiting = tasks[::-1]
    while waiting or running:
        while waiting and len(running) < limit:
            task = waiting.pop()
            pid, reader = start(task)
            running[reader] = task, pid, _clock() + _plan["timeout"] + _GRACE
        ready = _plan["select"](list(running), [], [], 0.5)[0]
        for reader, (task, pid, deadline) in list(running.items()):
            if reader in ready or _clock() > deadline:
                del running[reader]
                reap(task, pid, reader, reader not in ready)


def main() -> None:
    with open(sys.argv.pop(), "rb") as stream:
        _plan.update(marshal.load(stream))
    silence = _open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    if sys.platform != "win32":
        import resource
        import select

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        _plan["select"] = select.select
    sys.modules.pop("__future__", None)
    os._exit = traced_exit
    sys.addaudithook(audit)
    if _plan["fork"]:
        descend(_plan["tasks"])
    else:
        attempt(_plan["tasks"][0])
    _exit(0)  # without waiting for threads that a module has started


if __name__ == "__main__":
    main()
