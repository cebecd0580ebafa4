"""The graph that a uv.lock records, and walking it to find where each package is installed and why."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.metadata import filename_in
from wheelproof.formats.toml import HEXADECIMAL, Table, digest_of, inside, sibling_pyproject, table_at
from wheelproof.model.markers import ALWAYS, NEVER, Condition, any_of, parse_condition
from wheelproof.model.origins import (
    ArchiveOrigin,
    FolderOrigin,
    GitOrigin,
    IndexOrigin,
    ListedFile,
    Origin,
    digests_of,
    subdirectory_fragment,
)
from wheelproof.system.files import absolute

_FOLDER_KINDS = ("editable", "directory", "virtual")
_KINDS = ("registry", "git", "url", "path", *_FOLDER_KINDS)


def origin_of(package: Table, folder: Path) -> Origin:
    """The package's source. Paths are relative to the lock's folder."""
    source = package.table("source")
    kind = next((kind for kind in _KINDS if kind in source), None)
    if not kind:
        raise ValueError(f"source has none of {', '.join(_KINDS)}")
    location = source.required(kind)
    if not location.isprintable():
        raise ValueError(f"{location!r} is not a URL or a path")
    if kind == "registry":
        return _registry(package, location, folder)
    if kind == "git":
        return _repository(location)
    if kind in _FOLDER_KINDS:
        return FolderOrigin(str(absolute(location, folder)), location, is_editable=kind == "editable")
    fragment = subdirectory_fragment(source.text("subdirectory"))
    if kind == "path":
        return ArchiveOrigin(absolute(location, folder).as_uri() + fragment, location + fragment)
    return ArchiveOrigin(_checked(location) + fragment, location + fragment)


def hashes_of(package: Table, origin: Origin) -> frozenset[str]:
    if isinstance(origin, IndexOrigin):
        return digests_of(origin.files)
    digests = map(digest_of, _files(package))
    return frozenset(filter(None, digests))


def _registry(package: Table, location: str, folder: Path) -> IndexOrigin:
    """An index, or a folder of files. The paths of a folder's files are relative to it."""
    if "://" in location:
        url = _checked(location)
    else:
        folder = folder / location
        url = absolute(folder).as_uri()
    return IndexOrigin(url, tuple(_listed(file, folder) for file in _files(package)))


def _files(package: Table) -> list[Table]:
    files = package.tables("wheels")
    if "sdist" in package:
        files.append(package.table("sdist"))
    return files


def _listed(file: Table, folder: Path) -> ListedFile:
    url = _listed_url(file, folder)
    return ListedFile(url, filename_in(url), digest_of(file), file.number("size"))


def _listed_url(file: Table, folder: Path) -> str:
    if "path" in file:
        return absolute(file.required("path"), folder).as_uri()
    return file.required("url")


def _repository(location: str) -> GitOrigin:
    """uv writes `URL?branch=NAME&subdirectory=FOLDER#COMMIT`."""
    address, _, commit = _checked(location).partition("#")
    if not HEXADECIMAL.fullmatch(commit):
        raise ValueError("its `git` source names no commit")
    address, _, query = address.partition("?")
    parameters = dict(parse_qsl(query))
    subdirectory, file = parameters.get("subdirectory"), parameters.get("path")
    written = f"git+{address}@{commit}{f'#path={file}' if file else subdirectory_fragment(subdirectory)}"
    return GitOrigin(f"git+{address}", written, revision=commit, subdirectory=subdirectory, file=file)


def _checked(url: str) -> str:
    if not urlsplit(url).scheme:
        raise ValueError("its `source` is not a URL")
    return url


@dataclass(eq=False)
class UvPackage:
    """One `[[package]]`. After a fork, several have the same name."""

    name: str
    version: Version | None  # None if it is dynamic
    origin: Origin
    hashes: frozenset[str]
    table: Table = field(repr=False)
    edges: dict[str, list[UvEdge]] = field(default_factory=dict, repr=False)  # by extra, with "" for the package itself
    groups: dict[str, list[UvEdge]] = field(default_factory=dict, repr=False)

    @property
    def is_folder(self) -> bool:
        return isinstance(self.origin, FolderOrigin)


class UvEdge(NamedTuple):
    package: UvPackage
    extras: tuple[str, ...] = ()
    marker: str | None = None


class Root(NamedTuple):
    """One thing that a user can ask uv to install: a member, or one of its extras or groups."""

    member: str  # empty for a script, and for a workspace whose top is not a project
    edges: tuple[UvEdge, ...]
    extra: str = ""
    group: str = ""
    is_default: bool = False  # a plain `uv sync` installs it

    @property
    def label(self) -> str:
        """As in `Pin.groups`. Empty for a plain install."""
        if self.extra:
            return f"[{self.extra}]"
        return self.group


class UvGraph:
    """Raises ValueError if the lock is malformed."""

    def __init__(self, tables: list[Table], manifest: Table, folder: Path) -> None:
        self.packages: list[UvPackage] = []
        self._named: dict[str, list[UvPackage]] = {}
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
        package = UvPackage(name, table.version(), origin, hashes_of(table, origin), table)
        if not package.version and "registry" in table.table("source"):
            raise ValueError("version is missing")
        if self._matching(table):
            raise ValueError("it is listed twice")
        self.packages.append(package)
        self._named.setdefault(name, []).append(package)

    def _link(self, package: UvPackage) -> None:
        table = package.table
        package.edges[""] = list(map(self._edge, table.tables("dependencies")))
        for extra, entries in table.tables_by_name("optional-dependencies").items():
            package.edges[extra] = list(map(self._edge, entries))
        groups = table.tables_by_name("dev-dependencies") | table.tables_by_name("dependency-groups")
        for group, entries in groups.items():
            package.groups[group] = list(map(self._edge, entries))

    def _matching(self, entry: Table) -> list[UvPackage]:
        """The packages that an entry could mean. uv leaves the version and source out where the name is enough."""
        found = self._named.get(entry.name(), [])
        if version := entry.version():
            found = [package for package in found if package.version == version]
        if source := entry.table("source").values:
            found = [package for package in found if package.table.values["source"] == source]
        return found

    def _edge(self, entry: Table) -> UvEdge:
        found = self._matching(entry)
        if not found:
            raise ValueError(f"it depends on a {entry.name()} that the lock does not have")
        if len(found) > 1:
            raise ValueError(f"it depends on {entry.name()}, and does not say on which of the {len(found)} locked")
        return UvEdge(found[0], entry.valid_names("extra"), marker_in(entry))

    def _members(self, manifest: Table) -> list[UvPackage]:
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

    def _requirement_edges(self, requirements: list[Table]) -> Iterator[UvEdge]:
        """The manifest has requirements and no edges, so each fork's own markers choose among the versions."""
        for requirement in requirements:
            marker = marker_in(requirement)
            for package in self._named.get(requirement.name(), ()):
                for fork in package.table.texts("resolution-markers") or [""]:
                    both = " and ".join(f"({part})" for part in (marker, fork) if part)
                    yield UvEdge(package, requirement.valid_names("extras"), both)


def marker_in(entry: Table) -> str | None:
    """The marker of a dependency or a requirement. Raises ValueError if it is not one."""
    marker = entry.text("marker")
    parse_condition(marker, {})
    return marker or None


def _is_top(origin: Origin) -> bool:
    return isinstance(origin, FolderOrigin) and origin.written == "."


def _roots_of(member: UvPackage) -> Iterator[Root]:
    yield Root(member.name, (UvEdge(member),))
    # An extra or a group that needs nothing is in the metadata alone, and may still decide a conflict.
    metadata = member.table.table("metadata")
    for extra in sorted({*member.edges, *metadata.valid_names("provides-extras")} - {""}):
        yield Root(member.name, (UvEdge(member, (extra,)),), extra=extra)
    for group in sorted({*member.groups, *metadata.tables_by_name("requires-dev")}):
        yield Root(member.name, tuple(member.groups.get(group, ())), group=group)


Node = tuple[UvPackage, str]  # with an extra, or "" for the package itself
Reach = dict[Node, Condition]


@dataclass
class UvUse:
    """Where and why one package is installed."""

    where: Condition = NEVER
    by_default: Condition = NEVER
    extras: dict[str, Condition] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    parents: set[str] = field(default_factory=set)


class UvWalker:
    """Follows edges, given where each of the conflicting extras and groups is chosen."""

    def __init__(self, chosen: Mapping[str, Condition]) -> None:
        self._chosen = chosen
        self._conditions: dict[str | None, Condition] = {}

    def uses(self, roots: Sequence[Root]) -> dict[UvPackage, UvUse]:
        """Every package that the roots install together."""
        labelled: dict[str, list[Root]] = {}
        for root in roots:
            labelled.setdefault(root.label, []).append(root)
        plain = self.reach(labelled.get("", ()), {})
        uses: dict[UvPackage, UvUse] = {}
        _record(plain, uses)
        for label in filter(None, labelled):
            added = self.reach(labelled[label], plain)
            _record(added, uses)
            for package, _ in added:
                if (package, "") not in plain:
                    uses[package].labels.add(label)
        for (package, _), where in self.reach([root for root in roots if root.is_default], {}).items():
            uses[package].by_default |= where
        self._note_parents(roots, uses)
        return uses

    def reach(self, roots: Iterable[Root], known: Reach) -> Reach:
        """Where the roots install each node. Those that they add nothing to, beyond `known`, are left out."""
        reach: Reach = {}
        queue: deque[Node] = deque()
        waiting: set[Node] = set()

        def follow(edges: Iterable[UvEdge], where: Condition) -> None:
            for edge in edges:
                arriving = where & self.condition(edge)
                for extra in ("", *edge.extras):
                    widen((edge.package, extra), arriving)

        def widen(node: Node, arriving: Condition) -> None:
            before = reach.get(node) or known.get(node, NEVER)
            if arriving.implies(before):
                return
            reach[node] = before | arriving
            if node not in waiting:
                waiting.add(node)
                queue.append(node)

        for root in roots:
            follow(root.edges, ALWAYS)
        while queue:
            node = queue.popleft()
            waiting.remove(node)
            package, extra = node
            follow(package.edges.get(extra, ()), reach[node])
        return reach

    def condition(self, edge: UvEdge) -> Condition:
        """Where an edge is followed."""
        marker = edge.marker
        if marker not in self._conditions:
            self._conditions[marker] = parse_condition(marker, self._chosen)
        return self._conditions[marker]

    def _note_parents(self, roots: Iterable[Root], uses: dict[UvPackage, UvUse]) -> None:
        for root in roots:
            self._note_parent(root.member or root.group, root.edges, ALWAYS, uses)
        for package, use in uses.items():
            self._note_parent(package.name, package.edges[""], use.where, uses)
            for extra, where in use.extras.items():
                self._note_parent(package.name, package.edges.get(extra, ()), where, uses)

    def _note_parent(
        self, parent: str, edges: Iterable[UvEdge], where: Condition, uses: dict[UvPackage, UvUse]
    ) -> None:
        for edge in edges:
            if parent not in ("", edge.package.name) and where & self.condition(edge):
                uses[edge.package].parents.add(parent)


def _record(reach: Reach, uses: dict[UvPackage, UvUse]) -> None:
    for (package, extra), where in reach.items():
        use = uses.setdefault(package, UvUse())
        use.where |= where
        if extra:
            use.extras[extra] = use.extras.get(extra, NEVER) | where


_MOST_COMBINATIONS = 64

Items = dict[str, Condition]  # where each conflicting thing is chosen, by the name that markers know it by


class Choice(NamedTuple):
    """Roots that can be installed together, and what they install."""

    roots: list[Root]
    uses: dict[UvPackage, UvUse]


def uv_choices(graph: UvGraph, document: Table) -> list[Choice]:
    """The default choice, and then one for each conflicting root that it leaves out."""
    conflicts = _Conflicts(graph, document)
    found = [conflicts.choose([])]
    left_out = [root for root in conflicts.roots if root not in found[0].roots]
    found += [conflicts.choose([root]) for root in left_out]
    # A version may be locked only for two roots together, each from a conflict of its own.
    unreached = set(graph.packages).difference(*(choice.uses for choice in found))
    for pair in itertools.islice(conflicts.compatible_pairs(left_out), _MOST_COMBINATIONS):
        if not unreached:
            break
        choice = conflicts.choose(pair)
        if unreached.intersection(choice.uses):
            unreached.difference_update(choice.uses)
            found.append(choice)
    return found


class _Conflicts:
    def __init__(self, graph: UvGraph, document: Table) -> None:
        self._rivals: dict[str, set[str]] = {}
        for entries in document.array("conflicts"):
            tables = Table({"conflicts": entries}).tables("conflicts")
            items = set(map(_listed_item, tables))
            for item in items:
                self._rivals.setdefault(item, set()).update(items - {item})
        self._items = {root: self._items_of(root) for root in graph.roots}
        # uv refuses to install a root that chooses both sides, such as an extra that includes all the others.
        self.roots = [root for root, items in self._items.items() if not self._clash(items, items)]

    def choose(self, wanted: list[Root]) -> Choice:
        """The wanted roots, with what uv installs by default and all that takes no side, as far as they allow."""
        roots = list(wanted)
        chosen: Items = {}
        for root in wanted:
            _merge(self._items[root], into=chosen)
        for root in sorted(self.roots, key=lambda root: (not root.is_default, bool(root.label))):
            items = self._items[root]
            is_default = root.is_default or not root.label
            if root in wanted or self._clash(items, chosen):
                continue
            if is_default or _adds_nothing(items, chosen):
                roots.append(root)
                _merge(items, into=chosen)
        return Choice(roots, UvWalker(chosen).uses(roots))

    def compatible_pairs(self, roots: list[Root]) -> Iterator[list[Root]]:
        for first, second in itertools.combinations(roots, 2):
            if not self._clash(self._items[first], self._items[second]):
                yield [first, second]

    def _clash(self, items: Items, others: Items) -> bool:
        """Whether there is a place where one of the items is chosen together with a rival among the others."""
        for item, where in items.items():
            rival_chosen = any_of(others.get(rival, NEVER) for rival in self._rivals[item])
            if where & rival_chosen:
                return True
        return False

    def _items_of(self, root: Root) -> Items:
        """The conflicting things that a root chooses: itself, and those of the members that it depends on."""
        if not self._rivals:
            return {}
        items = {_item(root.member, extra=root.extra, group=root.group): ALWAYS}
        reach = _ChoiceFinder(dict(items)).reach([root], {})
        for (package, extra), where in reach.items():
            items.setdefault(_item(package.name, extra=extra), where)
        return {item: where for item, where in items.items() if item in self._rivals}


class _ChoiceFinder(UvWalker):
    """Follows only the edges between members and folders, to see which of their extras are asked for."""

    def condition(self, edge: UvEdge) -> Condition:
        if not edge.package.is_folder:
            return NEVER
        # uv marks an edge that asks for a conflicting extra as holding only where that extra is chosen.
        asked = {_item(edge.package.name, extra=extra): ALWAYS for extra in ("", *edge.extras)}
        return parse_condition(edge.marker, {**self._chosen, **asked})


def _merge(items: Items, *, into: Items) -> None:
    for item, where in items.items():
        into[item] = into.get(item, NEVER) | where


def _adds_nothing(items: Items, chosen: Items) -> bool:
    return all(where.implies(chosen.get(item, NEVER)) for item, where in items.items())


def _listed_item(entry: Table) -> str:
    package = entry.name("package")
    if "extra" in entry:
        return _item(package, extra=entry.name("extra"))
    if "group" in entry:
        return _item(package, group=entry.name("group"))
    return _item(package)


def _item(package: str, *, extra: str = "", group: str = "") -> str:
    """The made-up extra by which uv's markers test for a member's extra or group, or for the member."""
    if extra:
        return f"extra-{len(package)}-{package}-{extra}"
    if group:
        return f"group-{len(package)}-{package}-{group}"
    return f"project-{len(package)}-{package}"
