"""Runs one program of a wheel, and reports the exceptions that it met. It runs in the environment under test.

The first argument is a JSON file with the request. The answer is written to the second, as JSON. Only the standard
library of Python 3.8 may be used.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import runpy
import sys
import traceback
from types import FrameType, ModuleType
from typing import Any, NoReturn

LACKS = (ImportError, NameError, AttributeError, FileNotFoundError)
MOST_EXCEPTIONS = 200
DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
NETWORK = ("connect", "bind", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
NETWORK_EVENTS = {f"socket.{name}" for name in NETWORK}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event that changes a file, which of its arguments name the file.
CHANGES = {
    "open": (0,),
    "os.chmod": (0,),
    "os.link": (1,),
    "os.mkdir": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
    "os.truncate": (0,),
    "shutil.rmtree": (0,),
}


def describe(error: BaseException) -> dict[str, Any]:
    missing = None
    if type(error) is ModuleNotFoundError:  # a subclass may name something else, such as a distribution
        missing = error.name
    path = getattr(error, "filename", None) or getattr(error, "path", None)
    if not isinstance(path, (str, bytes, os.PathLike)):
        path = None
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "text": f"{type(error).__name__}: {error}",
        "missing": missing or "",
        "attribute": module_attribute(error),
        "path": os.path.realpath(os.fsdecode(path)) if path else "",
        "frames": [position(frame, line) for frame, line in traceback.walk_tb(error.__traceback__)],
    }


def position(frame: FrameType, line: int | None) -> list[object]:
    return [frame.f_code.co_filename, line or 0, frame.f_code.co_name]


def module_attribute(error: BaseException) -> str:
    """The dotted name that an AttributeError is about, if it was looked for on a module."""
    if not isinstance(error, AttributeError):
        return ""
    owner = getattr(error, "obj", None)
    if isinstance(owner, ModuleType):
        return f"{owner.__name__}.{getattr(error, 'name', '')}"
    match = re.search(r"\bmodule '([\w.]+)' has no attribute '(\w+)'", str(error))  # before 3.10 there is no `obj`
    return ".".join(match.groups()) if match else ""


def chain_of(error: BaseException | None) -> list[dict[str, Any]]:
    """An exception, then each one that was being handled when the last was raised."""
    links: list[dict[str, Any]] = []
    while error is not None and len(links) < MOST_EXCEPTIONS:
        links.append(describe(error))
        error = error.__cause__ or error.__context__
    return links


class Watcher:
    """Follows the wheel's own code, and keeps the program away from the network and the environment's files."""

    def __init__(self, own_files: list[str], answer_path: str) -> None:
        self.own_files = set(own_files)
        self.answer_path = answer_path
        self.prefix = os.path.realpath(sys.prefix) + os.sep
        self.pid = os.getpid()
        self.real_exit = os._exit
        self.met: list[dict[str, Any]] = []
        self.returned: tuple[object, FrameType | None, list[object]] | None = None  # value, caller and position
        self.answer: dict[str, Any] = {"was_write_refused": False}

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in NETWORK_EVENTS:
            if not sys._getframe(1).f_code.co_name.endswith("socketpair"):  # Windows makes its pairs over loopback
                raise ConnectionRefusedError("the network is off during this check")
        elif event in CHANGES and (event != "open" or arguments[2] & WRITING):
            for index in CHANGES[event]:
                self.protect(arguments[index])

    def protect(self, path: Any) -> None:
        if not isinstance(path, int) and os.path.realpath(os.fsdecode(path)).startswith(self.prefix):
            self.answer["was_write_refused"] = True
            raise PermissionError("the environment is read-only during this check")

    def trace_call(self, frame: FrameType, event: str, value: Any) -> Any:
        if frame.f_code.co_filename not in self.own_files:
            return None
        frame.f_trace_lines = False
        return self.trace_frame

    def trace_frame(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and isinstance(value[1], LACKS):
            self.note_exception(value[1].with_traceback(value[2]))
        elif event == "return" and type(value) in (int, bool, str) and value:
            self.note_return(frame, value)
        return self.trace_frame

    def note_exception(self, error: BaseException) -> None:
        if not isinstance(error, AttributeError) or module_attribute(error):
            self.met.append(describe(error))
            del self.met[:-MOST_EXCEPTIONS]

    def note_return(self, frame: FrameType, value: object) -> None:
        origin = self.origin_of(value, frame)
        self.returned = (value, frame.f_back, origin)

    def origin_of(self, value: object, frame: FrameType, line: int | None = None) -> list[object]:
        """Where an exit status was chosen: in this frame, unless a call has just handed it over."""
        if self.returned:
            returned, caller, origin = self.returned
            if caller is frame and returned == value:
                return origin
        return position(frame, line or frame.f_lineno)

    def note_ending(self, error: BaseException) -> None:
        sys.settrace(None)
        status = error.code if isinstance(error, SystemExit) else error
        if status is None or status == 0:
            return
        frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
        self.answer.update(chain=chain_of(error), met=self.met, origin=self.origin_of(status, frame, line))

    def exit_at_once(self, status: int) -> NoReturn:
        """Stands in for os._exit, which would leave no answer."""
        sys.settrace(None)
        if status:
            origin = self.origin_of(status, sys._getframe(1))
            chain = [describe(SystemExit(status)), *chain_of(sys.exc_info()[1])]
            self.answer.update(chain=chain, met=self.met, origin=origin)
        self.finish(status)

    def finish(self, status: int) -> NoReturn:
        if os.getpid() == self.pid:
            with open(self.answer_path, "w", encoding="utf-8") as stream:
                json.dump(self.answer, stream)
        self.real_exit(status)  # the program may have left a thread running


def run(kind: str, target: str, launcher: str) -> None:
    sys.argv = [launcher, "--help"]
    if kind == "module":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
        return
    sys.path.insert(0, os.path.dirname(launcher))
    if kind == "file":
        runpy.run_path(launcher, run_name="__main__")
        return
    module, _, attribute = target.partition(":")
    function: Any = importlib.import_module(module)
    for name in attribute.split("."):
        function = getattr(function, name)
    sys.exit(function())


def main() -> None:
    request_path, answer_path = sys.argv[1:]
    with open(request_path, encoding="utf-8") as stream:
        request = json.load(stream)
    for name in DESKTOP:
        os.environ.pop(name, None)
    watcher = Watcher(request["own_files"], answer_path)
    vars(os)["_exit"] = watcher.exit_at_once
    sys.addaudithook(watcher.audit)
    try:
        if request["kind"] == "version":
            version = getattr(importlib.import_module(request["target"]), "__version__", None)
            if isinstance(version, str):
                watcher.answer["version"] = version
        else:
            sys.settrace(watcher.trace_call)
            run(request["kind"], request["target"], request["launcher"])
    except BaseException as error:
        watcher.note_ending(error)
    watcher.finish(0)


if __name__ == "__main__":
    main()
