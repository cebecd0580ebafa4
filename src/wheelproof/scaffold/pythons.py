"""The Pythons that a project allows. The newest comes from the calendar, the project and the machine."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from wheelproof.model.targets import LATE_PATCH, OLDEST_MINOR, Python
from wheelproof.project.config_files import text_of

_YEAR_OF_3_0 = 2011  # had there always been one release a year
_RELEASE_MONTH = 10
_PINNED = re.compile(r"(?m)^(?:cpython[-@])?3\.(\d{1,2})\b")
_NAMED_RELEASE = re.compile(r"3\.(\d{1,2})(?:\.(\d{1,2}))?")


def newest_released(day: date) -> int:
    """The minor version of the newest Python on a day. One comes out each October (PEP 602)."""
    minor = day.year - _YEAR_OF_3_0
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
