"""Saying in a few plain lines why the inputs have no solution."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelproof.engines.view import IndexView
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.pins import Requirement
from wheelproof.model.text import some
from wheelproof.system.threads import parallel
from wheelproof.verifying.closure import Closure

_NAME = r"(?<![\w.-])[a-z0-9][a-z0-9-]*"
_EXTRAS = r"\[[^\]]*\]"
_CLAUSE = r",?[<>=!~]=?[\w.*+!]*[\w*]"
_MENTION = re.compile(rf"({_NAME})(?:{_EXTRAS})?((?:{_CLAUSE})*)")  # such as `oak[fast]>=1,<2`
_MOST_LINES = 6
_MOST_UNSEEN = 3


def impossible_requirements(
    view: IndexView, roots: Sequence[Requirement], constraints: Sequence[Requirement], wheels: Closure
) -> list[Finding]:
    """Find what is hopeless without an engine: a requirement that no release meets, or wheels that clash."""
    archives = {root.name for root in roots if root.archive}
    by_name: dict[str, list[Requirement]] = {root.name: [] for root in roots if root.name not in archives}
    for requirement in (*roots, *constraints):
        if requirement.name in by_name:
            by_name[requirement.name].append(requirement)
    answers = parallel(partial(_impossible, view), by_name.values(), view.index.client.connections)
    findings = [finding for finding in answers if finding]
    for edge, version in wheels.conflicts:
        requirement = edge.requirement
        message = f"{_asking(requirement)}, but the wheel at hand is {requirement.name} {version}"
        findings.append(Rule.UNRESOLVABLE.at(requirement, message))
    return findings


def _impossible(view: IndexView, requirements: list[Requirement]) -> Finding | None:
    """Report that no release meets all of these requirements, which are for one package."""
    first = requirements[0]
    specifier = SpecifierSet()
    for requirement in requirements:
        specifier &= requirement.specifier
    combined = replace(first, specifier=specifier)
    if reason := view.elsewhere(first.name):
        return Rule.UNRESOLVABLE.at(first, reason, "correct that source")
    project = view.index.project(first.name)
    if project.objection:
        file, line = first.place or (None, None)
        return replace(project.objection, file=file, line=line)
    for version in project.versions:
        if combined.allows(version) and view.best(first.name, version):
            return None
    lines = [f"no release of {first.name} will do:"]
    lines.extend(map(_asking, requirements[:_MOST_LINES]))
    if len(requirements) > 1 and specifier.is_unsatisfiable():
        lines.append("these exclude each other")
    else:
        lines.extend(view.explain(combined))
    return Rule.UNRESOLVABLE.at(first, "\n".join(lines))


def unresolvable(view: IndexView, explanation: str, requirements: Sequence[Requirement]) -> Finding:
    """Report an engine's failure: its own reasoning, then what it could not see, then the lines that started it."""
    mentioned = _mentioned_in(explanation)
    blamed = [requirement for requirement in requirements if requirement.name in mentioned]
    blamed = blamed[:_MOST_LINES]
    unseen: list[str] = []
    for name, mention in mentioned.items():
        if name in view.asked:
            unseen.extend(view.explain(mention))
    names = dict.fromkeys(requirement.name for requirement in blamed)
    subject = some(names) or "the inputs"
    lines = [
        f"no set of versions satisfies {subject}:",
        explanation,
        *unseen[:_MOST_UNSEEN],
        *map(_asking, blamed),
    ]
    first = next(iter(blamed), None)
    return Rule.UNRESOLVABLE.at(first, "\n".join(lines))


def _mentioned_in(explanation: str) -> dict[str, Requirement]:
    """Every word that could be a package's name, with the last bounds that the engine gave for it."""
    mentioned: dict[str, Requirement] = {}
    for name, clauses in _MENTION.findall(explanation):
        if not clauses:
            mentioned.setdefault(name, Requirement(name))
            continue
        with contextlib.suppress(InvalidSpecifier):
            mentioned[name] = Requirement(name, SpecifierSet(clauses))
    return mentioned


def _asking(requirement: Requirement) -> str:
    asker = requirement.place or requirement.via or "the command line"
    if requirement.via and requirement.via.is_constraint:
        return f"{asker} allows only {requirement}"
    return f"{asker} asks for {requirement}"
