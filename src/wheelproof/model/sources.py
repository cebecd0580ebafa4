"""Where a project says that its packages come from: in the `sources` setting, or in uv's, Poetry's or PDM's tables."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from wheelproof.model.findings import Place
from wheelproof.model.locks import Option
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin
from wheelproof.model.pins import Via
from wheelproof.model.targets import Target

VIA_SOURCES = Via("the sources of its pins")  # on the index lines that a lock gets for them


@dataclass(frozen=True)
class StatedSource:
    """One statement that some packages come from one place, and from no other."""

    packages: str  # a normalised name, or a pattern
    origin: Option | ArchiveOrigin | GitOrigin | FolderOrigin | None  # an index's option line; None if it is unknown
    place: Place
    marker: str | None = None
    only_for: str = ""  # a group, or an `[extra]`

    @property
    def is_conditional(self) -> bool:
        return bool(self.marker or self.only_for)


@dataclass(frozen=True)
class Sources:
    tables: tuple[tuple[StatedSource, ...], ...] = ()  # the first table that names a package decides
    indexes: tuple[Option, ...] = ()  # that a tool has for all packages
    preferred: tuple[Option, ...] = ()  # of those, the ones that win a name which another index has too
    barred: tuple[tuple[str, Option], ...] = ()  # patterns, each with an index that must not supply them

    def __add__(self, other: "Sources") -> "Sources":
        return Sources(
            self.tables + other.tables,
            self.indexes + other.indexes,
            self.preferred + other.preferred,
            self.barred + other.barred,
        )

    def of(self, name: str, target: Target | None = None, chosen: Collection[str] = ()) -> list[StatedSource]:
        """A package's sources: all of them, or those that hold on a target with the `chosen` groups and extras."""
        for table in self.tables:
            if named := [source for source in table if fnmatchcase(name, source.packages)]:
                if not target:
                    return named
                return [each for each in named if target.matches(each.marker) and each.only_for in ("", *chosen)]
        return []

    @property
    def stated(self) -> list[StatedSource]:
        return [source for table in self.tables for source in table]

    @property
    def own_indexes(self) -> list[Option]:
        """The indexes that are some package's source."""
        return [source.origin for source in self.stated if isinstance(source.origin, Option)]


NO_SOURCES = Sources()
