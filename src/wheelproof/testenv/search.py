"""Finding the dependency and the release that make a check fail, in a logarithmic number of attempts."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from packaging.version import Version

from wheelproof.model.findings import Defect, Finding
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.text import some
from wheelproof.project.context import Context
from wheelproof.testenv.environment import environment_for
from wheelproof.testenv.selection import select
from wheelproof.testenv.spec import LOWEST, EnvSpec, Resolved, as_bounds

Versions = Mapping[str, Version]
Failures = Callable[[EnvSpec], Sequence[Finding]]
_log = logging.getLogger(__name__)


class Verdict(Enum):
    WORKS = auto()
    FAILS = auto()
    DOES_NOT_INSTALL = auto()  # which says nothing about the wheel


Trying = Callable[[Versions], Verdict]  # tries these exact versions, with the newest of everything else


class Culprit(NamedTuple):
    name: str
    beside: Versions  # the other old versions with which it was found not to work


class Boundary(NamedTuple):
    first_working: Version
    last_failing: Version | None  # None if the releases before it only did not install
    tried: Mapping[Version, Verdict]


def find_culprit(lowest: Versions, attempt: Trying) -> Culprit:
    """Find one dependency to blame, given that `lowest` does not work and the newest versions do.

    Dependencies are made old one after another, and the first whose turn breaks the wheel is to blame. This also
    finds one that fails only beside another old one.
    """
    items = list(lowest.items())
    working = 0
    failing = len(items)
    while failing - working > 1:
        middle = (working + failing) // 2
        if attempt(dict(items[:middle])) is Verdict.WORKS:
            working = middle
        else:
            failing = middle
    name, _ = items[working]
    return Culprit(name, dict(items[:working]))


def find_boundary(releases: Sequence[Version], attempt: Callable[[Version], Verdict]) -> Boundary:
    """Find the first release that works. `releases` run from one that does not work to one that is known to.

    A release that does not install says nothing about its neighbours, so both ends of a run of them are found by
    halving. Only a few more attempts look inside the run, which keeps the count logarithmic.
    """
    tried = {releases[0]: attempt(releases[0]), releases[-1]: Verdict.WORKS}
    last_failing = releases[0] if tried[releases[0]] is Verdict.FAILS else None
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
            return Boundary(releases[high], last_failing, tried)
        middle = gap[len(gap) // 2]
        outcome = tried[releases[middle]] = attempt(releases[middle])
        if outcome is Verdict.WORKS:
            high = middle
        elif outcome is Verdict.FAILS:
            low = middle
            last_failing = releases[middle]
        else:
            uninstallable.append(middle)


@dataclass
class VersionSearch:
    """Tries one environment with other versions of its dependencies, for any check.

    `failures` runs the check in an environment, and gives the errors that the search is about.
    """

    context: Context
    spec: EnvSpec  # with the newest dependencies
    failures: Failures
    tried: dict[EnvSpec, Sequence[Finding] | None] = field(default_factory=dict)  # None where it did not install

    @property
    def newest(self) -> dict[str, Version]:
        return self.direct_versions(self.spec)

    @property
    def oldest(self) -> EnvSpec:
        return replace(self.spec, dependencies=LOWEST)

    def stated(self, name: str) -> list[Requirement]:
        """The wheel's own requirements on a package."""
        return select(self.context, self.spec).stated_by(self.spec.package.name, name)

    def direct_versions(self, spec: EnvSpec) -> dict[str, Version]:
        selection = select(self.context, spec)
        pins = sorted((pin for pin in selection.evidence_by_pin if not pin.archive), key=lambda pin: pin.name)
        return {
            pin.name: pin.version for pin in pins if pin.version and selection.stated_by(spec.package.name, pin.name)
        }

    def releases(self, name: str) -> list[Version]:
        """The releases to choose among, oldest first. If any has a wheel, those that have none are left out."""
        view = select(self.context, self.spec).view
        versions = [version for version in reversed(view.index.project(name).versions) if not version.is_prerelease]
        files = [
            view.best(name, version) for version in versions if all(each.allows(version) for each in self.stated(name))
        ]
        usable = [file for file in files if file and file.yanked is None]
        return [file.version for file in [file for file in usable if file.is_wheel] or usable if file.version]

    def with_exactly(self, versions: Versions) -> EnvSpec:
        """The environment with these versions, and the newest of everything else."""
        if versions.items() <= self.newest.items():
            return self.spec
        with contextlib.suppress(Defect):
            if versions.keys() == self.newest.keys() and versions == self.direct_versions(self.oldest):
                return self.oldest
        preferred = [
            *select(self.context, self.spec).evidence_by_pin,
            *itertools.starmap(Pin, sorted(versions.items())),
        ]
        return replace(
            self.spec, dependencies=Resolved(bounds=as_bounds(versions, "=="), preferred=tuple(preferred)), keep=False
        )

    def attempt(self, versions: Versions) -> Verdict:
        failures = self.failures_with(versions)
        if failures is None:
            return Verdict.DOES_NOT_INSTALL
        return Verdict.FAILS if failures else Verdict.WORKS

    def failures_with(self, versions: Versions) -> Sequence[Finding] | None:
        spec = self.with_exactly(versions)
        if spec not in self.tried:
            _log.info("trying %s", listed(versions))
        return self.failures_in(spec)

    def failures_in(self, spec: EnvSpec) -> Sequence[Finding] | None:
        if spec not in self.tried:
            try:
                self.tried[spec] = self.failures(spec) if self.installs(spec) else None
            except Defect:  # the tests' tools do not go with these versions
                self.tried[spec] = None
        return self.tried[spec]

    def boundary(self, name: str, failing: Version, working: Version, beside: Versions) -> Boundary:
        """Bisect the releases between two, of which either may be the newer."""
        low, high = sorted([failing, working])
        between = [version for version in self.releases(name) if low < version < high]
        releases = [failing, *sorted(between, reverse=failing > working), working]
        return find_boundary(releases, lambda version: self.attempt({**beside, name: version}))

    def nearest_working(self, name: str, failing: Version, likely: Sequence[Version] = ()) -> Boundary | None:
        """With no release known to work, try the newest, the likely ones, then older ones at growing distances."""
        releases = self.releases(name)
        older = [version for version in reversed(releases) if version < failing]
        spread = [older[2**power - 1] for power in range(len(older).bit_length())]
        for version in (*releases[-1:], *likely, *spread, *older[-1:]):
            if version != failing and self.attempt({name: version}) is Verdict.WORKS:
                return self.boundary(name, failing, version, {})
        return None

    def installs(self, spec: EnvSpec) -> bool:
        """An old release is not compiled, unless its newest has to be too."""
        compiled = {pin.name for pin in select(self.context, self.spec).to_compile}
        try:
            if any(pin.name not in compiled for pin in select(self.context, spec).to_compile):
                return False
            environment_for(self.context, spec)
        except Defect:
            return False
        return True


def listed(versions: Versions) -> str:
    return some(f"{name} {version}" for name, version in versions.items())
