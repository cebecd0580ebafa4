"""The guest: the one program that runs a wheel's code. Its argument is a file with a tree of tasks.

Each module is imported as if it were the first that a program imports. A package is imported once, and its process
forks for each thing that starts from it, so a crash, an exit or a hang costs one task. Each result is a line of Python
literals, appended to a file. Hardly anything is imported here that Python has not loaded at start-up: more would hide
a missing import.
"""

from __future__ import annotations

import _imp
import faulthandler
import gc
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, NoReturn

    Job = dict[str, Any]  # id, kind, module, name, before, is_core, opening, children
    Described = dict[str, Any]  # an exception

CONNECTION_REFUSAL = "wheelproof refuses connections during this check"
WRITE_REFUSAL = "wheelproof refuses writes outside its scratch folders"
PROGRAMS = ("call", "run file", "run module")

_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKING_UP = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_READING = ("os.listdir", "os.scandir", "os.chdir")
_CREATING = ("open", "os.mkdir")
# For each audit event that changes a file, which of its arguments name the file.
_CHANGES = {
    **dict.fromkeys((*_CREATING, "os.chmod", "os.remove", "os.rmdir", "os.truncate", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_DEVICES = ("/dev/", "\\\\.\\")
_LACKS = (ImportError, NameError, AttributeError, FileNotFoundError)
_MOST_EXCEPTIONS = 200
_GRACE = 5  # seconds after the timeout, for a task that has switched its own watchdog off
_SIGKILL = 9
_MOST_SHARED = 20  # imports on top of each other, each of which takes a process and some of the recursion limit

# The wheel may patch these.
real_exit, real_getpid, real_open, real_write, real_close = os._exit, os.getpid, os.open, os.write, os.close
real_replace, open_file = os.replace, open
real_clock = time.monotonic
real_fork = getattr(os, "fork", None)

plan: dict[str, Any] = {}
current: dict[str, Any] = {}  # this process's task, with its pid
shared: list[tuple[str, str]] = []  # the steps of an opening that this process has taken for all its tasks
known_hangs: dict[bytes, bytes] = {}  # files that are known to hang, each with the stack that showed it


# Results


def record(task: Job, **fields: object) -> None:
    if task.get("kind") == "shared":  # which is no task of the plan's
        if "refused" in fields:
            real_exit(0)  # so that each sharer meets the refusal itself
        if "made" not in fields:
            return
        task = task["children"][0]
    descriptor = real_open(plan["results"], _APPEND)  # opened each time, since a module may close every descriptor
    real_write(descriptor, ascii({"id": task.get("id"), **fields}).encode() + b"\n")
    real_close(descriptor)


def record_outcome(task: Job, failure: Described | None, value: object = None) -> None:
    record(task, failure=failure, value=value, loaded=list(sys.modules) if task["is_core"] else [])


def dump_path(task_id: object) -> str:
    return f"{plan['results']}.{task_id}"


def describe(error: BaseException) -> Described:
    try:
        message = str(error)[:2000]
    except Exception:
        message = ""
    frames = [position(frame, line) for frame, line in traceback_of(error)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1, "<module>"))
    missing = missing_module(error)
    owner = getattr(error, "obj", None) if isinstance(error, AttributeError) else None
    path = getattr(error, "filename", None) or getattr(error, "path", None)
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "message": message,
        "frames": frames[-100:],
        "missing": missing,
        "has_parent": bool(getattr(sys.modules.get(missing.rpartition(".")[0]), "__file__", None)),
        "attribute": f"{owner.__name__}.{getattr(error, 'name', '')}" if isinstance(owner, type(sys)) else "",
        "path": os.path.realpath(os.fsdecode(path)) if isinstance(path, (str, bytes, os.PathLike)) else "",
    }


def describe_with_chain(error: BaseException) -> Described:
    return {**describe(error), "chain": list(map(describe, chain_of(error)))}


def chain_of(error: BaseException) -> list[BaseException]:
    """What led to an exception, latest first. Before Python 3.12, `sys.exit(error)` only holds the error."""
    chain: list[BaseException] = []
    while len(chain) < _MOST_EXCEPTIONS:
        status = getattr(error, "code", None) if isinstance(error, SystemExit) else None
        earlier = status if isinstance(status, BaseException) else error.__cause__ or error.__context__
        if earlier is None:
            break
        chain.append(error := earlier)
    return chain


def missing_module(error: BaseException) -> str:
    """A subclass may name something else, such as a distribution."""
    return str(error.name or "") if type(error) is ModuleNotFoundError else ""


def traceback_of(error: BaseException) -> list[tuple[FrameType, int]]:
    steps = []
    trace = error.__traceback__
    while trace:
        steps.append((trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    return steps


def position(frame: FrameType, line: int | None = None) -> tuple[str, int, str]:
    return frame.f_code.co_filename, line or frame.f_lineno or 0, frame.f_code.co_name


def stack(frame: FrameType | None) -> list[tuple[str, int, str]]:
    """List the frames that lead to this one, outermost first."""
    frames = []
    while frame:
        frames.append(position(frame))
        frame = frame.f_back
    return frames[::-1]


# Confinement


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        if known_hangs and current:
            exit_if_known_to_hang(arguments[0])
    elif event in _READING or (event == "open" and not arguments[2] & _WRITING):
        note_use(arguments[0], sys._getframe(1))
    elif event in _CHANGES:
        for index in _CHANGES[event]:
            guard_write(event, arguments[index], sys._getframe(1))
    elif event.startswith("socket."):
        guard_network(event, arguments, sys._getframe(1))


def guard_network(event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
    """Refuse whatever names an address or needs a name server. A program that ignores --help must not serve, either."""
    if event in _SENDING or (event == "socket.bind" and plan["is_program"]):
        address = arguments[1]
    elif event in _LOOKING_UP:
        address = os.fsdecode(arguments[0] or "")
        if address in ("", "localhost", sys.modules["_socket"].gethostname()) or ":" in address:
            return
        if address.replace(".", "").isdigit():
            return
    else:
        return
    if address is not None and not caller.f_code.co_name.endswith("socketpair"):  # Windows makes those over loopback
        record(current, refused="connect to", subject=str(address), frames=stack(caller)[-60:])
        raise ConnectionRefusedError(111, CONNECTION_REFUSAL)


def guard_write(event: str, path: Any, caller: FrameType) -> None:
    """Outside the scratch folders a program writes nothing, and an import nothing that was there before the run."""
    if isinstance(path, int) or caller.f_globals is globals():
        return
    path = os.path.realpath(os.fsdecode(path))
    is_new = not os.path.lexists(path)
    if path.startswith(_DEVICES) or (event == "os.mkdir" and not is_new):
        return
    if is_within(path, plan["scratch"]):
        if event in _CREATING and is_new:
            record(current, made=path)
        note_use(path, caller)
    elif plan["is_program"] or not (is_new or (os.path.isfile(path) and os.stat(path).st_mtime >= plan["began"])):
        record(current, refused="write to", subject=path, frames=stack(caller)[-60:])
        raise PermissionError(13, WRITE_REFUSAL, path)


def note_use(path: Any, caller: FrameType | None) -> None:
    """Record a file that the wheel's own code uses, since it may be there only because another module made it."""
    if not isinstance(path, (str, os.PathLike)) or not caller:
        return
    if caller.f_code.co_filename.startswith(("<frozen importlib", __file__)):
        return
    while caller and not is_within(caller.f_code.co_filename, [plan["site"]]):
        caller = caller.f_back
    if caller and caller.f_code.co_filename in plan["own_files"]:
        record(current, used=os.path.realpath(os.fsdecode(path)))


def is_within(path: str, folders: list[str]) -> bool:
    return any((path + os.sep).startswith(folder + os.sep) for folder in folders)


# Bytecode

SourceFileLoader = sys.modules["_frozen_importlib_external"].SourceFileLoader
compile_source = SourceFileLoader.source_to_code


def compile_once(loader: object, source: object, path: str, *more: object, **options: object) -> Any:
    """Stands in for the import system's compiler, so that a file which many environments have is compiled in one."""
    if type(loader) is not SourceFileLoader or type(source) is not bytes or options:
        return compile_source(loader, source, path, *more, **options)
    kept = f"{plan['bytecode']}/{_imp.source_hash(0, source).hex()}.{sys.hexversion}{getattr(sys, 'abiflags', '')}"
    try:
        with open_file(kept, "rb") as stream:
            code = marshal.loads(stream.read())
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code
    except OSError:
        pass
    code = compile_source(loader, source, path, *more)
    try:
        with open_file(f"{kept}.{real_getpid()}", "xb") as draft:
            draft.write(marshal.dumps(code))
        real_replace(draft.name, kept)
    except OSError:  # another is writing or, on Windows, reading the same
        pass
    return code


# One task


def attempt(task: Job) -> bool:
    """Perform a task under a watchdog, record the outcome, and return whether it passed."""
    pid = real_getpid()
    current.update(task, pid=pid)
    dump = real_open(dump_path(task["id"]), _APPEND)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.dump_traceback_later(plan["timeout"], file=dump, exit=True)
    failure = value = None
    try:
        import_regardless(task["before"])
        value = _TASKS[task["kind"]](task["module"], task["name"])
    except BaseException as error:
        failure = tracer.ending(error) if plan["is_program"] else describe_with_chain(error)
    if real_getpid() != pid:  # the module forked, and this is its copy
        real_exit(0)
    faulthandler.cancel_dump_traceback_later()
    current.clear()
    record_outcome(task, failure, value)
    return failure is None


def traced_exit(status: int) -> NoReturn:
    """Stands in for os._exit, which would leave no trace."""
    if current.get("pid") == real_getpid() and plan["is_program"]:
        error = SystemExit(status)
        error.__context__ = sys.exc_info()[1]
        record_outcome(current, tracer.ending(error, sys._getframe(1)))
    elif current.get("pid") == real_getpid():
        faulthandler.dump_traceback(real_open(dump_path(current["id"]), _APPEND), all_threads=False)
    real_exit(status)


def exit_if_known_to_hang(code: object) -> None:
    file = getattr(code, "co_filename", "")
    dump = known_hangs.get(file.encode("ascii", "backslashreplace"))
    if dump:
        real_write(real_open(dump_path(current["id"]), _APPEND), dump)
        real_exit(1)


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
            known_hangs[file] = dump
            return


def import_regardless(modules: list[str]) -> None:
    """Import each module, whatever comes of it."""
    for module in modules:
        package = module.rpartition(".")[0]
        if package in modules and package not in sys.modules:  # it has just failed, and would again
            continue
        try:  # noqa: SIM105 (contextlib would be one more import)
            __import__(module)
        except (Exception, SystemExit):
            pass


def import_module(module: str, name: str) -> None:
    """Touching a module that is loaded lazily runs it. `__import__` would do so too, but swallow its exception."""
    if module not in sys.modules:
        __import__(module)
    if issubclass(type(sys.modules.get(module)), type(sys)):
        vars(sys.modules[module])
    __import__(module)


def take_as_plugin(module: str, name: str) -> Any:
    """Follow a dotted name from its module, as EntryPoint.load does."""
    __import__(module)
    found = sys.modules[module]
    for part in filter(None, name.split(".")):
        found = getattr(found, part)
    return found


def take_as_launcher(module: str, name: str) -> Any:
    """Import a dotted name. Unlike EntryPoint.load, this finds `cli` in `pkg:cli.main` if `pkg` does not import it."""
    first = name.partition(".")[0]
    scope: dict[str, Any] = {}
    try:
        exec(f"from {module} import {first}" if name else f"import {module}", scope)
    except SystemExit as error:
        scopes = [frame.f_globals for frame, _ in traceback_of(error) if frame.f_globals.get("__name__") == module]
        if not name or not scopes or first in scopes[0] or any(map(missing_module, chain_of(error))):
            raise
        raise ImportError(f"{module} exits ({error.code}) without having defined {first}") from None
    return eval(name, scope) if name not in ("", "*") else None


def load_script(module: str, name: str) -> None:
    """Raise the TypeError that a launcher would meet too, since it calls the function with no arguments."""
    function = take_as_launcher(module, name)
    if not callable(function):
        raise TypeError(f"{name} is not callable")
    if type(function) is not type(load_script):
        return
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    required = list(positional[: len(positional) - len(function.__defaults__ or ())])
    required += [keyword for keyword in keywords if keyword not in (function.__kwdefaults__ or ())]
    if required:
        raise TypeError(f"{name}() requires the argument {required[0]}, but a launcher passes none")


def take_exports(module: str, _name: str) -> None:
    """Take each name in __all__, and raise the failure that is likeliest to be the wheel's own fault."""
    __import__(module)
    top = module.partition(".")[0]
    lacking = []
    for name in list(getattr(sys.modules[module], "__all__", ())):
        try:
            exec(f"from {module} import {name}", {})
        except ImportError as error:
            if any(function == "<module>" and file != "<string>" for file, _, function in describe(error)["frames"]):
                continue  # a module failed, which has a task of its own
            if missing_module(error).partition(".")[0] == top:
                raise
            if str(error).startswith("cannot import name"):
                lacking.append(error)
        except Exception:
            continue
    if lacking:
        raise lacking[0]


def read_version(module: str, name: str) -> str | None:
    version = getattr(take_as_plugin(module, ""), name, None)
    return str(version) if isinstance(version, str) else None


def start_python(module: str, name: str) -> dict[str, Described]:
    """Do what -S left out. Returns each line of a .pth file that failed, which Python itself would only print."""
    import site

    failures = {}

    def run_hook(line: str) -> None:
        scope = dict(sys._getframe(1).f_locals)
        sitedir = scope.get("sitedir")  # noqa: F841 (setuptools' namespace hooks read it from their caller's frame)
        try:
            exec(line, vars(site), scope)
        except Exception as error:
            failures[line.rstrip()] = describe_with_chain(error)
            raise

    vars(site)["exec"] = run_hook
    site.main()
    return failures


def compile_file(module: str, path: str) -> None:
    with open(path, "rb") as script:
        compile(script.read(), path, "exec", dont_inherit=True)


def look_up(module: str, question: str) -> object:
    scope: dict[str, Any] = {}
    with open(os.path.join(os.path.dirname(__file__), "lookups.py"), "rb") as source:
        exec(compile(source.read(), __file__, "exec", dont_inherit=True), scope)
    return scope["look_up"](question)


def run_program(module: str, name: str) -> None:
    """Run a script or a module with --help, as a user would."""
    import runpy

    launcher = plan["launcher"]
    sys.argv = [launcher, "--help"]
    if plan["trace"]:
        sys.settrace(tracer.trace_call)
    if current["kind"] == "run module":
        runpy.run_module(module, run_name="__main__", alter_sys=True)
        return
    sys.path.insert(0, os.path.dirname(launcher))
    if current["kind"] == "run file":
        runpy.run_path(launcher, run_name="__main__")
    else:
        sys.exit(take_as_launcher(module, name)())


class Tracer:
    """Follows a program's own code, for the exceptions that it catches and the line that chooses its exit status."""

    def __init__(self) -> None:
        self.caught: list[Described] = []
        self.returned: tuple[object, FrameType | None, object] | None = None  # a value, its caller and its origin

    def trace_call(self, frame: FrameType, event: str, value: Any) -> Any:
        if frame.f_code.co_filename not in plan["own_files"]:
            return None
        frame.f_trace_lines = False
        return self.trace_frame

    def trace_frame(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and isinstance(value[1], _LACKS):
            error = value[1].with_traceback(value[2])
            if not isinstance(error, AttributeError) or "module " in str(error):
                self.caught = [*self.caught[-_MOST_EXCEPTIONS:], describe(error)]
        elif event == "return" and type(value) in (int, bool, str) and value:
            self.returned = value, frame.f_back, self.origin_of(value, frame)
        return self.trace_frame

    def origin_of(self, value: object, frame: FrameType, line: int | None = None) -> object:
        """Where an exit status was chosen: in this frame, unless a call has just handed it over."""
        if self.returned and self.returned[1] is frame and self.returned[0] == value:
            return self.returned[2]
        return position(frame, line)

    def ending(self, error: BaseException, caller: FrameType | None = None) -> Described | None:
        """Describe what ended the program. None if it ended well."""
        sys.settrace(None)
        status = error.code if isinstance(error, SystemExit) else error
        if status is None or status == 0:
            return None
        frame, line = (caller, caller.f_lineno) if caller else traceback_of(error)[-1]
        return {**describe_with_chain(error), "caught": self.caught, "origin": self.origin_of(status, frame, line)}


def discarding(function: Any) -> Any:
    """What the wheel's code makes cannot be recorded."""

    def task(module: str, name: str) -> None:
        function(module, name)

    return task


tracer = Tracer()
_TASKS = {
    "import": import_module,
    "script": load_script,
    "plugin": discarding(take_as_plugin),
    **dict.fromkeys(("statement", "shared"), discarding(take_as_launcher)),
    "exports": take_exports,
    "version": read_version,
    "start": start_python,
    "compile": compile_file,
    "look up": look_up,
    **dict.fromkeys(PROGRAMS, run_program),
}


# A tree of tasks, each in a fork of the process that has imported its package


def has_threads() -> bool:
    return len(sys._current_frames()) > 1


def start(task: Job) -> tuple[int, int]:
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
        if passed and task["kind"] == "shared":
            lead(task)
        elif passed:
            descend(task["children"])
    finally:
        real_exit(0)


def reap(task: Job, pid: int, reader: int, *, is_late: bool) -> None:
    if is_late:
        os.kill(pid, _SIGKILL)
    status = wait_for(pid)
    real_close(reader)
    record(task, status=status, is_late=is_late, had_threads=has_threads())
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


def is_loaded(module: str, name: str = "") -> bool:
    """Whether importing this would run nothing. A module of another class may load itself when it is touched."""
    loaded = sys.modules.get(module)
    return type(loaded) is type(sys) and (not name or name in vars(loaded))


def descend(tasks: list[Job]) -> None:
    """Run what is inside the package that this process has imported."""
    pending = []
    for task in tasks:
        if task["kind"] == "import" and is_loaded(task["module"]):
            record_outcome(task, failure=None)
            descend(task["children"])
        else:
            pending.append(task)
    if pending:
        branch(pending)


def branch(tasks: list[Job]) -> None:
    """Modules whose next import is the same share one process that has made it. No import overtakes another."""
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    groups: dict[tuple[str, str], list[Job]] = {}
    for task in tasks:
        if step := next((step for step in task["opening"] if not is_loaded(*step) and step not in shared), None):
            groups.setdefault(step, []).append(task)
    done: set[int] = set()
    for step, group in groups.items():
        if len(group) > 1 and len(shared) < _MOST_SHARED:
            done.update(share(step, group))
    alone = [task for task in tasks if task["id"] not in done]
    side_by_side([task for task in alone if not task["children"]], plan["jobs"])
    side_by_side([task for task in alone if task["children"]], limit=1)  # to bound the processes


def share(step: tuple[str, str], tasks: list[Job]) -> list[int]:
    """Run tasks from one process that has taken this step, and return the ids of those that it ran."""
    number = f"{tasks[0]['id']}-{len(shared)}"
    module, name = step
    leader = {
        "id": number,
        "kind": "shared",
        "module": module,
        "name": name,
        "before": [],
        "is_core": False,
        "children": tasks,
    }
    side_by_side([leader], limit=1)
    try:
        with open_file(f"{dump_path(number)}.done", "rb") as stream:
            return list(marshal.load(stream))
    except (OSError, EOFError):  # the step went wrong, which each of them must meet itself
        return []


def lead(leader: Job) -> None:
    """Run the sharers, except those that the step has imported, and leave a list of them. A fork would lose threads."""
    if has_threads():
        return
    shared.append((leader["module"], leader["name"]))
    untouched = [task for task in leader["children"] if task["module"] not in sys.modules]
    branch(untouched)
    descriptor = real_open(f"{dump_path(leader['id'])}.done", _APPEND)
    real_write(descriptor, marshal.dumps([task["id"] for task in untouched]))


def side_by_side(tasks: list[Job], limit: int) -> None:
    """Run each task in a fork, at most `limit` at a time."""
    running: dict[int, tuple[Job, int, float]] = {}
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


def main() -> None:
    with open(sys.argv.pop(), "rb") as stream:
        plan.update(marshal.load(stream))
    if not plan["is_program"]:
        silence = real_open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
    for output in (sys.stdout, sys.stderr):  # a console takes any character, where a file on Windows does not
        output.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if sys.platform != "win32":
        import resource
        import select

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        plan["select"] = select.select

    sys.modules.pop("__future__", None)
    os._exit = traced_exit
    SourceFileLoader.source_to_code = compile_once
    sys.addaudithook(audit)
    if plan["fork"]:
        descend(plan["tasks"])
    else:
        attempt(plan["tasks"][0])
    real_exit(0)  # without waiting for threads that a module has started


if __name__ == "__main__":
    main()
