"""The lock formats that can be read. To add one, write a module like these and list it in `_formats`."""

from pathlib import Path
from typing import Protocol

from wheelproof.formats.header import is_ours
from wheelproof.formats.locks import requirements
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock


class LockFormat(Protocol):
    """A format's module. It is loaded to ask whether it matches, so it imports a heavy parser only in `read`."""

    def matches(self, path: Path, data: bytes) -> bool:
        """Whether the file is meant to be in this format, even if it is damaged."""

    def read(self, path: Path, data: bytes, reader: Reader) -> Lock:
        """Read the lock. Faults in the text go in its `problems`."""


def format_of(path: Path, data: bytes) -> LockFormat:
    if is_ours(data):
        return requirements  # most runs read no other lock, and so need not load the other formats
    return next(candidate for candidate in _formats() if candidate.matches(path, data))


def _formats() -> tuple[LockFormat, ...]:
    """The first that matches is used. unknown takes any other TOML file, and requirements takes any file at all."""
    from wheelproof.formats.locks import pdm, poetry, pylock, unknown, uv

    return (uv, pylock, poetry, pdm, unknown, requirements)
