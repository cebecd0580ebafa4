"""Replacing or dropping what packages ask for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from wheelproof.model.targets import Target

if TYPE_CHECKING:
    from wheelproof.model.pins import Requirement


@dataclass(frozen=True)
class Overrides:
    """The closure and the gateway both go by this, so that verification and both engines agree."""

    replacements: tuple[Requirement, ...] = ()
    excluded: frozenset[str] = frozenset()
    keeps_extras: bool = True  # that the replaced requirement asked for; uv drops them

    def __bool__(self) -> bool:
        return bool(self.replacements or self.excluded)

    def apply(self, requirement: Requirement, target: Target) -> list[Requirement]:
        """What stands for a requirement. As in uv, nothing does where no override of its name has a true marker."""
        if requirement.name in self.excluded:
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
