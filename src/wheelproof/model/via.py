"""Who asks for a package, as a lock's `# via` comments record it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class ViaKind(Enum):
    """Each value is the prefix that pip-compile writes."""

    NAME = ""  # a package, a dependency group, or the tests
    INPUT = "-r "
    CONSTRAINT = "-c "


@dataclass(frozen=True)
class Via:
    name: str
    kind: ViaKind = ViaKind.NAME

    @classmethod
    def parse(cls, text: str) -> Via:
        for kind in (ViaKind.INPUT, ViaKind.CONSTRAINT):
            if text.startswith(kind.value):
                return cls(text.removeprefix(kind.value), kind)
        return cls(text)

    @classmethod
    def file(cls, path: str, *, constrains: bool = False) -> Via:
        if constrains:
            return cls(path, ViaKind.CONSTRAINT)
        return cls(path, ViaKind.INPUT)

    @classmethod
    def of_group(cls, pyproject: str, group: str) -> Via:
        return cls(f"{pyproject} (group {group})")

    @property
    def group(self) -> str:
        """The dependency group that asks, if it is one."""
        return self.name.partition(" (group ")[2].removesuffix(")")

    @property
    def is_file(self) -> bool:
        return self.kind is not ViaKind.NAME

    @property
    def is_constraint(self) -> bool:
        return self.kind is ViaKind.CONSTRAINT

    def __str__(self) -> str:
        return self.kind.value + self.name

    def __lt__(self, other: Via) -> bool:
        return str(self) < str(other)
