"""A lock: its pins, its option lines, and what it says about itself."""

from __future__ import annotations

from dataclasses import dataclass, field

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.origins import is_hashable
from wheelproof.model.overrides import NO_OVERRIDES, Overrides
from wheelproof.model.pins import Pin, Requirement, parse_requirement
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.model.via import Via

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
