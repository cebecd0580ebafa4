"""`lock --check` on the command line, which repeats its last pass while nothing that it read has changed.

The check runs on every commit, and most of its time goes on imports. So this file imports little.
"""

import hashlib
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any, TypedDict

from wheelproof.index.cache import Cache
from wheelproof.model.report import Report, Step
from wheelproof.project.loading import load_settings
from wheelproof.project.settings import DECLARATIONS, Settings
from wheelproof.system.watching import ABSENT, UNKNOWABLE, Reads, changed_since, content_of, kind_of, stamp_of, watching

_KIND = "checks"
# A shell or a git hook changes these from one call to the next.
_PASSING_VARIABLES = frozenset({"_", "OLDPWD", "SHLVL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "GIT_INDEX_FILE"})

log = logging.getLogger(__name__)


class _Pass(TypedDict):
    """A check that passed, and all that it depended on."""

    circumstances: str
    contents: dict[str, str]  # the user's files and folders
    kinds: dict[str, str]  # the paths that were only looked for
    stamps: dict[str, str]  # the cache's entries, and our own code
    steps: list[dict[str, Any]]
    notes: list[str]


def check(**arguments: Any) -> Report:
    """What `lock(**arguments)` reports, where they ask for a check."""
    options = {name: value for name, value in arguments.items() if name in DECLARATIONS}
    settings = load_settings(arguments["project"], options)
    cache = Cache(settings.cache_dir)
    key = repr((os.getcwd(), sys.executable, sorted(arguments.items())))
    last = _last_pass(cache, key)
    if last and _still_holds(last, settings):
        log.debug("nothing that the last check read has changed")
        return _report_of(last, settings)
    with watching() as reads:
        from wheelproof.commands.lock import lock

        report = lock(**arguments)
    if _is_plain_pass(report) and (passed := _pass_of(report, reads, settings, cache)):
        cache.write(_KIND, key, json.dumps(passed).encode())
    return report


def _last_pass(cache: Cache, key: str) -> _Pass | None:
    data = cache.read(_KIND, key)
    if not data:
        return None
    last: _Pass = json.loads(data)
    return last


def _circumstances(settings: Settings) -> str:
    """A digest of what a check depends on besides files."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _PASSING_VARIABLES)
    described = ascii((settings, variables, sys.version, _machine(), stamp_of(__file__)))
    return hashlib.sha256(described.encode()).hexdigest()


def _machine() -> tuple[object, ...]:
    """What decides the default platform."""
    if sys.platform == "win32":
        return ()
    system = os.uname()
    try:
        return (system.machine, system.release, os.confstr("CS_GNU_LIBC_VERSION"))
    except (ValueError, OSError):  # the C library is not glibc
        return (system.machine, system.release)


def _still_holds(last: _Pass, settings: Settings) -> bool:
    if last.get("circumstances") != _circumstances(settings):
        return False
    if any(stamp_of(path) != stamp for path, stamp in last["stamps"].items()):
        return False
    if any(kind_of(path) != kind for path, kind in last["kinds"].items()):
        return False
    return all(content_of(path) == content for path, content in last["contents"].items())


def _is_plain_pass(report: Report) -> bool:
    """Whether the report is no more than passed steps and notes."""
    plain = Report(report.command, steps=report.steps, notes=report.notes, strict=report.strict)
    return report == plain and all(step.status == "passed" for step in report.steps)


def _pass_of(report: Report, reads: Reads, settings: Settings, cache: Cache) -> _Pass | None:
    """The pass to remember, unless it rests on something that cannot be compared later."""
    if reads.went_outside:
        return None
    cached = {path for path in reads.paths if Path(path).is_relative_to(cache.root)}
    entries = {path for path in cached if not os.path.isdir(path)}
    contents = _contents(reads.paths - cached, settings.root)
    stamps = {path: stamp_of(path) for path in (*entries, *_code_files())}
    if UNKNOWABLE in contents.values():
        return None
    if any(changed_since(path, reads.started_ns) for path in (*contents, *stamps)):
        return None
    return _Pass(
        circumstances=_circumstances(settings),
        contents=contents,
        kinds={path: kind_of(path) for path in reads.probed - contents.keys()},
        stamps=stamps,
        steps=[_stored(step) for step in report.steps],
        notes=list(report.notes),
    )


def _contents(paths: set[str], root: Path) -> dict[str, str]:
    """Each path's content, and the names beside each file: a new neighbour, such as a move's journal, may matter."""
    contents = {path: content_of(path) for path in paths}
    files = [path for path in paths if contents[path] != ABSENT and not os.path.isdir(path)]
    for folder in {str(root), *map(os.path.dirname, files)}:
        contents[folder] = content_of(folder)
    return contents


def _code_files() -> list[str]:
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str)]


def _stored(step: Step) -> dict[str, Any]:
    return {"name": step.name, "reason": step.reason, "subject": step.subject, "targets": step.targets}


def _report_of(last: _Pass, settings: Settings) -> Report:
    steps = tuple(
        Step(step["name"], "passed", step["reason"], subject=step["subject"], targets=tuple(step["targets"]))
        for step in last["steps"]
    )
    return Report("lock", steps=steps, notes=tuple(last["notes"]), strict=settings.strict)
