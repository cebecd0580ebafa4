"""Copied into the environment for the user's tests: it keeps the checkout from shadowing the wheel, and reports.

A .pth file calls `pin`, so that it also holds in the processes that the tests start.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RESULTS_VARIABLE = "WHEELPROOF_PYTEST_RESULTS"
_results: list[str] = []


class _InstalledFirst:
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [os.path.dirname(__file__)]) if name in self._names else None
        if spec and spec.submodule_search_locations is not None:
            # A namespace package would otherwise look along sys.path again.
            spec.submodule_search_locations = [os.path.join(os.path.dirname(__file__), name)]
        return spec


def pin(names: list[str]) -> None:
    sys.meta_path.insert(0, _InstalledFirst(names))


def pytest_configure(config: Any) -> None:
    # Taken out of the environment, so that xdist's workers and nested runs do not report a second time.
    _results.extend(filter(None, [os.environ.pop(RESULTS_VARIABLE, None)]))


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        _record(report)


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        _record(report)


def _record(report: Any) -> None:
    import json

    file, line = _place(report)
    row = {
        "name": report.nodeid,
        "outcome": report.outcome,
        "duration": getattr(report, "duration", 0.0),
        "message": _message(report),
        "file": file,
        "line": line,
    }
    for path in _results:
        with open(path, "a", encoding="utf-8") as stream:
            stream.write(json.dumps(row) + "\n")


def _message(report: Any) -> str:
    if isinstance(report.longrepr, tuple):  # a skip
        _, _, reason = report.longrepr
        return str(reason)
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    lines = report.longreprtext.splitlines()
    marked = [line[1:] for line in lines if line.startswith("E ")]
    return "\n".join(marked or lines[-3:])


def _place(report: Any) -> tuple[str, int | None]:
    """The line that failed if it is in the test's own file, and otherwise the test's first line."""
    file, line, _ = getattr(report, "location", None) or (report.fspath, None, None)
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash and crash.path.endswith(str(file)):
        return str(file), crash.lineno
    if line is None:
        return str(file), None
    return str(file), line + 1
