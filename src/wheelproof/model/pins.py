"""What is asked for (needs) and what a lock answers (pins)."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging import requirements as pep508
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.model.findings import Finding, Place
from wheelproof.model.origins import ANY_INDEX, ArchiveOrigin, IndexOrigin, ListedFile, Origin
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.model.text import without_login
from wheelproof.model.via import Via

ANY_VERSION = SpecifierSet()
# The option lines that bear on installing a lock. The others, such as --pre, bear only on choosing its pins.
CARRIED = (
    "--index-url", "--extra-index-url", "--no-index", "--find-links", "--trusted-host", "--only-binary", "--no-binary",
    "--prefer-binary",
)  # fmt: skip


@dataclass(frozen=True)
class Requirement:
    """One requirement of an input, a wheel or a package. Names are normalised."""

    name: str
    specifier: SpecifierSet = ANY_VERSION
    extras: frozenset[str] = frozenset()
    marker: str | None = None
    origin: Origin = ANY_INDEX
    place: Place | None = None
    via: Via | None = None

    @property
    def archive(self) -> ArchiveOrigin | None:
        """The origin, if it is one file at a URL or a path."""
        return self.origin if isinstance(self.origin, ArchiveOrigin) else None

    @property
    def bare(self) -> str:
        """`name[extras]`."""
        return f"{self.name}[{','.join(sorted(self.extras))}]" if self.extras else self.name

    def __str__(self) -> str:
        return f"{self.bare} @ {self.archive.written}" if self.archive else f"{self.bare}{self.specifier}"

    def allows(self, version: Version | None) -> bool:
        return version is None or not self.specifier or self.specifier.contains(version, prereleases=True)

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
    """Raises ValueError, with a one-line reason, for text that is not a PEP 508 requirement."""
    try:
        parsed = pep508.Requirement(text)
        specifier = parsed.specifier
    except (pep508.InvalidRequirement, RecursionError) as error:
        raise ValueError(str(error).splitlines()[0]) from None
    return Requirement(
        canonicalize_name(parsed.name),
        specifier,
        frozenset(map(canonicalize_name, parsed.extras)),
        str(parsed.marker) if parsed.marker else None,
        ArchiveOrigin(parsed.url, parsed.url) if parsed.url else ANY_INDEX,
    )


@dataclass(frozen=True)
class Pin:
    """One entry of a lock. With neither a version nor a location, it only claims the name."""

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

    @property
    def archive(self) -> ArchiveOrigin | None:
        """The origin, if it is one file at a URL or a path."""
        return self.origin if isinstance(self.origin, ArchiveOrigin) else None

    @property
    def listed(self) -> tuple[ListedFile, ...]:
        """The files that the lock names for it, if its format has such a list."""
        return self.origin.files if isinstance(self.origin, IndexOrigin) else ()

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name

    @property
    def is_exact(self) -> bool:
        return bool(self.version or self.archive)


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
        return self.name, without_login(self.value).partition("?")[0].rstrip("/")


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


@dataclass(frozen=True)
class Lock:
    path: str  # as findings show it
    pins: tuple[Pin, ...] = ()
    options: tuple[Option, ...] = ()
    header: Header = Header()
    constraints: tuple[Requirement, ...] = ()
    problems: tuple[Finding, ...] = ()  # found in the text alone
    requires_python: str | None = None  # pylock.toml only
    environments: tuple[str, ...] = ()  # pylock.toml only

    def active(self, target: Target) -> list[Pin]:
        return [pin for pin in self.pins if target.matches(pin.marker)]


@dataclass(frozen=True)
class LocalPackage:
    """A wheel under test, or the project that stands in for it. It satisfies needs, and is never pinned."""

    name: str
    version: Version | None
    requires: tuple[str, ...]
    extras: frozenset[str] = frozenset()
    requires_python: str | None = None
    tags: str | None = None  # None for a project
    path: Path | None = None
    place: Place | None = None
    lines: tuple[tuple[str, int], ...] = ()  # for a project, where pyproject.toml names each dependency

    def place_of(self, dependency: str) -> Place | None:
        return self.place and self.place._replace(line=dict(self.lines).get(dependency))

    def fits(self, target: Target) -> bool:
        return target.python.satisfies(self.requires_python) and (not self.tags or target.rank(self.tags) is not None)


@dataclass(frozen=True)
class TargetInputs:
    """What a lock must satisfy on one target."""

    requirements: tuple[Requirement, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    local_packages: Mapping[str, LocalPackage] = field(default_factory=dict)
    is_partial: bool = False  # some sources are not at hand, so no pin can be called unused


@dataclass(frozen=True)
class BinaryPolicy:
    """pip's --only-binary and --no-binary."""

    only: frozenset[str] = frozenset()
    never: frozenset[str] = frozenset()

    @classmethod
    def of(cls, options: Iterable[Option]) -> BinaryPolicy:
        sets: dict[str, set[str]] = {"--only-binary": set(), "--no-binary": set()}
        for option in options:
            if option.name not in sets:
                continue
            own, other = sorted(sets.values(), key=lambda names: names is not sets[option.name])
            for word in option.value.split(","):
                if word == ":none:":
                    own.clear()
                elif word == ":all:":
                    other.clear()
                    own.add(word)
                else:
                    other.discard(canonicalize_name(word))
                    own.add(canonicalize_name(word))
        return cls(frozenset(sets["--only-binary"]), frozenset(sets["--no-binary"]))

    def allows(self, name: str, *, wheel: bool) -> bool:
        for key in (name, ":all:"):
            if key in self.only or key in self.never:
                return wheel == (key in self.only)
        return True
