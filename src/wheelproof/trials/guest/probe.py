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
_exit = os._exit
_getpid = os.getpid
_open = os.open
_write = os.write
_close = os.close
_clock = time.monotonic
_fork = getattr(os, "fork", None)

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_GRACE = 5  # seconds after the timeout, for a task that has switched its own watchdog off
_WORTH_SHARING = 3  # siblings
_LONGEST_CHAIN = 20  # exceptions
_SIGKILL = 9
_REFUSAL = "wheelproof refuses connections while a module is imported"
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
    """List the frames that lead to this one, outermost first."""
    frames = []
    while frame:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        if _hangs and _running:
            exit_if_known_to_hang(arguments[0])
    elif event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        if address is not None:
            refuse(address)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
        if isinstance(host, bytes):
            host = host.decode()
        if needs_name_server(host):
            refuse(host)


def exit_if_known_to_hang(code: object) -> None:
    file = getattr(code, "co_filename", "")
    dump = _hangs.get(file.encode("ascii", "backslashreplace"))
    if dump:
        _write(_open(dump_path(_running["id"]), _APPEND), dump)
        _exit(1)


def needs_name_server(host: Any) -> bool:
    if host in _LOCAL_HOSTS:
        return False
    if ":" in host or host.replace(".", "").isdigit():
        return False
    return bool(host != sys.modules["_socket"].gethostname())


def refuse(address: object) -> None:
    frames = stack(sys._getframe(2))
    _, _, caller = frames[-1]
    if not caller.endswith("socketpair"):  # Windows makes its pairs over loopback
        record(id=_running.get("id"), address=str(address), frames=frames[-60:])
        raise ConnectionRefusedError(111, _REFUSAL)


def traced_exit(status: int) -> NoReturn:
    if _running.get("pid") == _getpid():
        faulthandler.dump_traceback(_open(dump_path(_running["id"]), _APPEND), all_threads=False)
    _exit(status)


def dump_path(task_id: object) -> str:
    return f"{_plan['results']}.{task_id}"


def perform(task: Task) -> None:
    for other in task["before"]:
        package = other.rpartition(".")[0]
        if package in task["before"] and package not in sys.modules:  # it has just failed, and would again
            continue
        try:  # noqa: SIM105 (contextlib would be one more import)
            __import__(other)
        except (Exception, SystemExit):
            pass
    module = task["module"]
    name = task["name"]
    if task["kind"] == "exports":
        take_exports(module)
    elif task["kind"] == "plugin":
        __import__(module)
        found = sys.modules[module]
        if name:
            for part in name.split("."):
                found = getattr(found, part)
    elif name:
        scope = take_as_launcher(module, name.partition(".")[0])
        if task["kind"] == "script":
            require_launchable(name, eval(name, scope))
    else:
        __import__(module)


def require_launchable(name: str, function: Any) -> None:
    """Raise the TypeError that a launcher would meet, since it calls the function with no arguments."""
    if not callable(function):
        raise TypeError(f"{name} is not callable")
    if type(function) is not type(require_launchable):
        return
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    required = list(positional[: len(positional) - len(function.__defaults__ or ())])
    required += [keyword for keyword in keywords if keyword not in (function.__kwdefaults__ or ())]
    if required:
        raise TypeError(f"{name}() requires the argument {required[0]}, but a launcher passes none")


def take_as_launcher(module: str, name: str) -> dict[str, Any]:
    """Import a name into a new scope. Unlike EntryPoint.load, this finds `cli` even if `pkg` does not import it."""
    scope: dict[str, Any] = {}
    try:
        exec(f"from {module} import {name}", scope)
    except SystemExit as error:
        if missing_module_behind(error) or was_defined(module, name, error):
            raise
        raise ImportError(f"{module} exits ({error.code}) without having defined {name}") from None
    return scope


def was_defined(module: str, name: str, error: SystemExit) -> bool:
    """Whether a module had bound a name by the time that it exited. True if the exit came before the module ran."""
    trace = error.__traceback__
    while trace:
        scope = trace.tb_frame.f_globals
        if scope.get("__name__") == module:
            return name in scope
        trace = trace.tb_next
    return True


def take_exports(module: str) -> None:
    """Take each name in __all__, and raise the failure that is likeliest to be the wheel's own fault."""
    __import__(module)
    top = module.partition(".")[0]
    lacking = []
    for name in list(getattr(sys.modules[module], "__all__", ())):
        try:
            exec(f"from {module} import {name}", {})
        except ImportError as error:
            if any(function == "<module>" and file != "<string>" for file, _, function in error_stack(error)):
                continue  # a module failed, which has a task of its own
            if missing_module(error).partition(".")[0] == top:
                raise
            if str(error).startswith("cannot import name"):
                lacking.append(error)
        except Exception:
            continue
    if lacking:
        raise lacking[0]


def describe(error: BaseException) -> dict[str, object]:
    frames = error_stack(error)
    try:
        message = str(error)[:2000]
    except Exception:
        message = ""
    missing = missing_module(error)
    parent = sys.modules.get(missing.rpartition(".")[0])
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "message": message,
        "frames": frames[-100:],
        "missing": missing,
        "behind": missing_module_behind(error),
        "has_parent": bool(parent and getattr(parent, "__file__", None)),
        "reports_refusal": _REFUSAL in message,  # HTTP clients raise their own exception, which quotes ours
    }


def error_stack(error: BaseException) -> list[tuple[str, int, str]]:
    frames = []
    trace = error.__traceback__
    while trace:
        code = trace.tb_frame.f_code
        frames.append((code.co_filename, trace.tb_lineno, code.co_name))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1, "<module>"))
    return frames


def missing_module(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return str(error.name or "")
    return ""


def missing_module_behind(error: BaseException) -> str:
    for _ in range(_LONGEST_CHAIN - 1):
        earlier = error.__cause__ or error.__context__
        if earlier is None:
            break
        if missing_module(earlier):
            return missing_module(earlier)
        error = earlier
    return ""


def record_outcome(task: Task, failure: dict[str, object] | None) -> None:
    loaded = []
    if task["is_core"]:
        loaded = list(sys.modules)
    record(id=task["id"], failure=failure, loaded=loaded)


def has_threads() -> bool:
    return len(sys._current_frames()) > 1


def attempt(task: Task) -> bool:
    """Perform a task under a watchdog, record the outcome, and return whether it passed."""
    pid = _getpid()
    _running.update(id=task["id"], pid=pid)
    dump = _open(dump_path(task["id"]), _APPEND)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.dump_traceback_later(_plan["timeout"], file=dump, exit=True)
    failure = None
    try:
        perform(task)
    except BaseException as error:
        failure = describe(error)
    if _getpid() != pid:  # the module forked, and this is its copy
        _exit(0)
    faulthandler.cancel_dump_traceback_later()
    _running.clear()
    record_outcome(task, failure)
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


def reap(task: Task, pid: int, reader: int, *, is_late: bool) -> None:
    if is_late:
        os.kill(pid, _SIGKILL)
    status = wait_for(pid)
    _close(reader)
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


def remember_hang(path: str) -> None:
    """Note the innermost module in a watchdog's dump, so that whatever else imports it need not wait again."""
    if not os.path.exists(path):
        return
    with open(path, "rb") as stream:
        dump = stream.read()
    if not dump.startswith(b"Timeout"):
        return
    for line in dump.splitlines():
        if line.endswith(b" in <module>"):
            file = line.partition(b'"')[2].rpartition(b'"')[0]
            _hangs[file] = dump
            return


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
    side_by_side(alone, _plan["jobs"])


def share(first: str, tasks: list[Task]) -> list[int]:
    """Run tasks from one process that has imported `first`, and return the ids of those that were settled.

    If `first` goes wrong, or imports one of them, those must start afresh.
    """
    leader = {
        **tasks[0],
        "id": f"shared-{_getpid()}-{tasks[0]['id']}",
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
    untouched = [task for task in leader["sharers"] if task["module"] not in sys.modules]
    if leader["module"] in sys.modules and not has_threads():
        leaves(untouched)
        done = [task["id"] for task in untouched]
        descriptor = _open(dump_path(leader["id"]) + ".done", _APPEND)
        _write(descriptor, marshal.dumps(done))


def side_by_side(tasks: list[Task], limit: int) -> None:
    running: dict[int, tuple[Task, int, float]] = {}
    waiting = tasks[::-1]
    while waiting or running:
        while waiting and len(running) < limit:
            task = waiting.pop()
            pid, reader = start(task)
            deadline = _clock() + _plan["timeout"] + _GRACE
            running[reader] = task, pid, deadline
        ready, _, _ = _plan["select"](list(running), [], [], 0.5)
        for reader, (task, pid, deadline) in list(running.items()):
            if reader in ready or _clock() > deadline:
                del running[reader]
                reap(task, pid, reader, is_late=reader not in ready)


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
