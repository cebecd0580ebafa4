"""The graph that a uv.lock records: packages, and the edges between them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.locks.toml_fields import Table, table_at
from wheelproof.formats.locks.toml_locks import inside, sibling_pyproject
from wheelproof.formats.locks.uv_sources import hashes_of, origin_of
from wheelproof.model.marker_text import parse_condition
from wheelproof.model.origins import FolderOrigin, Origin


@dataclass(eq=False)
class Package:
    """One `[[package]]`. After a fork, several have the same name."""

    name: str
    version: Version | None  # None if it is dynamic
    origin: Origin
    hashes: frozenset[str]
    table: Table = field(repr=False)
    edges: dict[str, list[Edge]] = field(default_factory=dict, repr=False)  # by extra, with "" for the package itself
    groups: dict[str, list[Edge]] = field(default_factory=dict, repr=False)

    @property
    def is_folder(self) -> bool:
        return isinstance(self.origin, FolderOrigin)


class Edge(NamedTuple):
    package: Package
    extras: tuple[str, ...] = ()
    marker: str | None = None


class Root(NamedTuple):
    """One thing that a user can ask uv to install: a member, or one of its extras or groups."""

    member: str  # empty for a script, and for a workspace whose top is not a project
    edges: tuple[Edge, ...]
    extra: str = ""
    group: str = ""
    is_default: bool = False  # a plain `uv sync` installs it

    @property
    def label(self) -> str:
        """As in `Pin.groups`. Empty for a plain install."""
        if self.extra:
            return f"[{self.extra}]"
        return self.group


class Graph:
    """Raises ValueError if the lock is malformed."""

    def __init__(self, tables: list[Table], manifest: Table, folder: Path) -> None:
        self.packages: list[Package] = []
        self._named: dict[str, list[Package]] = {}
        for table in tables:
            with inside(table):
                self._add(table, folder)
        for package in self.packages:
            with inside(package.table):
                self._link(package)
        self.roots = list(self._manifest_roots(manifest))
        for member in self._members(manifest):
            self.roots += _roots_of(member)
        self.roots = self._with_defaults(self.roots, folder)
        if self.packages and not self.roots:
            raise ValueError("it has packages, but no project that asks for them")

    def _add(self, table: Table, folder: Path) -> None:
        name = table.name()
        origin = origin_of(table, folder)
        package = Package(name, table.version(), origin, hashes_of(table, origin), table)
        if not package.version and "registry" in table.table("source"):
            raise ValueError("version is missing")
        if self._matching(table):
            raise ValueError("it is listed twice")
        self.packages.append(package)
        self._named.setdefault(name, []).append(package)

    def _link(self, package: Package) -> None:
        table = package.table
        package.edges[""] = list(map(self._edge, table.tables("dependencies")))
        for extra, entries in table.tables_by_name("optional-dependencies").items():
            package.edges[extra] = list(map(self._edge, entries))
        groups = table.tables_by_name("dev-dependencies") | table.tables_by_name("dependency-groups")
        for group, entries in groups.items():
            package.groups[group] = list(map(self._edge, entries))

    def _matching(self, entry: Table) -> list[Package]:
        """The packages that an entry could mean. uv leaves the version and source out where the name is enough."""
        found = self._named.get(entry.name(), [])
        if version := entry.version():
            found = [package for package in found if package.version == version]
        if source := entry.table("source").values:
            found = [package for package in found if package.table.values["source"] == source]
        return found

    def _edge(self, entry: Table) -> Edge:
        found = self._matching(entry)
        if not found:
            raise ValueError(f"it depends on a {entry.name()} that the lock does not have")
        if len(found) > 1:
            raise ValueError(f"it depends on {entry.name()}, and does not say on which of the {len(found)} locked")
        return Edge(found[0], entry.valid_names("extra"), marker_in(entry))

    def _members(self, manifest: Table) -> list[Package]:
        """A lock of one project lists no members."""
        names = manifest.valid_names("members")
        folders = [package for package in self.packages if package.is_folder]
        if not names:
            return [package for package in folders if _is_top(package.origin)]
        if absent := set(names) - {package.name for package in folders}:
            raise ValueError(f"the workspace member {min(absent)} is not among its packages")
        return [package for package in folders if package.name in names]

    def _with_defaults(self, roots: list[Root], folder: Path) -> list[Root]:
        """uv installs the project at the top, or with none there every member, and their default groups."""
        tops = [package.name for package in self.packages if _is_top(package.origin)]
        stated = table_at(sibling_pyproject(folder / "uv.lock").values, "tool", "uv").get("default-groups", ["dev"])
        groups = {canonicalize_name(str(name)) for name in stated} if isinstance(stated, list) else set()

        def is_default(root: Root) -> bool:
            is_chosen = not root.group or stated == "all" or root.group in groups
            return is_chosen and not root.extra and (not tops or root.member in tops)

        return [root._replace(is_default=is_default(root)) for root in roots]

    def _manifest_roots(self, manifest: Table) -> Iterator[Root]:
        if requirements := manifest.tables("requirements"):
            yield Root("", tuple(self._requirement_edges(requirements)))
        for group, requirements in manifest.tables_by_name("dependency-groups").items():
            yield Root("", tuple(self._requirement_edges(requirements)), group=group)

    def _requirement_edges(self, requirements: list[Table]) -> Iterator[Edge]:
        """The manifest has requirements and no edges, so each fork's own markers choose among the versions."""
        for requirement in requirements:
            marker = marker_in(requirement)
            for package in self._named.get(requirement.name(), ()):
                for fork in package.table.texts("resolution-markers") or [""]:
                    both = " and ".join(f"({part})" for part in (marker, fork) if part)
                    yield Edge(package, requirement.valid_names("extras"), both)


def marker_in(entry: Table) -> str | None:
    """The marker of a dependency or a requirement. Raises ValueError if it is not one."""
    marker = entry.text("marker")
    parse_condition(marker, {})
    return marker or None


def _is_top(origin: Origin) -> bool:
    return isinstance(origin, FolderOrigin) and origin.written == "."


def _roots_of(member: Package) -> Iterator[Root]:
    yield Root(member.name, (Edge(member),))
    # An extra or a group that needs nothing is in the metadata alone, and may still decide a conflict.
    metadata = member.table.table("metadata")
    for extra in sorted({*member.edges, *metadata.valid_names("provides-extras")} - {""}):
        yield Root(member.name, (Edge(member, (extra,)),), extra=extra)
    for group in sorted({*member.groups, *metadata.tables_by_name("requires-dev")}):
        yield Root(member.name, tuple(member.groups.get(group, ())), group=group)
