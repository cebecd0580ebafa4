"""What it takes to declare a setting: its type, its default, and perhaps its flag."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from wheelproof.project.values import ValueType


class FlagGroup(Enum):
    """Flags that commands take together."""

    TARGETS = auto()
    OUTPUT = auto()
    INDEX = auto()
    RESOLVING = auto()
    LOCKING = auto()
    VERIFYING = auto()
    TESTING = auto()
    SUITE = auto()
    PROVING = auto()


@dataclass(frozen=True)
class Flag:
    group: FlagGroup
    usage: str  # its spellings, then any placeholder: `-i --index-url URL`
    help: str


@dataclass(frozen=True)
class Declaration:
    type: ValueType
    flag: Flag | None


def setting(kind: ValueType, default: Any = None, flag: Flag | None = None) -> Any:
    """A field of Settings that users can set."""
    return field(default=default, metadata={"declaration": Declaration(kind, flag)})
