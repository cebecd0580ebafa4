"""A project's first settings: its Pythons and platforms, and the inputs and locks that it already has."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from wheelproof.model.locks import Header
from wheelproof.model.targets import ALIASES, LATE_PATCH, OLDEST_MINOR, YEAR_OF_3_0, Platform, Python
from wheelproof.project.config_files import text_of
from wheelproof.project.layout import WHEEL, Layout, header_of, is_compiled
from wheelproof.project.main_lock import MAIN_NAMES, TOOL_NAMES
from wheelproof.project.project import Project
from wheelproof.scaffold.suite_tools import included_by
from wheelproof.system.files import relative

_ALIAS_BY_TAG = {tag: alias for alias, tag in ALIASES.items()}
_RELEASE_MONTH = 10
_PINNED = re.compile(r"(?m)^(?:cpython[-@])?3\.(\d{1,2})\b")
_NAMED_RELEASE = re.compile(r"3\.(\d{1,2})(?:\.(\d{1,2}))?")


@dataclass(frozen=True)
class AdoptedLock:
    name: str
    input: Path
    output: Path | None = None
    pythons: tuple[Python, ...] = ()
    groups: Sequence[str] = ()
    constrained_by: Sequence[str] = ()


@dataclass(frozen=True)
class FirstSettings:
    text: str  # the [tool.wheelproof] tables
    left_out: list[str]  # the Pythons that requires-python allows, but that are not installed
    locks: list[AdoptedLock]
    guesses: list[str]


def first_settings(
    project: Project,
    requires_python: str,
    is_installed: Callable[[Python], bool],
    carried: Mapping[str, Any] | None = None,
    *,
    classified: Sequence[int] = (),
    more_locks: Sequence[AdoptedLock] = (),
) -> FirstSettings:
    """The settings that suit a project which has none. `carried` has those that come from other tools."""
    adopted = [*adopted_locks(project.layout), *more_locks]
    headers = project.headers()
    allowed = allowed_pythons(requires_python, classified, project.host.python, is_installed)
    # A target with no interpreter would make the very first run incomplete.
    installed = list(filter(is_installed, allowed))
    usable = _locked_pythons(headers, adopted) + installed
    chosen = project.settings.chosen_pythons
    pythons = chosen or usable or allowed[:1] or [project.host.python.series]
    left_out = []
    if not chosen:
        left_out = [str(python) for python in allowed if python not in pythons]
    lines = [
        "[tool.wheelproof]",
        _python_line(pythons, left_out),
        _platforms_line(project, headers),
        *setting_lines(carried or {}),
    ]
    for lock in adopted:
        lines.extend(_lock_table(lock, project.settings.root))
    guesses = []
    if not chosen and not requires_python and not _locked_pythons(headers, adopted):
        basis = "from the classifiers" if allowed else "which runs wheelproof, since the project names none"
        guesses.append(f"Python {', '.join(map(str, pythons))}, {basis}")
    if not project.settings.chosen_platforms and not any(header.platforms for header in headers):
        guesses.append("that the only platform is this machine's; add the others to `platforms`")
    return FirstSettings("\n".join(lines) + "\n", left_out, adopted, guesses)


def setting_lines(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value, default=str, ensure_ascii=False)}" for key, value in settings.items()]


def adopted_locks(layout: Layout) -> Iterator[AdoptedLock]:
    """Inputs that the defaults would miss, and locks that other tools keep beside an input."""
    paths = set(layout.root.glob("*requirements*.in"))
    paths.update(layout.inputs_folder.glob("*.in"))
    stems = [path.stem for path in paths]
    for path in sorted(paths):
        if layout.leaves_out(path):
            continue
        name = path.stem
        if path.parent == layout.root and stems.count(name) > 1:
            name = f"root-{name}"
        if lock := _lock_beside(name, path):
            yield lock
        elif path.parent != layout.inputs_folder:
            yield AdoptedLock(name, path)


def only_included(layout: Layout, tools: Path | None, *, is_application: bool) -> list[Path]:
    """The inputs that are parts of others, and have no lock yet. An application keeps the one that it runs with."""
    inputs = sorted({*layout.root.glob("*requirements*.in"), *layout.inputs_folder.glob("*.in")})
    main = next((path for name in MAIN_NAMES for path in inputs if path.stem == name), None)
    included = set() if is_application else {tools}
    for path in inputs:
        is_deployed = not is_application or path.stem not in TOOL_NAMES
        included.update(part for part, constrains in included_by(path).items() if constrains or is_deployed)
    has_lock = {path for spec in layout.specs() if spec.name == WHEEL or layout.existing(spec) for path in spec.inputs}
    kept = has_lock | {main} if is_application else has_lock
    return [path for path in inputs if path in included and path not in kept and not _lock_beside("", path)]


def _lock_beside(name: str, path: Path) -> AdoptedLock | None:
    """The lock next to an input: a file for each Python, or else a single one."""
    numbered = sorted(path.parent.glob(f"{path.stem}_lock_3_*.txt"))
    if numbered:
        headers = map(header_of, numbered)
        pythons = tuple(header.python for header in headers if header.python)
        template = path.with_name(f"{path.stem}_lock_{{python}}.txt")
        return AdoptedLock(name, path, template, pythons)
    for output in (path.with_suffix(".txt"), path.with_name(f"{path.stem}_lock.txt")):
        if is_compiled(output):
            return AdoptedLock(name, path, output)
    return None


def _locked_pythons(headers: Sequence[Header], adopted: Sequence[AdoptedLock]) -> list[Python]:
    pythons = [header.python for header in headers if header.python]
    for lock in adopted:
        pythons.extend(lock.pythons)
    return pythons


def _python_line(pythons: Sequence[Python], left_out: Sequence[str]) -> str:
    versions = [str(python) for python in sorted(set(pythons))]
    line = f"python = {json.dumps(versions)}"
    if left_out:
        line += f"  # requires-python also allows {', '.join(left_out)}"
    return line


def _platforms_line(project: Project, headers: Sequence[Header]) -> str:
    recorded = [platform for header in headers for platform in header.platforms]
    if platforms := project.settings.chosen_platforms or recorded:
        return f"platforms = {_platform_array(platforms)}"
    own = _platform_array([project.host.platform.at_floor])
    return f'platforms = {own}  # any of "linux", "macos", "windows"'


def _platform_array(platforms: Sequence[Platform]) -> str:
    tags = map(str, sorted(set(platforms)))
    return json.dumps([_ALIAS_BY_TAG.get(tag, tag) for tag in tags])


def _lock_table(lock: AdoptedLock, root: Path) -> Iterator[str]:
    yield ""
    yield f"[tool.wheelproof.locks.{json.dumps(lock.name)}]"
    yield f"inputs = [{json.dumps(relative(lock.input, root))}]"
    if lock.groups:
        yield f"groups = {json.dumps(lock.groups)}"
    if lock.constrained_by:
        yield f"constrained-by = {json.dumps(lock.constrained_by)}"
    if lock.output:
        yield f"output = {json.dumps(relative(lock.output, root))}"


def newest_released(day: date) -> int:
    """The minor version of the newest Python on a day. One comes out each October (PEP 602)."""
    minor = day.year - YEAR_OF_3_0
    if day.month <= _RELEASE_MONTH:
        return minor - 1
    return minor


def allowed_pythons(
    requires_python: str,
    classified: Sequence[int],
    running: Python,
    is_installed: Callable[[Python], bool],
) -> list[Python]:
    """Those that the range allows, up to the newest that is released, classified or installed.

    With no range, those of the classifiers.
    """
    if not requires_python:
        return [Python(minor) for minor in classified if minor >= OLDEST_MINOR]
    newest = max(newest_released(date.today()), running.minor, *classified)
    if Python(newest + 1).satisfies(requires_python) and is_installed(Python(newest + 1)):
        newest += 1
    every = _in_range(requires_python, running)
    # A range may begin with a Python that is still to come.
    return [python for python in every if python.minor <= newest] or every[:1]


def _in_range(requires_python: str, running: Python) -> list[Python]:
    """Each series in the range, or one release of it if the range ends within the series."""
    named = [Python(int(minor), int(patch or 0)) for minor, patch in _NAMED_RELEASE.findall(requires_python)]
    releases = [running, *named]
    pythons = []
    for minor in range(OLDEST_MINOR, LATE_PATCH):
        candidates = [Python(minor), *(release for release in releases if release.minor == minor)]
        allowed = [python for python in candidates if python.satisfies(requires_python)]
        pythons.extend(allowed[:1])
    return pythons


def pinned_python(root: Path) -> Python | None:
    """The series that .python-version names first."""
    match = _PINNED.search(text_of(root / ".python-version"))
    if not match or int(match[1]) < OLDEST_MINOR:
        return None
    return Python(int(match[1]))
