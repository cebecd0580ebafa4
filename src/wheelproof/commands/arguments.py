"""The types that the public functions take."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from wheelproof.system.files import absolute

if TYPE_CHECKING:
    pass

StrPath = str | os.PathLike[str]


Paths = StrPath | Sequence[StrPath]


Words = str | Sequence[str]


class Options(TypedDict, total=False):
    """Each overrides the setting of the same name, as a flag does."""

    python: Words
    platforms: Words
    engine: Literal["auto", "pip-tools", "uv"]
    strict: bool
    jobs: int
    index_url: str
    extra_index_url: Words
    find_links: Paths
    no_index: bool
    offline: bool
    timeout: float
    cache_dir: StrPath
    constraints: Paths
    pre: bool
    exclude_newer: str | date
    only_binary: Words
    no_binary: Words
    deep: bool
    audit: bool
    min_age: str
    extras: Words
    all_extras: bool
    against: StrPath
    max_size: str | int
    import_timeout: float
    fork: bool
    pytest_args: Sequence[str]


def as_list(value: Paths) -> Sequence[StrPath]:
    return [value] if isinstance(value, str | os.PathLike) else value


def as_paths(value: Paths) -> list[Path]:
    return [absolute(path) for path in as_list(value)]


def as_words(value: Words) -> Sequence[str]:
    return [value] if isinstance(value, str) else value
