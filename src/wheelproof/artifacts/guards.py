"""The conditions that a statement stands under."""

from enum import StrEnum


class GuardKind(StrEnum):
    FUNCTION = "function"
    TRY = "try"
    TYPING = "typing"
    VERSION = "version"
    PLATFORM = "platform"
    OTHER = "if"
