"""Reading a requirement's lower bound, and wording the finding that raises it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Severity
from wheelproof.model.pins import Requirement
from wheelproof.proving.bisection import Boundary
from wheelproof.system.secrets import one_line

_FLOOR_OPERATORS = (">=", ">", "~=", "==", "===")
_EXTRA_CLAUSE = re.compile(r"""(^|\s+and\s+)extra == ["'][\w.-]*["']$|^extra == ["'][\w.-]*["']\s+and\s+""")


def has_lower_bound(stated: Sequence[Requirement]) -> bool:
    return any(clause.operator in _FLOOR_OPERATORS for requirement in stated for clause in requirement.specifier)


def bound_finding(stated: Sequence[Requirement], extra: str, boundary: Boundary, failure: Finding) -> Finding:
    """Report that the wheel's requirements on a package allow a release with which it fails."""
    requirement = max(stated, key=_is_in_extra)
    severity: Severity = "error"
    allows = f"{requirement} allows"
    if not has_lower_bound(stated):
        severity = "warning"
        allows = f"{requirement} has no lower bound, so it allows"
    advice = "require"
    if extra and _is_in_extra(requirement):
        advice = f"require in the extra {extra}"
    finding = Rule.LOWER_BOUND.at(
        None,
        f"{allows} {requirement.name} {boundary.last_failing}, with which {one_line(failure.message, 300)}",
        f"{advice}: {raised_to(requirement, boundary.first_working)}",
        package=requirement.name,
        module=failure.module,
        severity=severity,
    )
    return replace(finding, file=failure.file, line=failure.line)


def _is_in_extra(requirement: Requirement) -> bool:
    return "extra" in (requirement.marker or "")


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
    line = requirement.bare + ",".join(clauses)
    if marker := _without_extra(requirement.marker):
        return f"{line}; {marker}"
    return line


def _without_extra(marker: str | None) -> str:
    """A marker as pyproject.toml has it: a build backend appends the extra's name itself."""
    return _EXTRA_CLAUSE.sub("", marker or "")
