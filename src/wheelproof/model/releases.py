"""What an index says about a release, which of its files a run may use, and pip's way of choosing among them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urljoin

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import Option
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.targets import Target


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


SDIST = "sdist"
OTHER = "other"  # eggs, installers and the like: locks may list their hashes, but pip never installs them
_DASHES_WITHOUT_BUILD_TAG = 4
_BUILD_TAG = re.compile(r"[^-]+-[^-]+-(?P<number>\d+)(?P<rest>[^-]*)(?:-[^-]+){3}$")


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
    """One file on an index. A tuple, because one page can list tens of thousands."""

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
        for digest in self.hashes:
            if digest.startswith("sha256:"):
                return digest.removeprefix("sha256:")
        return None

    @property
    def uploaded(self) -> datetime | None:
        try:
            moment = datetime.fromisoformat(self.upload_time or "")
        except ValueError:
            return None
        if moment.tzinfo:
            return moment
        return moment.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Release:
    """The files that `name==version` matches on all indexes together."""

    files: tuple[IndexFile, ...]
    project_exists: bool = True
    status: str = "active"
    status_reason: str = ""
    rivals: tuple[str, ...] = ()  # indexes that offer different files under this name
    owners: Mapping[str, str] = field(default_factory=dict)  # for locked hashes of other releases, their file names
    strays: tuple[IndexFile, ...] = ()  # locked files on another index than the package's stated source
    spare_hashes: frozenset[str] = frozenset()  # of files that the lock names, the index lacks and no target needs

    @property
    def stray_hashes(self) -> frozenset[str]:
        """The hashes that only such files have."""
        hashes = frozenset().union(*(file.hashes for file in self.strays))
        return hashes.difference(*(file.hashes for file in self.files))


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


def locked_files(files: Iterable[IndexFile], pin: Pin) -> list[IndexFile]:
    """The files of which the pin has a hash, and those that its lock names with none."""
    named = {listed.filename for listed in pin.listed if not listed.digest}
    return [file for file in files if file.hashes & pin.hashes or file.filename in named]


def fitting(files: Iterable[IndexFile], target: Target, policy: BinaryPolicy) -> list[IndexFile]:
    """The files whose format and tags suit the target. Requires-Python is not looked at."""
    return [file for file in files if suits(file.kind, target) and policy.allows(file.name, wheel=file.is_wheel)]


def suits(kind: str, target: Target) -> bool:
    """Whether a file of this kind can be installed on the target."""
    if kind == SDIST:
        return True
    return kind != OTHER and target.rank(kind) is not None


def best_file(files: Iterable[IndexFile], target: Target, policy: BinaryPolicy) -> IndexFile | None:
    """The file that pip would install on the target."""
    usable = [file for file in fitting(files, target, policy) if target.python.satisfies(file.requires_python)]
    if len(usable) == 1:
        return usable[0]
    return max(usable, key=lambda file: _preference(file, target), default=None)


class _Preference(NamedTuple):
    """pip's order among files. The greatest wins."""

    is_not_yanked: bool
    version: Version | None  # 1.0+cpu beats 1.0
    is_wheel: bool
    tag_priority: int = 0
    build_tag: tuple[int, str] | tuple[()] = ()


def _preference(file: IndexFile, target: Target) -> _Preference:
    is_not_yanked = file.yanked is None
    if not file.is_wheel:
        return _Preference(is_not_yanked, file.version, is_wheel=False)
    rank = target.rank(file.kind) or 0
    return _Preference(is_not_yanked, file.version, is_wheel=True, tag_priority=-rank, build_tag=_build_tag(file))


def _build_tag(wheel: IndexFile) -> tuple[int, str] | tuple[()]:
    if wheel.filename.count("-") == _DASHES_WITHOUT_BUILD_TAG:
        return ()
    if found := _BUILD_TAG.match(wheel.filename):
        return int(found["number"]), found["rest"]
    return ()


@dataclass(frozen=True)
class FilePolicy:
    binary: BinaryPolicy = field(default_factory=BinaryPolicy)
    cutoff: datetime | None = None  # files that were uploaded since are left out

    def is_too_new(self, file: IndexFile) -> bool:
        """Whether the file is known to have been uploaded since the cut-off."""
        if not self.cutoff:
            return False
        uploaded = file.uploaded
        return uploaded is not None and uploaded >= self.cutoff

    def lacks_date(self, file: IndexFile) -> bool:
        """Whether the cut-off cannot be applied to the file. A local folder has no dates, and counts as old."""
        return self.cutoff is not None and not file.source.is_local and not file.uploaded

    def old_enough(self, files: Iterable[IndexFile]) -> list[IndexFile]:
        return [file for file in files if not self.is_too_new(file)]

    def forbids_direct(self, file: IndexFile) -> bool:
        """Whether a file that a URL names is ruled out. Only an sdist can be, since building it runs its code."""
        return not file.is_wheel and not self.binary.allows(file.name, wheel=False)


def forbidden_sdist(subject: Pin | Requirement) -> Finding:
    """The finding for a URL that names an sdist, where only wheels are allowed."""
    name = subject.name
    message = f"the URL of {name} names an sdist, which --only-binary rules out"
    hint = f"give the URL of a wheel, or allow the build with `--no-binary {name}`"
    return Rule.NO_INSTALLABLE_FILE.at(subject, message, hint)
