"""What poetry.lock and pdm.lock have in common: entries, their dependencies, and the project that they serve."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.filenames import parse_version
from wheelproof.formats.locks.extra_markers import EVERYWHERE, all_of, extras_in, for_extras, normalised
from wheelproof.formats.locks.ranges import ANY_RANGE, Range, allows
from wheelproof.formats.locks.toml_fields import Table
from wheelproof.model.findings import Place
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.marker_text import NOWHERE
from wheelproof.model.origins import GitOrigin, subdirectory_fragment
from wheelproof.model.pins import ANY_VERSION, Pin, Requirement, parse_requirement
from wheelproof.system.files import shown

MAIN = ""  # the group that a plain install takes
_SHORT_SSH_URL = re.compile(r"(?P<host>[^/:]+@[^/:]+):/?(?P<path>.*)")


@dataclass(frozen=True)
class Dependency:
    name: str
    versions: Range = ANY_RANGE
    extras: frozenset[str] = frozenset()
    marker: str = EVERYWHERE  # `extra` in it is an extra of the package that has this dependency
    source: str = ""  # the name of an index, or a URL

    @classmethod
    def parse(cls, text: str) -> Dependency:
        """From a PEP 508 requirement. Raises ValueError."""
        requirement = parse_requirement(text)
        marker = normalised(requirement.marker or EVERYWHERE)
        return cls(requirement.name, (requirement.specifier,), requirement.extras, marker)

    def only_where(self, marker: str) -> Dependency:
        return replace(self, marker=all_of([self.marker, marker]))

    def allows(self, entry: Entry) -> bool:
        if self.source and self.source != entry.source:
            return False
        return entry.pin.version is None or allows(self.versions, entry.pin.version)

    @property
    def requirement(self) -> Requirement:
        """As PEP 508 has it. That has no "or", so a range with alternatives is left out."""
        specifier = ANY_VERSION
        if len(self.versions) == 1:
            specifier = self.versions[0]
        return Requirement(self.name, specifier, self.extras, self.marker or None)

    def __str__(self) -> str:
        return self.requirement.with_marker


@dataclass(frozen=True, eq=False)
class Entry:
    """One `[[package]]` table."""

    pin: Pin
    dependencies: Sequence[Dependency] = ()
    markers: Mapping[str, str] | None = None  # by group; None if the lock does not say where it applies
    pythons: str = EVERYWHERE  # a marker
    source: str = ""  # as a dependency would name it


@dataclass(frozen=True)
class Project:
    """What the pyproject.toml beside a lock asks for. Its extras are among the dependencies of MAIN."""

    name: str = ""
    version: str = ""
    groups: Mapping[str, Sequence[Dependency]] = field(default_factory=dict)
    optional_groups: frozenset[str] = frozenset()  # the tool installs every other group unasked
    installs_extras: bool = False  # and the locked extras too

    def as_member(self, lock: Path) -> list[LocalPackage]:
        """The project as a package. An application need not have a name, and then is none."""
        if not self.name:
            return []
        dependencies = self.groups.get(MAIN, ())
        member = LocalPackage(
            name=canonicalize_name(self.name),
            version=parse_version(self.version),
            requires=requires_of(dependencies),
            extras=extras_of(dependencies),
            path=lock.parent,
            place=Place(shown(lock.with_name("pyproject.toml"))),
        )
        return [member]


def requires_of(dependencies: Sequence[Dependency]) -> tuple[str, ...]:
    return tuple(str(dependency) for dependency in dependencies if dependency.marker != NOWHERE)


def extras_of(dependencies: Sequence[Dependency]) -> frozenset[str]:
    """The extras that bring in any of these dependencies."""
    return frozenset(extra for dependency in dependencies for extra in extras_in(dependency.marker, "=="))


def parse_dependencies(texts: Sequence[str]) -> list[Dependency]:
    """Parse requirements. PDM allows `-e` before one, and a bare path or URL, which names nothing and is skipped."""
    dependencies = []
    for text in texts:
        requirement = text.removeprefix("-e ").strip()
        try:
            dependencies.append(Dependency.parse(requirement))
        except ValueError:
            if "/" not in text and not requirement.startswith("."):
                raise ValueError(f"{text!r} is not a requirement") from None
    return dependencies


def standard_groups(pyproject: Table) -> dict[str, list[Dependency]]:
    """What `[project]` and `[dependency-groups]` ask for."""
    from packaging.dependency_groups import resolve_dependency_groups

    project = pyproject.table("project")
    groups = {MAIN: parse_dependencies(project.texts("dependencies"))}
    optional = project.table("optional-dependencies")
    for extra in optional:
        marker = for_extras([extra])
        groups[MAIN] += [dependency.only_where(marker) for dependency in parse_dependencies(optional.texts(extra))]
    declared = pyproject.table("dependency-groups")
    for group in declared:
        try:
            texts = list(resolve_dependency_groups(declared.values, group))
        except (ExceptionGroup, ValueError, TypeError, LookupError):
            texts = [item for item in declared.array(group) if isinstance(item, str)]  # PDM allows `-e` here
        groups[canonicalize_name(group)] = parse_dependencies(texts)
    return groups


def repository_at(url: str, commit: str, subdirectory: str) -> GitOrigin:
    """A repository as pip would name it. Both tools also take git's short form, `user@host:path`."""
    if short := _SHORT_SSH_URL.fullmatch(url):
        url = f"ssh://{short['host']}/{short['path']}"
    url = "git+" + url.removeprefix("git+")
    written = f"{url}@{commit}{subdirectory_fragment(subdirectory)}"
    return GitOrigin(url, written, revision=commit, subdirectory=subdirectory or None)
