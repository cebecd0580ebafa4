"""Finding which lower bounds are wrong, and the first release that works, in a logarithmic number of trials."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from packaging.version import Version


class Outcome(Enum):
    WORKS = auto()
    FAILS = auto()
    DOES_NOT_INSTALL = auto()  # which says nothing about the wheel


Versions = Mapping[str, Version]
Attempt = Callable[[Versions], Outcome]  # tries these exact versions, with the newest of everything else


class Culprit(NamedTuple):
    name: str
    beside: Versions  # the other old versions with which it was found not to work


class Boundary(NamedTuple):
    first_working: Version
    last_failing: Version | None  # None if the older releases only did not install


def find_culprit(lowest: Versions, attempt: Attempt) -> Culprit:
    """Find one dependency to blame, given that `lowest` does not work and the newest versions do.

    Dependencies are made old one after another, and the first whose turn breaks the wheel is to blame. This also
    finds one that fails only beside another old one.
    """
    items = list(lowest.items())
    working = 0
    failing = len(items)
    while failing - working > 1:
        middle = (working + failing) // 2
        if attempt(dict(items[:middle])) is Outcome.WORKS:
            working = middle
        else:
            failing = middle
    name, _ = items[working]
    return Culprit(name, dict(items[:working]))


def find_boundary(releases: Sequence[Version], attempt: Callable[[Version], Outcome]) -> Boundary:
    """Find the first release that works. `releases` run from one that does not work to one that is known to.

    A release that does not install says nothing about its neighbours, so both ends of a run of them are found by
    halving. Only a few more trials look inside the run, which keeps the count logarithmic.
    """
    last_failing = releases[0] if attempt(releases[0]) is Outcome.FAILS else None
    low = 0
    high = len(releases) - 1
    uninstallable: list[int] = []
    spare = len(releases).bit_length()
    while True:
        marks = [low, *sorted(position for position in uninstallable if low < position < high), high]
        gaps = [range(start + 1, stop) for start, stop in pairwise(marks)]
        gap = gaps[-1] or gaps[0]
        if not gap and spare:
            spare -= 1
            gap = max(gaps, key=len)
        if not gap:
            return Boundary(releases[high], last_failing)
        middle = gap[len(gap) // 2]
        outcome = attempt(releases[middle])
        if outcome is Outcome.WORKS:
            high = middle
        elif outcome is Outcome.FAILS:
            low = middle
            last_failing = releases[middle]
        else:
            uninstallable.append(middle)
