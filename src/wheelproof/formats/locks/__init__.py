"""The lock formats that can be read. To add one, write a module like these and list it in `FORMATS`."""

from pathlib import Path
from typing import Protocol

from wheelproof.formats.lock_header import is_ours
from wheelproof.formats.locks import pdm, poetry, pylock, requirements, unknown, uv
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock
from wheelproof.system.files import read_bytes


class LockFormat(Protocol):
    def matches(self, path: Path, data: bytes) -> bool:
        """Whether the file is meant to be in this format, even if it is damaged."""

    def read(self, path: Path, data: bytes, reader: Reader) -> Lock:
        """Read the lock. Faults in the text go in its `problems`."""


# The first that matches is used. `unknown` takes any other TOML file, and `requirements` any file at all.
FORMATS: tuple[LockFormat, ...] = (uv, pylock, poetry, pdm, unknown, requirements)


def format_of(path: Path, data: bytes) -> LockFormat:
    if is_ours(data):
        return requirements  # whatever the file is called
    return next(candidate for candidate in FORMATS if candidate.matches(path, data))


def read_lock(path: Path, reader: Reader, data: bytes | None = None) -> Lock:
    """Read a lock, with the faults of its text in `problems`. `data` stands in for the file's content."""
    if data is None:
        data = read_bytes(path)
    return format_of(path, data).read(path, data, reader)
