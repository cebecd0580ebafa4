"""Reporting that the wheel's requirement allows a release with which it fails, with the line to paste instead."""

import re
from collections.abc import Sequence

from packaging.utils import canonicalize_version
from packaging.version import Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import Requirement
from wheelproof.report.wording import joined
from wheelproof.system.secrets import one_line
from wheelproof.testenv.search import Boundary, Verdict, VersionSearch

_FLOOR_OPERATORS = (">=", ">", "~=", "==", "===")

_EXTRA_CLAUSE = re.compile(r"""(^|\s+and\s+)extra == ["'][\w.-]*["']$|^extra == ["'][\w.-]*["']\s+and\s+""")


_OUTCOMES = {Verdict.FAILS: "fails with", Verdict.WORKS: "works with", Verdict.DOES_NOT_INSTALL: "cannot install"}


def bound_finding(search: VersionSearch, name: str, boundary: Boundary, failure: Finding, evidence: str) -> Finding:
    """A `lower-bound` or an `upper-bound`. `evidence` opens the fix, and says how far the new bound was tried."""
    assert boundary.last_failing
    stated = search.stated(name)
    requirement = max(stated, key=_is_in_extra, default=Requirement(name))
    rule, line = Rule.LOWER_BOUND, raised_to(requirement, boundary.first_working)
    allows = f"{requirement} allows" if stated else "the wheel's dependencies allow"
    is_likely = False
    if boundary.last_failing > boundary.first_working:
        rule, line = Rule.UPPER_BOUND, capped_at(requirement, boundary.last_failing)
    elif stated and not has_lower_bound(stated):
        allows, is_likely = f"{requirement} has no lower bound, so it allows", True
    advice = "require"
    if search.spec.extra and _is_in_extra(requirement):
        advice = f"require in the extra {search.spec.extra}"
    else:
        allows = search.spec.preface + allows
    message = failure.message.removeprefix(search.spec.preface)  # which a script's finding has
    why = one_line(message.partition("\n")[0] if failure.code == Rule.TEST_FAILED.code else message, 300)
    return rule.at(
        Place(failure.file, failure.line) if failure.file else None,
        f"{allows} {name} {boundary.last_failing}, with which {why}\n{_what_was_tried(name, boundary)}",
        f"{evidence} {advice}: {line}",
        package=name,
        module=failure.module,
        severity="warning" if is_likely else "error",
        cause=(search.spec.package.name, rule.code, name, boundary.last_failing),
    )


def _what_was_tried(name: str, boundary: Boundary) -> str:
    clauses = []
    for verdict, words in _OUTCOMES.items():
        if versions := sorted(version for version, outcome in boundary.tried.items() if outcome is verdict):
            clauses.append(f"{words} {', '.join(map(str, versions))}")
    return f"tried {name}: {'; '.join(clauses)}"


def raised_to(requirement: Requirement, floor: Version) -> str:
    """The requirement as a line to paste, with a new lower bound and all else that it said."""
    clauses = [f">={floor.public}"]
    for clause in sorted(requirement.specifier, key=str):
        is_range = clause.operator == "~=" or (clause.operator == "==" and clause.version.endswith(".*"))
        if clause.operator == "~=":
            prefix = Version(clause.version).release[:-1]
            clauses.append(f"=={'.'.join(map(str, prefix))}.*")
        elif is_range or clause.operator not in _FLOOR_OPERATORS:
            clauses.append(str(clause))
    return _spelled(requirement, clauses)


def capped_at(requirement: Requirement, broken: Version) -> str:
    """The requirement as a line to paste, which stops short of a release."""
    kept = [str(clause) for clause in sorted(requirement.specifier, key=str) if clause.operator not in ("<", "<=")]
    return _spelled(requirement, [f"<{canonicalize_version(broken.public)}", *kept])


def _spelled(requirement: Requirement, clauses: Sequence[str]) -> str:
    return joined("; ", requirement.bare + ",".join(clauses), _without_extra(requirement.marker)) or ""


def has_lower_bound(stated: Sequence[Requirement]) -> bool:
    return any(clause.operator in _FLOOR_OPERATORS for requirement in stated for clause in requirement.specifier)


def _is_in_extra(requirement: Requirement) -> bool:
    return "extra" in (requirement.marker or "")


def _without_extra(marker: str | None) -> str:
    """A marker as pyproject.toml has it: a build backend appends the extra's name itself."""
    return _EXTRA_CLAUSE.sub("", marker or "")
