"""The lock formats that can be read. To add one, write a module like these and list it in FORMATS."""

from pathlib import Path
from typing import Protocol

from wheelproof.formats.locks import pdm, poetry, pylock, requirements, unknown, uv
from wheelproof.formats.requirements import Reader
from wheelproof.model.pins import Lock


class LockFormat(Protocol):
    """A format's module. It is loaded on every run, so it imports a heavy parser only in `read`."""

    def matches(self, path: Path, data: bytes) -> bool:
        """Whether the file is meant to be in this format, even if it is damaged."""

    def read(self, path: Path, data: bytes, reader: Reader) -> Lock:
        """Read the lock. Faults in the text go in its `problems`."""


# The first that matches is used. unknown takes any other TOML file, and requirements takes any file at all.
FORMATS: tuple[LockFormat, ...] = (uv, poetry, pdm, pylock, unknown, requirements)


def format_of(path: Path, data: bytes) -> LockFormat:
    return next(candidate for candidate in FORMATS if candidate.matches(path, data))
