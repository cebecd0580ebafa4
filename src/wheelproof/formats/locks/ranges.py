"""Version ranges in Poetry's syntax, which adds `^`, `~`, `*` and `||` to that of PEP 440."""

import functools
import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.formats.locks.extra_markers import all_of, any_of

Range = tuple[SpecifierSet, ...]  # a version is in it if any of these allows it
ANY_RANGE: Range = (SpecifierSet(),)
OR = re.compile(r"\|\|?")

_CLAUSE = re.compile(r"\s*(?P<operator>===|~=|==|!=|<>|<=|>=|[<>=^~])?\s*(?P<version>[^\s,]+)")
_WILDCARD = re.compile(r"(^|\.)[*xX](\.[*xX])*$")
_SPELLINGS = {None: "==", "=": "==", "<>": "!="}
_MINORS = range(40)
_PATCHES = range(40)


@functools.cache
def parse_range(text: str, *, is_python: bool = False) -> Range:
    """Raises ValueError for text that is not a range. For a Python, 3.9 alone stands for the whole series."""
    alternatives = []
    try:
        for alternative in OR.split(text):
            clauses = [_clause(found, is_python=is_python) for found in _CLAUSE.finditer(alternative)]
            alternatives.append(SpecifierSet(",".join(clauses)))
    except ValueError:
        raise ValueError(f"{text!r} is not a range of versions") from None
    return tuple(alternatives)


def allows(versions: Range, version: Version) -> bool:
    return any(alternative.contains(version, prereleases=True) for alternative in versions)


def python_marker(pythons: Range) -> str:
    """A marker that is true on these Pythons."""
    return any_of(all_of(sorted(_comparisons(alternative))) for alternative in pythons)


def requires_python(pythons: Range) -> str | None:
    """The same Pythons as one specifier. That has no "or", so the gaps between alternatives are excluded one by one."""
    if len(set(pythons)) == 1:
        return str(pythons[0]) or None
    releases = [Version(f"3.{minor}.{patch}") for minor in _MINORS for patch in _PATCHES]
    allowed = [release for release in releases if allows(pythons, release)]
    if not allowed:
        return "<3"
    clauses = [f">={allowed[0]}", *_gaps(releases, allowed)]
    if allowed[-1].minor != _MINORS[-1]:
        clauses.append(f"<3.{allowed[-1].minor + 1}")
    return ",".join(clauses)


def _gaps(releases: list[Version], allowed: list[Version]) -> list[str]:
    minors = {release.minor for release in allowed}
    gaps = []
    for release in sorted(set(releases) - set(allowed)):
        if release < allowed[0] or release.minor > allowed[-1].minor:
            continue
        if release.minor in minors:
            gaps.append(f"!={release}")
        elif release.micro == 0:
            gaps.append(f"!=3.{release.minor}.*")
    return gaps


def _comparisons(specifiers: SpecifierSet) -> Iterator[str]:
    for clause in specifiers:
        yield f'python_full_version {clause.operator} "{clause.version}"'


def _clause(found: re.Match[str], *, is_python: bool) -> str:
    operator = _SPELLINGS.get(found["operator"], found["operator"])
    stem = _WILDCARD.sub("", found["version"])
    if not stem:
        return ""
    version = Version(stem)
    is_series = stem != found["version"]
    if is_python and operator == "==" and len(version.release) < 3:
        is_series = True
    if operator == "^":
        return f">={version},<{_next(version, _first_significant(version))}"
    if operator == "~":
        return f">={version},<{_next(version, 1)}"
    if operator == "~=" and len(version.release) > 1:
        return f">={version},<{_next(version, len(version.release) - 2)}"
    if is_series and operator in ("==", "!="):
        return f"{operator}{version}.*"
    return f"{operator}{version}"


def _first_significant(version: Version) -> int:
    for position, number in enumerate(version.release):
        if number:
            return position
    return len(version.release)


def _next(version: Version, position: int) -> Version:
    """The first version with a higher number at that position, or at the last if it has fewer."""
    *kept, last = version.release[: position + 1]
    release = ".".join(map(str, [*kept, last + 1]))
    return Version(f"{version.epoch}!{release}")
