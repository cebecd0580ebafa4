"""Saying in a few plain lines why the inputs have no solution."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.engines.view import View
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Need
from wheelproof.model.text import some
from wheelproof.system.threads import parallel
from wheelproof.verifying.closure import Closure

_MENTION = re.compile(r"(?<![\w.-])([a-z0-9][a-z0-9-]*)(?:\[[^\]]*\])?((?:,?[<>=!~]=?[\w.*+!]*[\w*])*)")
_MOST_LINES = 6


def impossible_needs(view: View, roots: Sequence[Need], constraints: Sequence[Need], wheels: Closure) -> list[Finding]:
    """What is hopeless without an engine: a direct need that no release meets, or wheels that exclude each other."""
    located = {need.name for need in roots if need.location}
    asked: dict[str, list[Need]] = {need.name: [] for need in roots if need.name not in located}
    for need in (*roots, *constraints):
        asked.get(need.name, []).append(need)
    found = parallel(lambda needs: _impossible(view, needs), asked.values(), view.index.client.connections)
    clashes = [
        Rule.UNRESOLVABLE.at(edge.need, f"{_asking(edge.need)}, but the wheel at hand is {edge.need.name} {version}")
        for edge, version in wheels.conflicts
    ]
    return [*filter(None, found), *clashes]


def _impossible(view: View, needs: list[Need]) -> Finding | None:
    name, together = needs[0].name, SpecifierSet()
    for need in needs:
        together &= need.specifier
    combined = replace(needs[0], specifier=together)
    if any(combined.allows(version) and view.best(name, version) for version in view.index.project(name).versions):
        return None
    why = ["these exclude each other"] if len(needs) > 1 and together.is_unsatisfiable() else view.explain(combined)
    lines = [f"no release of {name} will do:", *map(_asking, needs[:_MOST_LINES]), *why]
    return Rule.UNRESOLVABLE.at(needs[0], "\n".join(lines))


def unresolvable(view: View, explanation: str, needs: Sequence[Need]) -> Finding:
    """The engine's own reasoning, then what it could not see, then the lines that started it."""
    mentioned: dict[str, Need] = {}
    for name, clauses in _MENTION.findall(explanation):
        try:
            mentioned[name] = Need(name, SpecifierSet(clauses)) if clauses else mentioned.get(name, Need(name))
        except InvalidSpecifier:
            continue
    blamed = [need for need in needs if need.name in mentioned][:_MOST_LINES]
    unseen = [line for name in mentioned if name in view.asked for line in view.explain(mentioned[name])]
    subject = some(dict.fromkeys(need.name for need in blamed)) or "the inputs"
    lines = [f"no set of versions satisfies {subject}:", explanation, *unseen[:3], *map(_asking, blamed)]
    return Rule.UNRESOLVABLE.at(blamed[0] if blamed else None, "\n".join(lines))


def _asking(need: Need) -> str:
    verb = "allows only" if need.via.startswith("-c") else "asks for"
    return f"{need.place or need.via or 'the command line'} {verb} {need}"
