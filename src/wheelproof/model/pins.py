"""What is asked for (requirements), by whom, what overrides it, and what a lock answers (pins)."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum

from packaging import requirements as pep508
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.model.findings import Place
from wheelproof.model.origins import ANY_INDEX, ArchiveOrigin, IndexOrigin, ListedFile, Origin, is_hashable
from wheelproof.model.targets import Target


class ViaKind(Enum):
    """Each value is the prefix that pip-compile writes."""

    NAME = ""  # a package, a dependency group, or the tests
    INPUT = "-r "
    CONSTRAINT = "-c "


@dataclass(frozen=True)
class Via:
    name: str
    kind: ViaKind = ViaKind.NAME

    @classmethod
    def parse(cls, text: str) -> Via:
        for kind in (ViaKind.INPUT, ViaKind.CONSTRAINT):
            if text.startswith(kind.value):
                return cls(text.removeprefix(kind.value), kind)
        return cls(text)

    @classmethod
    def file(cls, path: str, *, constrains: bool = False) -> Via:
        if constrains:
            return cls(path, ViaKind.CONSTRAINT)
        return cls(path, ViaKind.INPUT)

    @classmethod
    def of_group(cls, pyproject: str, group: str) -> Via:
        return cls(f"{pyproject} (group {group})")

    @property
    def group(self) -> str:
        """The dependency group that asks, if it is one."""
        return self.name.partition(" (group ")[2].removesuffix(")")

    @property
    def is_file(self) -> bool:
        return self.kind is not ViaKind.NAME

    @property
    def is_constraint(self) -> bool:
        return self.kind is ViaKind.CONSTRAINT

    def __str__(self) -> str:
        return self.kind.value + self.name

    def __lt__(self, other: Via) -> bool:
        return str(self) < str(other)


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


@dataclass(frozen=True)
class PackageOverrides:
    """Overrides of what one package asks for, as uv has them."""

    name: str
    version: Version | None  # None for any version
    replacements: tuple[Requirement, ...] = ()
    excluded: frozenset[str] = frozenset()
    is_complete: bool = False  # the replacements stand for its metadata, so whatever else it asks for is dropped
    requires_python: str | None = None  # of that metadata


@dataclass(frozen=True)
class Overrides:
    """The closure and the index proxy both go by this, so that verification and both resolvers agree."""

    replacements: tuple[Requirement, ...] = ()
    excluded: frozenset[str] = frozenset()
    keeps_extras: bool = True  # that the replaced requirement asked for; uv drops them
    by_package: tuple[PackageOverrides, ...] = ()
    allowed: frozenset[str] | None = None  # if set, every other name is dropped

    def __bool__(self) -> bool:
        return bool(self.replacements or self.excluded or self.by_package)

    def within(self, name: str, version: Version | None) -> Overrides:
        """The overrides for the requirements of one package."""
        overrides = self
        for own in self.by_package:
            if own.name == name and own.version in (None, version):
                overrides = overrides._with(own)
        return overrides

    def _with(self, own: PackageOverrides) -> Overrides:
        """A package's overrides come before the general ones, and its replaced metadata after them."""
        names = frozenset(requirement.name for requirement in own.replacements)
        if own.is_complete:
            overridden = {override.name for override in self.replacements}
            stated = [requirement for requirement in own.replacements if requirement.name not in overridden]
            return replace(self, replacements=(*self.replacements, *stated), allowed=names)
        general = [override for override in self.replacements if override.name not in names]
        return replace(self, replacements=(*general, *own.replacements), excluded=self.excluded | own.excluded)

    def apply(self, requirement: Requirement, target: Target) -> list[Requirement]:
        """What stands for a requirement. As in uv, nothing does where no override of its name has a true marker."""
        if requirement.name in self.excluded:
            return []
        if self.allowed is not None and requirement.name not in self.allowed:
            return []
        named = [override for override in self.replacements if override.name == requirement.name]
        if not named:
            return [requirement]
        return [self._replaced(requirement, override) for override in named if target.matches(override.marker)]

    def _replaced(self, requirement: Requirement, override: Requirement) -> Requirement:
        extras = override.extras
        if self.keeps_extras:
            extras |= requirement.extras
        return replace(requirement, specifier=override.specifier, origin=override.origin, extras=extras)


NO_OVERRIDES = Overrides()


def excluding_each_other(requirements: Iterable[Requirement]) -> set[str]:
    """The packages for which no version meets the requirements, going by those that have no marker."""
    combined: dict[str, SpecifierSet] = {}
    for requirement in requirements:
        if not requirement.marker:
            combined[requirement.name] = combined.get(requirement.name, SpecifierSet()) & requirement.specifier
    return {name for name, specifier in combined.items() if specifier.is_unsatisfiable()}
