"""Choosing among the extras, groups and members that a uv.lock says cannot be installed together."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from wheelproof.formats.locks.toml_fields import Table
from wheelproof.formats.locks.uv_graph import Edge, Graph, Package, Root
from wheelproof.formats.locks.uv_walk import Use, Walker
from wheelproof.model.marker_text import parse_condition
from wheelproof.model.markers import ALWAYS, NEVER, Condition, any_of

_MOST_COMBINATIONS = 64

Items = dict[str, Condition]  # where each conflicting thing is chosen, by the name that markers know it by


class Choice(NamedTuple):
    """Roots that can be installed together, and what they install."""

    roots: list[Root]
    uses: dict[Package, Use]


def choices(graph: Graph, document: Table) -> list[Choice]:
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
    def __init__(self, graph: Graph, document: Table) -> None:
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
        return Choice(roots, Walker(chosen).uses(roots))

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


class _ChoiceFinder(Walker):
    """Follows only the edges between members and folders, to see which of their extras are asked for."""

    def condition(self, edge: Edge) -> Condition:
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
