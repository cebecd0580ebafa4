"""`lock --check` on the command line, which repeats its last pass while nothing that it read has changed.

The check runs on every commit, and most of its time goes on imports. So this file imports little.
"""

from __future__ import annotations

import hashlib
import json
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from wheelproof.index.cache import Cache
from wheelproof.model.report import Report, Step
from wheelproof.system.watching import ABSENT, UNKNOWABLE, Reads, changed_since, content_of, kind_of, stamp_of, watching

if TYPE_CHECKING:
    from wheelproof.project.settings import Settings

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
    strict: bool


def check(**arguments: Any) -> Report:
    """What `lock(**arguments)` reports, where they ask for a check."""
    key = repr((os.getcwd(), sys.executable, sorted(arguments.items())))
    if repeated := _repeated(_usual_cache(arguments), key):
        return repeated
    settings = _settings(arguments)
    cache = Cache(settings.cache_dir)
    if repeated := _repeated(cache, key):
        return repeated
    with watching() as reads:
        from wheelproof.commands.lock import lock

        report = lock(**arguments)
    depends_on_time = _settings(arguments) != settings  # as with exclude-newer = "7d"
    if depends_on_time or not _is_plain_pass(report):
        return report
    if passed := _pass_of(report, reads, settings, cache):
        cache.write(_KIND, key, json.dumps(passed).encode())
    return report


def _usual_cache(arguments: dict[str, Any]) -> Cache:
    """The cache, unless pyproject.toml names another. Loading the settings would add a sixth to a repeated check."""
    named = arguments.get("cache_dir") or os.environ.get("WHEELPROOF_CACHE_DIR")
    if not named:
        return Cache(None)
    return Cache(Path(named))


def _settings(arguments: dict[str, Any]) -> Settings:
    from wheelproof.project.loading import load_settings
    from wheelproof.project.settings import DECLARATIONS

    options = {name: value for name, value in arguments.items() if name in DECLARATIONS}
    return load_settings(arguments["project"], options)


def _repeated(cache: Cache, key: str) -> Report | None:
    """The report of the last pass, if it still holds."""
    data = cache.read(_KIND, key)
    if not data:
        return None
    last: _Pass = json.loads(data)
    if not _still_holds(last):
        return None
    log.debug("nothing that the last check read has changed")
    return _report_of(last)


def _circumstances() -> str:
    """A digest of what a check depends on besides its arguments and files."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _PASSING_VARIABLES)
    described = ascii((variables, sys.version, _machine(), stamp_of(__file__)))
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


def _still_holds(last: _Pass) -> bool:
    if last.get("circumstances") != _circumstances():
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
        circumstances=_circumstances(),
        contents=contents,
        kinds={path: kind_of(path) for path in reads.probed - contents.keys()},
        stamps=stamps,
        steps=[_stored(step) for step in report.steps],
        notes=list(report.notes),
        strict=report.strict,
    )


def _contents(paths: set[str], root: Path) -> dict[str, str]:
    """Each path's content, and the names beside each file: a new neighbour, such as a move's journal, may matter."""
    contents = {path: content_of(path) for path in paths}
    files = [path for path in paths if contents[path] != ABSENT and not os.path.isdir(path)]
    for folder in {str(root), *map(os.path.dirname, files)}:
        contents[folder] = content_of(folder)
    return contents


def _code_files() -> list[str]:
    """The files of the loaded modules. `sys.version` stands for those of the standard library."""
    files = []
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None)
        if isinstance(file, str) and name.partition(".")[0] not in sys.stdlib_module_names:
            files.append(file)
    return files


def _stored(step: Step) -> dict[str, Any]:
    return {"name": step.name, "reason": step.reason, "subject": step.subject, "targets": step.targets}


def _report_of(last: _Pass) -> Report:
    steps = tuple(
        Step(step["name"], "passed", step["reason"], subject=step["subject"], targets=tuple(step["targets"]))
        for step in last["steps"]
    )
    return Report("lock", steps=steps, notes=tuple(last["notes"]), strict=last["strict"])
