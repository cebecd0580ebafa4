"""Replacing or dropping what packages ask for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from packaging.version import Version

from wheelproof.model.targets import Target

if TYPE_CHECKING:
    from wheelproof.model.pins import Requirement


@dataclass(frozen=True)
class PackageOverrides:
    """Overrides of what one package asks for, as uv has them."""

    name: str
    version: Version | None  # None for any version
    replacements: tuple[Requirement, ...] = ()
    excluded: frozenset[str] = frozenset()
    is_complete: bool = False  # the replacements stand for its metadata, so whatever else it asks for is dropped
    requires_python: str | None = None  # of that metadata


@dataclass(frozen=True)
class Overrides:
    """The closure and the gateway both go by this, so that verification and both engines agree."""

    replacements: tuple[Requirement, ...] = ()
    excluded: frozenset[str] = frozenset()
    keeps_extras: bool = True  # that the replaced requirement asked for; uv drops them
    by_package: tuple[PackageOverrides, ...] = ()
    allowed: frozenset[str] | None = None  # if set, every other name is dropped

    def __bool__(self) -> bool:
        return bool(self.replacements or self.excluded or self.by_package)

    def within(self, name: str, version: Version | None) -> Overrides:
        """The overrides for the requirements of one package."""
        overrides = self
        for own in self.by_package:
            if own.name == name and own.version in (None, version):
                overrides = overrides._with(own)
        return overrides

    def _with(self, own: PackageOverrides) -> Overrides:
        """A package's overrides come before the general ones, and its replaced metadata after them."""
        names = frozenset(requirement.name for requirement in own.replacements)
        if own.is_complete:
            overridden = {override.name for override in self.replacements}
            stated = [requirement for requirement in own.replacements if requirement.name not in overridden]
            return replace(self, replacements=(*self.replacements, *stated), allowed=names)
        general = [override for override in self.replacements if override.name not in names]
        return replace(self, replacements=(*general, *own.replacements), excluded=self.excluded | own.excluded)

    def apply(self, requirement: Requirement, target: Target) -> list[Requirement]:
        """What stands for a requirement. As in uv, nothing does where no override of its name has a true marker."""
        if requirement.name in self.excluded:
            return []
        if self.allowed is not None and requirement.name not in self.allowed:
            return []
        named = [override for override in self.replacements if override.name == requirement.name]
        if not named:
            return [requirement]
        return [self._replaced(requirement, override) for override in named if target.matches(override.marker)]

    def _replaced(self, requirement: Requirement, override: Requirement) -> Requirement:
        extras = override.extras
        if self.keeps_extras:
            extras |= requirement.extras
        return replace(requirement, specifier=override.specifier, origin=override.origin, extras=extras)


NO_OVERRIDES = Overrides()
