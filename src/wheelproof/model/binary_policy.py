"""Which packages must come from a wheel, and which from an sdist."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wheelproof.model.locks import Option


@dataclass(frozen=True)
class BinaryPolicy:
    """pip's --only-binary and --no-binary."""

    only: frozenset[str] = frozenset()
    never: frozenset[str] = frozenset()

    @classmethod
    def of(cls, options: Iterable[Option]) -> BinaryPolicy:
        only: set[str] = set()
        never: set[str] = set()
        for option in options:
            if option.name == "--only-binary":
                _apply_formats(option.value, own=only, opposite=never)
            elif option.name == "--no-binary":
                _apply_formats(option.value, own=never, opposite=only)
        return cls(frozenset(only), frozenset(never))

    def allows(self, name: str, *, wheel: bool) -> bool:
        for key in (name, ":all:"):
            if key in self.only or key in self.never:
                return wheel == (key in self.only)
        return True


def _apply_formats(value: str, *, own: set[str], opposite: set[str]) -> None:
    """Apply one --only-binary or --no-binary value. A later word overrides an earlier one."""
    for word in value.split(","):
        if word == ":none:":
            own.clear()
        elif word == ":all:":
            opposite.clear()
            own.add(word)
        else:
            name = canonicalize_name(word)
            opposite.discard(name)
            own.add(name)
