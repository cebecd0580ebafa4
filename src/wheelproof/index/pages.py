"""A project's files by version: on one source's page, and on the pages of all sources together."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from wheelproof.formats.metadata import classify, parse_version
from wheelproof.index.listings import Link, Listing
from wheelproof.model.findings import Finding
from wheelproof.model.releases import OTHER, SDIST, IndexFile, IndexSource

KindTest = Callable[[str], bool]

_NO_PREFIX = "\0"  # no file name starts with it


@dataclass(slots=True)
class _Slot:
    """One entry of a page, and its IndexFile once that has been asked for."""

    entry: Link
    kind: str
    file: IndexFile | None = None


@dataclass(eq=False)
class Page:
    """One source's files of one project. Most are for other versions or platforms, and never become IndexFiles."""

    name: str
    source: IndexSource
    listing: Listing
    by_version: dict[Version, list[Link]] = field(init=False)
    _slots_by_version: dict[Version, list[_Slot]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.by_version = {}
        for text, entries in _by_version_text(self.listing.entries, self.name).items():
            if version := parse_version(text):
                self.by_version.setdefault(version, []).extend(entries)

    def files(self, version: Version, wanted: KindTest | None = None) -> list[IndexFile]:
        """The version's files. With `wanted`, only those of the kinds that it accepts."""
        files = []
        for slot in self._slots(version):
            if wanted and not wanted(slot.kind):
                continue
            if slot.file is None:
                slot.file = self._file(slot, version)
            files.append(slot.file)
        return files

    def _slots(self, version: Version) -> list[_Slot]:
        slots = self._slots_by_version.get(version)
        if slots is None:
            slots = []
            for entry in self.by_version.get(version, ()):
                _, kind = classify(entry.filename, self.name) or ("", OTHER)
                slots.append(_Slot(entry, kind))
            self._slots_by_version[version] = slots
        return slots

    def _file(self, slot: _Slot, version: Version) -> IndexFile:
        entry = slot.entry
        size = entry.size
        if not isinstance(size, int):
            size = None
        # By position, since keywords are slower and a page can list tens of thousands of files.
        return IndexFile(
            self.name,
            version,
            entry.filename,
            slot.kind,
            self.source,
            self.listing.base,
            entry.url,
            digests(entry.hashes),
            _text(entry.requires_python),
            _yank_reason(entry.yanked),
            _text(entry.upload_time),
            size,
            _metadata_hash(entry),
        )

    def contents(self) -> Iterator[tuple[str, frozenset[str]]]:
        """The name and hashes of each file, of every version."""
        for entries in self.by_version.values():
            for entry in entries:
                yield entry.filename, digests(entry.hashes)


class ProjectPages:
    """One project's pages on every source that has it."""

    def __init__(
        self, pages: list[Page], *, passed_over: Sequence[IndexSource] = (), objection: Finding | None = None
    ) -> None:
        self.pages = pages
        self.passed_over = passed_over  # the indexes that have the name too, but not the package's pin
        self.objection = objection  # to a new pin from these pages

    @functools.cached_property
    def versions(self) -> list[Version]:
        """Newest first."""
        versions = {version for page in self.pages for version in page.by_version}
        return sorted(versions, reverse=True)

    @functools.cached_property
    def local_versions(self) -> list[Version]:
        """Those with a local part, such as 1.0+cpu, newest first."""
        versions = {version for page in self.pages for version in page.by_version if version.local}
        return sorted(versions, reverse=True)

    def files(self, version: Version, wanted: KindTest | None = None) -> list[IndexFile]:
        """The version's files. With `wanted`, only those of the kinds that it accepts.

        One that several sources list comes once, with what any of them knows about it.
        """
        if len(self.pages) == 1:
            return self.pages[0].files(version, wanted)
        return _distinct([file for page in self.pages for file in page.files(version, wanted)])

    def matching(self, pinned: Version) -> list[IndexFile]:
        """The files that `==pinned` matches: ==1.0 also matches 1.0+cpu."""
        local = [] if pinned.local else [each for each in self.local_versions if Version(each.public) == pinned]
        return [file for version in (pinned, *local) for file in self.files(version)]

    def rivals(self) -> tuple[str, ...]:
        """The index with the most files, and another that is no mirror of it, whole or partial."""
        pages = [page for page in self.pages if not page.source.is_flat]
        if len(pages) < 2:
            return ()
        contents = [dict(page.contents()) for page in pages]
        largest = max(contents, key=len)
        largest_page = pages[contents.index(largest)]
        for page, files in zip(pages, contents, strict=True):
            if not _is_mirror(files, largest):
                return largest_page.source.label, page.source.label
        return ()


def digests(hashes: object) -> frozenset[str]:
    """An entry's hashes, each as `algorithm:digits`."""
    if not isinstance(hashes, dict):
        return frozenset()
    return frozenset([f"{name}:{value}".lower() for name, value in hashes.items() if str(value).isalnum()])


def algorithms_of(hashes: frozenset[str]) -> set[str]:
    return {digest.partition(":")[0] for digest in hashes}


def _by_version_text(entries: list[Link], project: str) -> dict[str, list[Link]]:
    groups: dict[str, list[Link]] = {}
    group: list[Link] = []
    prefix = _NO_PREFIX
    for entry in entries:
        filename = entry.filename
        # Most files are another wheel of the same release. An sdist's version may go on past the dash.
        if filename.startswith(prefix) and filename.endswith(".whl"):
            group.append(entry)
        elif classified := classify(filename, project):
            version, kind = classified
            group = groups.setdefault(version, [])
            group.append(entry)
            prefix = _NO_PREFIX
            if kind not in (SDIST, OTHER):
                name, _, _ = filename.partition("-")
                prefix = f"{name}-{version}-"
    return groups


def _text(value: object) -> str | None:
    if isinstance(value, str) and value:
        return value
    return None


def _yank_reason(yanked: object) -> str | None:
    if isinstance(yanked, str):
        return yanked
    if yanked:
        return ""
    return None


def _metadata_hash(entry: Link) -> str | None:
    sidecar = entry.dist_info_metadata if entry.core_metadata is None else entry.core_metadata
    if isinstance(sidecar, dict):
        return str(sidecar.get("sha256", ""))
    if sidecar:
        return ""
    return None


def _is_mirror(files: dict[str, frozenset[str]], original: dict[str, frozenset[str]]) -> bool:
    """Whether the original has each of the files, and agrees on each kind of hash that both list."""
    for filename, hashes in files.items():
        known = original.get(filename)
        if known is None:
            return False
        others = hashes - known
        if others and algorithms_of(others) & algorithms_of(known):
            return False
    return True


def _distinct(files: list[IndexFile]) -> list[IndexFile]:
    found: dict[tuple[str, object], IndexFile] = {}
    for file in files:
        key = file.filename, file.sha256 or file.source
        if earlier := found.get(key):
            file = _merged(earlier, file)
        found[key] = file
    return list(found.values())


def _merged(earlier: IndexFile, later: IndexFile) -> IndexFile:
    """Two listings of the same file as one. A local copy is preferred, since it costs no download."""
    preferred = later if later.source.is_local else earlier
    yanked = earlier.yanked
    if yanked is None:
        yanked = later.yanked
    return preferred._replace(
        yanked=yanked,
        upload_time=earlier.upload_time or later.upload_time,
        requires_python=earlier.requires_python or later.requires_python,
    )
