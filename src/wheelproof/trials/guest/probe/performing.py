"""Doing what one task asks: importing a module, or taking a name from it."""

from __future__ import annotations

import sys

from wheelproof.trials.guest.probe.describing import error_stack, missing_module, missing_module_behind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from wheelproof.trials.guest.probe.recording import Task


def perform(task: Task) -> None:
    import_regardless(task["before"])
    module = task["module"]
    name = task["name"]
    if task["kind"] == "exports":
        take_exports(module)
    elif not name:
        __import__(module)
    elif task["kind"] == "plugin":
        take_as_plugin(module, name)
    else:
        scope = take_as_launcher(module, name.partition(".")[0])
        if task["kind"] == "script":
            require_launchable(name, eval(name, scope))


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


def take_as_plugin(module: str, name: str) -> None:
    """Follow a dotted name from its module, as EntryPoint.load does."""
    __import__(module)
    found = sys.modules[module]
    for part in name.split("."):
        found = getattr(found, part)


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
