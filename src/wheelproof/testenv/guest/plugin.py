"""Copied into the environment for the user's tests: it keeps the checkout from shadowing the wheel, and reports.

A .pth file calls `pin`, so that it also holds in the processes that the tests start. That imports this module
before pytest does, which would warn of it but for this word: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RESULTS_VARIABLE = "WHEELPROOF_PYTEST_RESULTS"
CACHE_VARIABLE = "WHEELPROOF_PYTEST_CACHE"
SELECTION_FILE = "_wheelproof_selection"  # beside this one; a line for each test to run. Without it, all run
_LONGEST_CAPTURE = 10_000
_results: list[str] = []
_roots: list[str] = []
_pinned: list[str] = []


class _NamespacePath(list):  # type: ignore[type-arg]
    """A fixed search path. importlib.resources accepts a namespace package's only if its repr has this name."""

    def __repr__(self) -> str:
        return f"_NamespacePath({list(self)!r})"


def pin(names: list[str], borrowed: dict[str, str]) -> None:
    """Take the top-level `names` from site-packages, and each `borrowed` module of test code from its folder.

    PathFinder itself is changed, since pytest puts its own finder first and asks PathFinder for plugins' modules.
    """
    _pinned.extend(names)
    site = os.path.dirname(__file__)
    find_on_path = PathFinder.find_spec

    def find_spec(cls: object, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        folder = None
        if name in names and path is None:
            folder = site
        if name in borrowed and ("." in name or path is None):
            folder = borrowed[name]
        spec = find_on_path(name, [folder]) if folder else None
        if not folder or not spec:
            return find_on_path(name, path, target)
        if spec.submodule_search_locations is not None and spec.origin is None:
            # A namespace package would otherwise look along sys.path again.
            spec.submodule_search_locations = _NamespacePath([os.path.join(folder, name.rpartition(".")[2])])
        return spec

    PathFinder.find_spec = classmethod(find_spec)  # type: ignore[method-assign,assignment]


def guard(hidden: dict[str, list[str]], watched: dict[str, list[str]], log: str) -> None:
    """Look for no `hidden` module in its folders, and write to `log` each `watched` one that is found in its own."""
    find_on_path = PathFinder.find_spec

    def find_spec(cls: object, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is None and name in hidden:
            path = [entry for entry in sys.path if not _is_in_any(entry, hidden[name])]
        spec = find_on_path(name, path, target)
        if spec and name in watched and _is_found_in(spec, watched[name]):
            _append(log, name)
        return spec

    PathFinder.find_spec = classmethod(find_spec)  # type: ignore[method-assign,assignment]


def _append(log: str, line: str) -> None:
    try:
        with open(log, "a", encoding="utf-8") as stream:
            stream.write(line + "\n")
    except OSError:  # an environment that was kept outlives the log's folder
        return


def _is_in_any(entry: object, folders: list[str]) -> bool:
    if not isinstance(entry, (str, os.PathLike)):
        return False
    try:
        return any(os.path.samefile(entry or os.curdir, folder) for folder in folders if os.path.isdir(folder))
    except OSError:
        return False


def _is_found_in(spec: ModuleSpec, folders: list[str]) -> bool:
    locations = spec.submodule_search_locations or [spec.origin or ""]
    return any(_is_in_any(os.path.dirname(location), folders) for location in locations)


def _import_pinned_by_name() -> None:
    """With `--import-mode=importlib`, pytest would load a test's parent packages straight from the checkout's files."""
    internals: Any = sys.modules.get("_pytest.pathlib")
    by_path = getattr(internals, "_import_module_using_spec", None)
    if not by_path:  # older versions leave the parents alone
        return

    def load(module_name: str, *arguments: Any, **keywords: Any) -> Any:
        if module_name.partition(".")[0] in _pinned:
            return import_module(module_name)
        return by_path(module_name, *arguments, **keywords)

    internals._import_module_using_spec = load


def pytest_addoption(parser: Any) -> None:
    _import_pinned_by_name()  # this is the earliest hook, before any conftest.py
    # A new default keeps the cache out of the checkout, and the `cache` fixture still works.
    if folder := os.environ.get(CACHE_VARIABLE):
        parser.addini("cache_dir", help="Cache directory path", default=folder)


def pytest_configure(config: Any) -> None:
    # Taken out of the environment, so that xdist's workers and nested runs do not report a second time.
    if path := os.environ.pop(RESULTS_VARIABLE, None):
        _results.append(path)
        _roots.append(str(getattr(config, "rootpath", None) or config.rootdir))
    os.environ.pop(CACHE_VARIABLE, None)


def is_among(test: str, names: set[str]) -> bool:
    """Whether a test is named itself, or by its class, its file or a folder."""
    return test in names or any(test[:end] in names for end, mark in enumerate(test) if mark in ":/")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    path = os.path.join(os.path.dirname(__file__), SELECTION_FILE)
    if os.path.exists(path):
        with open(path, encoding="utf-8") as stream:
            selection = set(stream.read().split("\n"))
        items[:] = [item for item in items if is_among(item.nodeid, selection)]


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        _record(report)


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        _record(report)


def _record(report: Any) -> None:
    import json

    if not _results:
        return
    file, line = _place(report)
    row = {
        "name": report.nodeid,
        "outcome": report.outcome,
        "duration": getattr(report, "duration", 0.0),
        "message": _message(report),
        "output": report.longreprtext if report.failed else "",
        "captured": _captured(report),
        "file": os.path.join(_roots[0], file),
        "line": line,
    }
    for path in _results:
        with open(path, "a", encoding="utf-8") as stream:
            stream.write(json.dumps(row) + "\n")


def _captured(report: Any) -> str:
    if not report.failed:
        return ""
    return "\n".join(f"--- {title} ---\n{text[-_LONGEST_CAPTURE:]}" for title, text in report.sections)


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
