"""What is asked for (requirements) and what a lock answers (pins)."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from packaging import requirements as pep508
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.model.findings import Place
from wheelproof.model.origins import ANY_INDEX, ArchiveOrigin, IndexOrigin, ListedFile, Origin, is_hashable
from wheelproof.model.via import Via

ANY_VERSION = SpecifierSet()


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
    default_marker: str | None = field(default=None, compare=False)  # where its tool's default install has it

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
