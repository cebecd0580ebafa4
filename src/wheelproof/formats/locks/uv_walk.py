"""Walking a uv.lock's graph, to find where each package is installed and why."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from wheelproof.formats.locks.uv_graph import Edge, Package, Root
from wheelproof.model.marker_text import parse_condition
from wheelproof.model.markers import ALWAYS, NEVER, Condition

Node = tuple[Package, str]  # with an extra, or "" for the package itself
Reach = dict[Node, Condition]


@dataclass
class Use:
    """Where and why one package is installed."""

    where: Condition = NEVER
    by_default: Condition = NEVER
    extras: dict[str, Condition] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    parents: set[str] = field(default_factory=set)


class Walker:
    """Follows edges, given where each of the conflicting extras and groups is chosen."""

    def __init__(self, chosen: Mapping[str, Condition]) -> None:
        self._chosen = chosen
        self._conditions: dict[str | None, Condition] = {}

    def uses(self, roots: Sequence[Root]) -> dict[Package, Use]:
        """Every package that the roots install together."""
        labelled: dict[str, list[Root]] = {}
        for root in roots:
            labelled.setdefault(root.label, []).append(root)
        plain = self.reach(labelled.get("", ()), {})
        uses: dict[Package, Use] = {}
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

        def follow(edges: Iterable[Edge], where: Condition) -> None:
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

    def condition(self, edge: Edge) -> Condition:
        """Where an edge is followed."""
        marker = edge.marker
        if marker not in self._conditions:
            self._conditions[marker] = parse_condition(marker, self._chosen)
        return self._conditions[marker]

    def _note_parents(self, roots: Iterable[Root], uses: dict[Package, Use]) -> None:
        for root in roots:
            self._note_parent(root.member or root.group, root.edges, ALWAYS, uses)
        for package, use in uses.items():
            self._note_parent(package.name, package.edges[""], use.where, uses)
            for extra, where in use.extras.items():
                self._note_parent(package.name, package.edges.get(extra, ()), where, uses)

    def _note_parent(self, parent: str, edges: Iterable[Edge], where: Condition, uses: dict[Package, Use]) -> None:
        for edge in edges:
            if parent not in ("", edge.package.name) and where & self.condition(edge):
                uses[edge.package].parents.add(parent)


def _record(reach: Reach, uses: dict[Package, Use]) -> None:
    for (package, extra), where in reach.items():
        use = uses.setdefault(package, Use())
        use.where |= where
        if extra:
            use.extras[extra] = use.extras.get(extra, NEVER) | where
