"""What an index says about a release, and pip's way of choosing among its files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urljoin

from packaging.version import Version

from wheelproof.model.pins import BinaryPolicy
from wheelproof.model.targets import Target

SDIST = "sdist"
OTHER = "other"  # eggs, installers and the like: locks may list their hashes, but pip never installs them


@dataclass(frozen=True)
class IndexSource:
    """An index, a --find-links folder or page, or the host of a direct URL."""

    url: str  # with no login in it
    label: str = field(compare=False)  # safe to show
    login: tuple[str, str] | None = field(default=None, repr=False)
    is_flat: bool = False  # one listing for all projects

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")


class IndexFile(NamedTuple):
    """A tuple, because one page can list tens of thousands."""

    name: str
    version: Version | None
    filename: str
    kind: str  # a wheel's `python-abi-platform` tags, SDIST or OTHER
    source: IndexSource
    base: str = ""
    href: str = ""
    hashes: frozenset[str] = frozenset()
    requires_python: str | None = None
    yanked: str | None = None  # the reason, which may be empty
    upload_time: str | None = None
    size: int | None = None
    metadata_hash: str | None = None  # of its PEP 658 file; empty if one is offered with no sha256

    @property
    def url(self) -> str:
        return urljoin(self.base, self.href)

    @property
    def is_wheel(self) -> bool:
        return self.kind not in (SDIST, OTHER)

    @property
    def sha256(self) -> str | None:
        return next((digest[7:] for digest in self.hashes if digest.startswith("sha256:")), None)

    @property
    def uploaded(self) -> datetime | None:
        try:
            moment = datetime.fromisoformat(self.upload_time or "")
        except ValueError:
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Release:
    """The files that `name==version` matches on all indexes together."""

    files: tuple[IndexFile, ...]
    project_exists: bool = True
    status: str = "active"
    status_reason: str = ""
    rivals: tuple[str, ...] = ()  # indexes that offer different files under this name
    owners: Mapping[str, str] = field(default_factory=dict)  # for locked hashes of other releases, their file names


@dataclass(frozen=True)
class Metadata:
    requires: tuple[str, ...] = ()
    requires_python: str | None = None
    extras: tuple[str, ...] = ()
    version: str = ""
    name: str = ""
    is_dynamic: bool = False  # an sdist whose dependencies only a build would tell
    fault: str | None = None  # why pip would discard the file


@dataclass(frozen=True)
class Advisory:
    id: str
    summary: str
    aliases: tuple[str, ...]
    fixed_in: tuple[str, ...]


def fitting(files: Iterable[IndexFile], target: Target, policy: BinaryPolicy) -> list[IndexFile]:
    """The files whose format and tags suit the target. Requires-Python is not looked at."""
    return [
        file
        for file in files
        if (file.kind == SDIST or (file.kind != OTHER and target.rank(file.kind) is not None))
        and policy.allows(file.name, wheel=file.is_wheel)
    ]


def best_file(files: Iterable[IndexFile], target: Target, policy: BinaryPolicy) -> IndexFile | None:
    """pip's order: not yanked, then the version (1.0+cpu before 1.0), the tag's rank, and the build tag."""

    def preference(file: IndexFile) -> tuple[object, ...]:
        if not file.is_wheel:
            return file.yanked is None, file.version, False, 0, ()
        build = re.match(r"[^-]+-[^-]+-(\d+)([^-]*)(?:-[^-]+){3}$", file.filename)
        rank = target.rank(file.kind) or 0
        return file.yanked is None, file.version, True, -rank, (int(build[1]), build[2]) if build else ()

    usable = [file for file in fitting(files, target, policy) if target.python.satisfies(file.requires_python)]
    return max(usable, key=preference) if len(usable) > 1 else next(iter(usable), None)
