"""Saying in a few plain lines why the inputs have no solution."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.engines.view import IndexView
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Requirement
from wheelproof.model.text import some
from wheelproof.system.threads import parallel
from wheelproof.verifying.closure import Closure

_MENTION = re.compile(r"(?<![\w.-])([a-z0-9][a-z0-9-]*)(?:\[[^\]]*\])?((?:,?[<>=!~]=?[\w.*+!]*[\w*])*)")
_MOST_LINES = 6


def impossible_requirements(
    view: IndexView, roots: Sequence[Requirement], constraints: Sequence[Requirement], wheels: Closure
) -> list[Finding]:
    """What is hopeless without an engine: a direct need that no release meets, or wheels that exclude each other."""
    located = {requirement.name for requirement in roots if requirement.archive}
    asked: dict[str, list[Requirement]] = {
        requirement.name: [] for requirement in roots if requirement.name not in located
    }
    for requirement in (*roots, *constraints):
        asked.get(requirement.name, []).append(requirement)
    found = parallel(
        lambda requirements: _impossible(view, requirements), asked.values(), view.index.client.connections
    )
    clashes = [
        Rule.UNRESOLVABLE.at(
            edge.requirement, f"{_asking(edge.requirement)}, but the wheel at hand is {edge.requirement.name} {version}"
        )
        for edge, version in wheels.conflicts
    ]
    return [*filter(None, found), *clashes]


def _impossible(view: IndexView, requirements: list[Requirement]) -> Finding | None:
    name, together = requirements[0].name, SpecifierSet()
    for requirement in requirements:
        together &= requirement.specifier
    combined = replace(requirements[0], specifier=together)
    if any(combined.allows(version) and view.best(name, version) for version in view.index.project(name).versions):
        return None
    why = (
        ["these exclude each other"]
        if len(requirements) > 1 and together.is_unsatisfiable()
        else view.explain(combined)
    )
    lines = [f"no release of {name} will do:", *map(_asking, requirements[:_MOST_LINES]), *why]
    return Rule.UNRESOLVABLE.at(requirements[0], "\n".join(lines))


def unresolvable(view: IndexView, explanation: str, requirements: Sequence[Requirement]) -> Finding:
    """The engine's own reasoning, then what it could not see, then the lines that started it."""
    mentioned: dict[str, Requirement] = {}
    for name, clauses in _MENTION.findall(explanation):
        try:
            mentioned[name] = (
                Requirement(name, SpecifierSet(clauses)) if clauses else mentioned.get(name, Requirement(name))
            )
        except InvalidSpecifier:
            continue
    blamed = [requirement for requirement in requirements if requirement.name in mentioned][:_MOST_LINES]
    unseen = [line for name in mentioned if name in view.asked for line in view.explain(mentioned[name])]
    subject = some(dict.fromkeys(requirement.name for requirement in blamed)) or "the inputs"
    lines = [f"no set of versions satisfies {subject}:", explanation, *unseen[:3], *map(_asking, blamed)]
    return Rule.UNRESOLVABLE.at(blamed[0] if blamed else None, "\n".join(lines))


def _asking(requirement: Requirement) -> str:
    verb = "allows only" if requirement.via and requirement.via.is_constraint else "asks for"
    return f"{requirement.place or requirement.via or 'the command line'} {verb} {requirement}"
