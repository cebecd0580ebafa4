"""Finding which lower bounds are wrong, and the first release that works, in a logarithmic number of trials."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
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
    """Find the first release that works. `releases` run from one that does not work to one that is known to."""
    oldest, *between, first_working = releases
    last_failing = oldest if attempt(oldest) is Outcome.FAILS else None
    while between:
        middle = len(between) // 2
        version = between[middle]
        outcome = attempt(version)
        if outcome is Outcome.WORKS:
            first_working = version
            between = between[:middle]
        elif outcome is Outcome.FAILS:
            last_failing = version
            between = between[middle + 1 :]
        elif last_failing is None:  # so far, old releases only do not install, and this is one more of them
            between = between[middle + 1 :]
        else:
            del between[middle]
    return Boundary(first_working, last_failing)
