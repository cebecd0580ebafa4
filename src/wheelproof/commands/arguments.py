"""The types that the public functions take. Where a list is taken, one item alone will do."""

import os
from collections.abc import Sequence
from pathlib import Path

from wheelproof.system.files import absolute

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Words = str | Sequence[str]


def as_list(value: Paths) -> Sequence[StrPath]:
    return [value] if isinstance(value, str | os.PathLike) else value


def as_paths(value: Paths) -> list[Path]:
    return [absolute(path) for path in as_list(value)]


def as_words(value: Words) -> Sequence[str]:
    return [value] if isinstance(value, str) else value
