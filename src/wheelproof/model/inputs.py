"""What a lock must satisfy: requirements, constraints, and the packages at hand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from wheelproof.model.findings import Place
from wheelproof.model.overrides import NO_OVERRIDES, Overrides
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.targets import Target


@dataclass(frozen=True)
class LocalPackage:
    """A wheel under test, or the project that stands in for it. It satisfies requirements, and is never pinned."""

    name: str
    version: Version | None
    requires: tuple[str, ...]
    extras: frozenset[str] = frozenset()
    requires_python: str | None = None
    tags: str | None = None  # None for a project
    path: Path | None = None
    place: Place | None = None
    lines: tuple[tuple[str, int], ...] = ()  # for a project, where pyproject.toml names each dependency

    @property
    def dependency_names(self) -> set[str]:
        """The projects that it requires, under any marker or extra."""
        return {parse_requirement(text).name for text in self.requires}

    def place_of(self, dependency: str) -> Place | None:
        if not self.place:
            return None
        return Place(self.place.file, dict(self.lines).get(dependency))

    def fits(self, target: Target) -> bool:
        if not target.python.satisfies(self.requires_python):
            return False
        return not self.tags or target.rank(self.tags) is not None


@dataclass(frozen=True)
class TargetInputs:
    """What a lock must satisfy on one target."""

    requirements: tuple[Requirement, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    local_packages: Mapping[str, LocalPackage] = field(default_factory=dict)
    is_partial: bool = False  # some inputs are not at hand, so no pin can be called unused
    overrides: Overrides = NO_OVERRIDES


InputsByTarget = Mapping[Target, TargetInputs | None]  # None where what the lock was made from is not known
