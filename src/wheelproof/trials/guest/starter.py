"""Starts Python as a user would, then makes a script's imports. It runs in the environment under test, with -S.

The first argument is a JSON file with the request. What fails is written to the second, as JSON. Only the standard
library of Python 3.8 may be used.
"""

from __future__ import annotations

import json
import os
import site
import sys
import traceback
from typing import Any

failures: list[dict[str, Any]] = []


def note(step: str, error: BaseException) -> None:
    frames = [[frame.filename, frame.lineno] for frame in traceback.extract_tb(error.__traceback__)]
    missing = ""
    if isinstance(error, ModuleNotFoundError):
        missing = error.name or ""
    failures.append(
        {
            "step": step,
            "text": f"{type(error).__name__}: {error}",
            "missing": missing,
            "is_import_error": isinstance(error, ImportError),
            "line": getattr(error, "lineno", None),
            "frames": frames,
        }
    )


def refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    is_connection = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    # Windows makes its pairs over loopback, and asyncio's event loop needs one.
    if is_connection and not sys._getframe(1).f_code.co_name.endswith("socketpair"):
        raise OSError("the network is off during this check")


def run_hook(line: str) -> None:
    """Stand in for `exec` in the site module, which would only print a hook's exception."""
    scope = dict(sys._getframe(1).f_locals)
    sitedir = scope.get("sitedir")  # noqa: F841  (setuptools' namespace hooks read it from their caller's frame)
    try:
        exec(line, vars(site), scope)
    except Exception as error:
        note(line.rstrip(), error)
        raise


def start() -> bool:
    vars(site)["exec"] = run_hook
    try:
        site.main()
    except BaseException as error:
        note("start", error)
        return False
    return True


def check_script(path: str, statements: list[str]) -> None:
    try:
        with open(path, "rb") as script:
            compile(script.read(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        note("compile", error)
        return
    sys.argv = [path]
    for statement in statements:
        try:
            exec(statement, {})
        except BaseException as error:
            note(statement, error)


def main() -> None:
    request_path, answer_path = sys.argv[1:]
    with open(request_path, encoding="utf-8") as stream:
        request = json.load(stream)
    sys.addaudithook(refuse_network)
    if start() and request["script"]:
        check_script(request["script"], request["statements"])
    with open(answer_path, "w", encoding="utf-8") as stream:
        json.dump(failures, stream)
    os._exit(0)  # an import may have left a thread running


if __name__ == "__main__":
    main()
