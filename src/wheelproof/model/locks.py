"""A lock: its pins, its option lines, what it says about itself, and the inputs that it must satisfy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packaging.version import Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.origins import is_hashable
from wheelproof.model.pins import NO_OVERRIDES, Overrides, Pin, Requirement, Via, parse_requirement
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.model.text import without_login


@dataclass(frozen=True)
class LocalPackage:
    """A wheel under test, or the project that stands in for it. It satisfies requirements, and is never pinned."""

    name: str
    version: Version | None
    requires: tuple[str, ...]
    extras: frozenset[str] = frozenset()
    requires_python: str | None = None
    tags: str | None = None  # None for a project
    path: Path | None = None
    place: Place | None = None
    lines: tuple[tuple[str, int], ...] = ()  # for a project, where pyproject.toml names each dependency

    @property
    def dependency_names(self) -> set[str]:
        """The projects that it requires, under any marker or extra."""
        return {parse_requirement(text).name for text in self.requires}

    def place_of(self, dependency: str) -> Place | None:
        if not self.place:
            return None
        return Place(self.place.file, dict(self.lines).get(dependency))

    def fits(self, target: Target) -> bool:
        if not target.python.satisfies(self.requires_python):
            return False
        return not self.tags or target.rank(self.tags) is not None


@dataclass(frozen=True)
class TargetInputs:
    """What a lock must satisfy on one target."""

    requirements: tuple[Requirement, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    local_packages: Mapping[str, LocalPackage] = field(default_factory=dict)
    is_partial: bool = False  # some inputs are not at hand, so no pin can be called unused
    overrides: Overrides = NO_OVERRIDES


InputsByTarget = Mapping[Target, TargetInputs | None]  # None where what the lock was made from is not known


# The option lines that bear on installing a lock. The others, such as --pre, bear only on choosing its pins.
CARRIED = (
    "--index-url", "--extra-index-url", "--no-index", "--find-links", "--trusted-host", "--only-binary", "--no-binary",
    "--prefer-binary",
)  # fmt: skip

VIA_SETTINGS = Via("wheelproof's options")

VIA_EARLIER_LOCK = Via("the lock that this one took over from")


@dataclass(frozen=True)
class Option:
    """An option line, such as `--index-url URL`, under its long name."""

    name: str
    value: str = ""
    written: str = ""
    place: Place | None = field(default=None, compare=False)
    via: tuple[Via, ...] = ()

    @property
    def identity(self) -> tuple[str, str]:
        """Equal for two lines that mean the same, wherever they stand and whether or not they have a login."""
        address, _, _ = without_login(self.value).partition("?")
        return self.name, address.rstrip("/")


@dataclass(frozen=True)
class Header:
    """What a lock says about itself. Other tools' locks say no more than their Python and perhaps a platform."""

    python: Python | None = None
    platforms: tuple[Platform, ...] = ()
    sources: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    wheels: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    is_ours: bool = False
    overrides: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()  # by the settings
    unsafe: tuple[str, ...] = ()  # excluded by a flag, which later runs need not repeat
    keeps_extras: bool = False
    companion: str | None = None  # the name of the file beside the lock that pins its repositories

    @property
    def overriding(self) -> Overrides:
        """The overrides and exclusions that the lock was made under."""
        replacements = tuple(map(parse_requirement, self.overrides))
        return Overrides(replacements, excluded=frozenset(self.excluded + self.unsafe))


@dataclass(frozen=True)
class LockTool:
    """Another tool whose lock we read and never write. A fix names its commands."""

    name: str
    relock: str
    upgrade: str  # with NAME for the package


@dataclass(frozen=True)
class Lock:
    path: str  # as findings show it
    pins: tuple[Pin, ...] = ()
    options: tuple[Option, ...] = ()
    header: Header = Header()
    constraints: tuple[Requirement, ...] = ()
    problems: tuple[Finding, ...] = ()  # found in the text alone
    # Only a lock in TOML states these five.
    requires_python: str | None = None
    environments: tuple[str, ...] = ()  # markers, of which one must hold wherever the lock is installed
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    default_groups: tuple[str, ...] = ()
    overrides: Overrides = NO_OVERRIDES  # that the lock was made under
    tool: LockTool | None = None
    is_borrowed: bool = False  # it was made from other inputs, and only lends its versions to a first lock
    members: tuple[LocalPackage, ...] = ()  # the project, its workspace and its folders, which are not among the pins
    alternatives: tuple[Lock, ...] = ()  # the same lock for each group or extra that conflicts with those in `pins`
    unnamed: tuple[Pin, ...] = ()  # folders and repositories that are constraints, or that state no name

    @property
    def choices(self) -> tuple[Lock, ...]:
        """This lock, then each of its alternatives."""
        return (self, *self.alternatives)

    @property
    def is_uv(self) -> bool:
        return self.tool is not None and self.tool.name == "uv"

    @property
    def source_trees(self) -> list[Pin]:
        """The entries that come from a folder or a repository."""
        return [pin for pin in (*self.pins, *self.unnamed) if not is_hashable(pin.origin)]

    @property
    def other_problems(self) -> list[Finding]:
        """The problems, except that a source tree has no hash. That matters only to installing and verifying."""
        places = {pin.place for pin in self.source_trees}
        return [problem for problem in self.problems if not _is_about_hashing(problem, places)]

    @property
    def unreadable_lines(self) -> list[Finding]:
        """The problems which mean that a pin may be missing from `pins`."""
        return [problem for problem in self.other_problems if problem.code == Rule.LOCK_INVALID.code]

    def active(self, target: Target) -> list[Pin]:
        return [pin for pin in self.pins if target.matches(pin.marker)]


def _is_about_hashing(problem: Finding, source_trees: set[Place | None]) -> bool:
    if problem.code not in (Rule.LOCK_INVALID.code, Rule.UNVERIFIED.code):
        return False
    return Place(problem.file or "", problem.line) in source_trees


class SourceTrees(Protocol):
    """Reads and builds source trees. Each method raises Defect for a fault in one, and Unavailable for an outage.

    `options` are the lock's option lines, which say where build tools come from and what may be built.
    """

    def commit_for(self, requirement: Requirement) -> str:
        """The commit that a git requirement names now."""

    def require_commit(self, requirement: Requirement) -> None:
        """Check that the repository still has the commit that a requirement is pinned to."""

    def folder(self, requirement: Requirement) -> Path:
        """The project's folder: its own, or one in a new checkout of the commit."""

    def package(self, requirement: Requirement, options: Sequence[Option], *, may_build: bool) -> LocalPackage | None:
        """The project in a folder or at a commit. None if only its backend can tell, and may not be asked."""

    def wheel(self, requirement: Requirement, options: Sequence[Option], target: Target) -> Path:
        """Build the project in a folder or at a commit, for an interpreter of this machine."""
