"""What is asked for (requirements) and what a lock answers (pins)."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging import requirements as pep508
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.origins import ANY_INDEX, ArchiveOrigin, IndexOrigin, ListedFile, Origin, is_hashable
from wheelproof.model.overrides import NO_OVERRIDES, Overrides
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.model.via import Via

ANY_VERSION = SpecifierSet()
# The option lines that bear on installing a lock. The others, such as --pre, bear only on choosing its pins.
CARRIED = (
    "--index-url", "--extra-index-url", "--no-index", "--find-links", "--trusted-host", "--only-binary", "--no-binary",
    "--prefer-binary",
)  # fmt: skip


class _NamedPackage:
    """What a requirement and a pin have in common. Each declares these fields in its own order."""

    name: str
    extras: frozenset[str]
    origin: Origin

    @property
    def archive(self) -> ArchiveOrigin | None:
        """The origin, if it is one file at a URL or a path."""
        if isinstance(self.origin, ArchiveOrigin):
            return self.origin
        return None

    @property
    def bare(self) -> str:
        """`name[extras]`."""
        if not self.extras:
            return self.name
        extras = ",".join(sorted(self.extras))
        return f"{self.name}[{extras}]"


@dataclass(frozen=True)
class Requirement(_NamedPackage):
    """One requirement of an input, a wheel or a package. Names are normalised."""

    name: str
    specifier: SpecifierSet = ANY_VERSION
    extras: frozenset[str] = frozenset()
    marker: str | None = None
    origin: Origin = ANY_INDEX
    place: Place | None = None
    via: Via | None = None

    def __str__(self) -> str:
        if self.archive:
            return f"{self.bare} @ {self.archive.written}"
        return f"{self.bare}{self.specifier}"

    @property
    def with_marker(self) -> str:
        """The whole requirement, as metadata or an input would have it."""
        if self.marker:
            return f"{self} ; {self.marker}"
        return str(self)

    def allows(self, version: Version | None) -> bool:
        if version is None or not self.specifier:
            return True
        return self.specifier.contains(version, prereleases=True)

    @property
    def exact_version(self) -> Version | None:
        for clause in self.specifier:
            if clause.operator in ("==", "==="):
                try:
                    return Version(clause.version)
                except InvalidVersion:
                    continue
        return None


@functools.cache
def parse_requirement(text: str) -> Requirement:
    """Parse a PEP 508 requirement. Raises ValueError, with a one-line reason, for any other text."""
    try:
        parsed = pep508.Requirement(text)
        specifier = parsed.specifier
    except (pep508.InvalidRequirement, RecursionError) as error:
        raise ValueError(str(error).splitlines()[0]) from None
    marker = None
    if parsed.marker:
        marker = str(parsed.marker)
    origin: Origin = ANY_INDEX
    if parsed.url:
        origin = ArchiveOrigin(parsed.url, written=parsed.url)
    return Requirement(
        name=canonicalize_name(parsed.name),
        specifier=specifier,
        extras=frozenset(map(canonicalize_name, parsed.extras)),
        marker=marker,
        origin=origin,
    )


@dataclass(frozen=True)
class Pin(_NamedPackage):
    """One entry of a lock. With neither a version nor an archive, it only claims the name."""

    name: str
    version: Version | None
    hashes: frozenset[str] = frozenset()  # "sha256:…", in lower case
    marker: str | None = None
    extras: frozenset[str] = frozenset()
    origin: Origin = ANY_INDEX
    via: tuple[Via, ...] = ()
    place: Place | None = field(default=None, compare=False)
    optional: bool = False  # from a constraints file: installed only if something needs it
    is_faulty: bool = False  # its line has a finding already
    specifier: str = field(default="", compare=False)  # what its line asks for, unless that is a plain ==
    requires_python: str | None = None  # pylock.toml only
    stated_marker: str | None = None  # pylock.toml only: `marker` before its extras and groups were settled
    groups: frozenset[str] = frozenset()  # the groups, and `[extras]`, that bring it in; empty if a plain install does
    default_marker: str | None = field(default=None, compare=False)  # where the default install takes it, if anywhere

    @property
    def listed(self) -> tuple[ListedFile, ...]:
        """The files that the lock names for it, if its format has such a list."""
        if isinstance(self.origin, IndexOrigin):
            return self.origin.files
        return ()

    def __hash__(self) -> int:
        # Pins are keys in every check, and hashing all of a pin's files each time would outweigh the checks.
        return hash((self.name, self.version, self.marker))

    def __str__(self) -> str:
        if self.version:
            return f"{self.name} {self.version}"
        return self.name

    @property
    def is_exact(self) -> bool:
        """Whether it stands for known files. A folder or a repository does not, even if its version is stated."""
        return is_hashable(self.origin) and bool(self.version or self.archive)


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


@dataclass(frozen=True)
class BinaryPolicy:
    """pip's --only-binary and --no-binary."""

    only: frozenset[str] = frozenset()
    never: frozenset[str] = frozenset()

    @classmethod
    def of(cls, options: Iterable[Option]) -> BinaryPolicy:
        only: set[str] = set()
        never: set[str] = set()
        for option in options:
            if option.name == "--only-binary":
                _apply_formats(option.value, own=only, opposite=never)
            elif option.name == "--no-binary":
                _apply_formats(option.value, own=never, opposite=only)
        return cls(frozenset(only), frozenset(never))

    def allows(self, name: str, *, wheel: bool) -> bool:
        for key in (name, ":all:"):
            if key in self.only or key in self.never:
                return wheel == (key in self.only)
        return True


def _apply_formats(value: str, *, own: set[str], opposite: set[str]) -> None:
    """Apply one --only-binary or --no-binary value. A later word overrides an earlier one."""
    for word in value.split(","):
        if word == ":none:":
            own.clear()
        elif word == ":all:":
            opposite.clear()
            own.add(word)
        else:
            name = canonicalize_name(word)
            opposite.discard(name)
            own.add(name)
