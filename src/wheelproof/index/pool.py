"""The indexes of a run, and those of one lock or input seen as one."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import IO, cast
from urllib.parse import unquote, urlsplit

from wheelproof.formats.metadata import ZIP_ERRORS, classify, parse_version
from wheelproof.index.cache import read_record, record_key, write_record
from wheelproof.index.client import Client
from wheelproof.index.listings import ACTIVE
from wheelproof.index.pages import ProjectPages, algorithms_of
from wheelproof.index.provenance import Provenance
from wheelproof.index.ranges import NoRanges, Part, RangeFile, fetch_range
from wheelproof.index.sources import LOCATION_OPTIONS, IndexChoice, is_ignored_by_pip, source_for, trusting
from wheelproof.index.store import Gone, Store, hashed_as_needed
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.locks import Lock, Option
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.releases import (
    OTHER,
    SDIST,
    BinaryPolicy,
    FilePolicy,
    IndexFile,
    IndexSource,
    Metadata,
    Release,
    best_file,
    locked_files,
)
from wheelproof.model.sources import NO_SOURCES, VIA_SOURCES, Sources, StatedSource
from wheelproof.model.targets import Target
from wheelproof.system.threads import parallel


@dataclass(frozen=True)
class Index:
    """The sources of one lock or input.

    With `trust_cache`, a release that an earlier run saw is not asked about again, so a yank goes unseen.
    """

    client: Client
    store: Store
    sources: tuple[IndexSource, ...]
    trust_cache: bool = False
    policy: FilePolicy = field(default_factory=FilePolicy)
    trusted_hosts: frozenset[str] = frozenset()  # those of the file's own lines
    targets: tuple[Target, ...] = ()  # set by `for_pins`
    provenance: Provenance = field(default_factory=Provenance)
    lenders: tuple[IndexSource, ...] = ()  # other indexes, whose logins the project gives
    target: Target | None = None  # set by `on`
    chosen: frozenset[str] = frozenset()
    reads_wheels: bool = False  # any wheel of a release speaks for its sdist, so that resolving compiles nothing

    def on(self, target: Target, chosen: frozenset[str] | None = None) -> "Index":
        """The pool for choosing pins on one target, with these groups and `[extras]`. A source may depend on each."""
        return replace(self, target=target, chosen=self.chosen if chosen is None else chosen)

    def stated_sources(self, name: str) -> list[StatedSource]:
        return self.provenance.stated.of(name, self.target, self.chosen)

    def sources_of(self, name: str) -> tuple[IndexSource, ...]:
        """The indexes that the project is looked for on."""
        return self.provenance.allowed(name, self.sources, self.target, self.chosen)

    def for_pins(self, pins: Mapping[Target, Iterable[Pin]]) -> "Index":
        """The pool for checking these pins. Where links have no digests, it hashes only what a check needs."""
        for active in pins.values():
            self.client.wanted_projects.update([pin.name for pin in active if not pin.archive])
        return replace(self, targets=tuple(pins))

    def project(self, name: str) -> ProjectPages:
        """The pages that the project may come from. Raises Unavailable if an index fails, since it could matter."""
        sources = self.sources_of(name)

        def narrow() -> ProjectPages:
            return self.provenance.narrowed(name, self._pages(name, sources), sources, self.target, self.store)

        return self.client.once((self.provenance, self.target, sources, name), narrow)

    def _pages(self, name: str, sources: tuple[IndexSource, ...]) -> ProjectPages:
        def load() -> ProjectPages:
            remote = sum(not source.is_local for source in sources)
            pages = parallel(lambda source: self.client.page(source, name), sources, remote)
            return ProjectPages([page for page in pages if page])

        return self.client.once((sources, name), load)

    def release(self, pin: Pin) -> Release:
        """The files that the pin matches, each with its sha256 and the other kinds of hash that the pin has.

        After `for_pins`, a file that none of the pin's hashes belongs to may have no hash.
        """
        key = (
            "release",
            self.sources_of(pin.name),
            self.trust_cache,
            self.trusted_hosts,
            self.targets,
            pin.name,
            pin.version,
            pin.hashes,
            pin.origin,
        )
        return self.client.once(key, lambda: self._recalled(pin) or self._release(pin))

    def threads_for(self, pins: Iterable[Pin]) -> int:
        """How many to ask about these pins with. If the cache knows them all, threads would only slow the work down."""
        return 1 if all(map(self._recalled, pins)) else self.client.connections

    def metadata(self, file: IndexFile, pin: Pin, *, deep: bool = False) -> Metadata:
        """The metadata of one of the pin's files. With `deep`, it always comes from a download."""
        file = self.described_by(file)
        is_recalled = not file.href  # so its address is unknown
        if is_recalled and not self.store.cached_metadata(file):
            file = self._with_address(file, pin)
        return self.store.metadata(file, deep=deep)

    def described_by(self, file: IndexFile) -> IndexFile:
        """The file to read this one's dependencies from."""
        if file.is_wheel or not self.reads_wheels or not file.version or file.source.is_flat:
            return file
        return next((other for other in self.project(file.name).files(file.version) if other.is_wheel), file)

    def direct_file(self, name: str, url: str, written: str = "") -> IndexFile:
        """The file at a direct URL. `written` is the URL before variables were expanded."""
        address, _, _ = url.partition("#")
        path, _, _ = address.partition("?")
        filename = unquote(path.rpartition("/")[2])
        version, kind = classify(filename, name) or ("", SDIST)
        if kind == OTHER:
            kind = SDIST
        source = source_for(address, written, flat=True)
        logins = self.client.direct_logins
        if source.login:  # a lock has the URL without it
            logins[source.url] = source.login
        return IndexFile(
            name=name,
            version=parse_version(version),
            filename=filename,
            kind=kind,
            source=trusting(replace(source, login=logins.get(source.url)), self.trusted_hosts),
            href=source.url,
        )

    def _with_address(self, recalled: IndexFile, pin: Pin) -> IndexFile:
        live = replace(self, trust_cache=False)
        for file in live.release(pin).files:
            if file.sha256 == recalled.sha256:
                return file
        return recalled

    def _release(self, pin: Pin) -> Release:
        if pin.archive or _lists_only_local_files(pin):
            release = self._direct(pin)
        elif isinstance(pin.origin, IndexOrigin) and pin.origin.url:
            release = self._narrowed_to(pin.origin.url)._listed(pin)
            if not release.project_exists and _lies_beside(pin, pin.origin.url):
                release = self._direct(pin)
        else:
            release = self._listed(pin)
            if pin.listed and not release.project_exists and all(file.url for file in pin.listed):
                release = self._direct(pin)
        if all(file.sha256 for file in release.files):
            self._record(pin, release)
        return release

    def _record(self, pin: Pin, release: Release) -> None:
        """Cache the release for `trust_cache`. Each lock and target asks about it anew, and mostly learns the same."""
        key = record_key(pin, self.sources_of(pin.name))
        hashes = tuple(file.hashes for file in release.files)
        self.client.once(("recorded", key, hashes), lambda: write_record(self.client.cache, key, release.files))

    def _narrowed_to(self, url: str) -> "Index":
        """Only the index at `url`, with its login if that is known."""
        named = source_for(url)
        known = (source for source in (*self.sources, *self.lenders) if source.url == named.url)
        return replace(self, sources=(trusting(next(known, named), self.trusted_hosts),), provenance=Provenance())

    def _listed(self, pin: Pin) -> Release:
        assert pin.version
        sources = self.sources_of(pin.name)
        project = self._pages(pin.name, sources)
        files = self._hashed_for(pin, project.matching(pin.version))
        unmatched = _unmatched_hashes(pin, files)
        status, status_reason = _status(project)
        is_stated = bool(self.provenance.own_indexes(pin.name))
        return Release(
            files=files,
            project_exists=bool(project.pages),
            status=status,
            status_reason=status_reason,
            rivals=() if is_stated else self.client.once((sources, pin.name, "rivals"), project.rivals),
            owners=_owners(project, unmatched),
            strays=self._strays(pin, sources) if unmatched and is_stated else (),
        )

    def _strays(self, pin: Pin, allowed: tuple[IndexSource, ...]) -> tuple[IndexFile, ...]:
        """The pin's files on the indexes that its source rules out."""
        assert pin.version
        others = [source for source in (*self.sources, *self.provenance.own_indexes(pin.name)) if source not in allowed]
        files = self._hashed(self._pages(pin.name, tuple(others)).matching(pin.version), pin.hashes)
        return tuple(locked_files(files, pin))

    def _direct(self, pin: Pin) -> Release:
        if pin.archive:
            files = [self.direct_file(pin.name, pin.archive.url, pin.archive.written)]
        else:
            files = [self.direct_file(pin.name, file.url) for file in pin.listed]
        try:
            return Release(self._hashed(files, pin.hashes))
        except Gone:
            return Release(())

    def _hashed_for(self, pin: Pin, files: list[IndexFile]) -> tuple[IndexFile, ...]:
        if not self.targets or all(file.sha256 for file in files):
            return self._hashed(files, pin.hashes)
        named = {listed.filename for listed in pin.listed}
        first = [file for file in files if file.filename in named]
        for target in self.targets:
            if best := best_file(files, target, self.policy.binary):
                first.append(best)
        return hashed_as_needed(self.store, files, pin.hashes, first, self.client.connections)

    def _hashed(self, files: list[IndexFile], locked: frozenset[str]) -> tuple[IndexFile, ...]:
        algorithms = algorithms_of(locked) - {"sha256"}
        if not algorithms and all(file.sha256 for file in files):
            return tuple(files)
        hashed = parallel(lambda file: self.store.hashed(file, algorithms), files, self.client.connections)
        return tuple(hashed)

    def _recalled(self, pin: Pin) -> Release | None:
        """The release as an earlier run recorded it, if that record has each of the pin's hashes."""
        if not self.trust_cache or (pin.archive and pin.archive.url.startswith("file:")):
            return None
        key = record_key(pin, self.sources_of(pin.name))

        def recall() -> Release | None:
            files = read_record(self.client.cache, key, pin.name)
            if not files or _unmatched_hashes(pin, files) or not self._still_here(pin, files):
                return None
            return Release(files)

        return self.client.once(("recalled", key, pin.hashes), recall)

    def _still_here(self, pin: Pin, recorded: Iterable[IndexFile]) -> bool:
        """Whether the recorded files that were on this machine are as they were. One may have been rebuilt."""
        local = {file.sha256 for file in recorded if file.source.is_local}
        if not local or not pin.version:
            return not local
        folders = tuple(source for source in self.sources_of(pin.name) if source.is_local)
        try:
            files = self._hashed(self._pages(pin.name, folders).matching(pin.version), frozenset())
        except (Unavailable, Mismatch):
            return False  # asking anew reports it
        return local <= {file.sha256 for file in files}


def _lists_only_local_files(pin: Pin) -> bool:
    return bool(pin.listed) and all(file.url.startswith("file:") for file in pin.listed)


def _lies_beside(pin: Pin, url: str) -> bool:
    """Whether the pin's files are in the folder of `url`, which is then a page of links and not an index."""
    folders = {file.url.rpartition("/")[0] for file in pin.listed}
    return folders in ({url.rstrip("/")}, {url.rpartition("/")[0]})


def _status(project: ProjectPages) -> tuple[str, str]:
    """The first status other than active that any page states, and its reason."""
    for page in project.pages:
        if page.listing.status != ACTIVE:
            return page.listing.status, page.listing.status_reason
    return ACTIVE, ""


def _unmatched_hashes(pin: Pin, files: Iterable[IndexFile]) -> frozenset[str]:
    return pin.hashes.difference(*(file.hashes for file in files))


def _owners(project: ProjectPages, hashes: frozenset[str]) -> dict[str, str]:
    """For each of the hashes that some file of the project has, that file's name."""
    owners: dict[str, str] = {}
    if not hashes:
        return owners
    for page in project.pages:
        for filename, digests in page.contents():
            for digest in digests & hashes:
                owners[digest] = filename
    return owners


@dataclass(frozen=True)
class Indexes:
    choice: IndexChoice
    client: Client
    store: Store
    binary_options: tuple[Option, ...] = ()  # from the settings, which hold whatever a file says
    cutoff: datetime | None = None  # files that were uploaded since are left out
    is_ignored: Callable[[Finding], bool] = lambda finding: False
    sources: Callable[[], Sources] = Sources  # what the project states
    locked: Callable[[], Sequence[Pin]] = tuple  # the pins of all of its locks

    def pool(
        self,
        options: Sequence[Option] = (),
        known: Iterable[Option] = (),
        *,
        lock: Lock | None = None,
        trust_cache: bool = False,
    ) -> Index:
        """The indexes for a file with these option lines. The `known` lines only lend their logins.

        The packages that `lock` pins stay with the indexes that they are from. Raises Defect if pip would ignore an
        index, so that no request or login goes to it in the clear.
        """
        stated = self.sources()
        lenders = [source_for(each.value) for each in (*stated.own_indexes, *stated.indexes) if "@" in each.value]
        if lock and any(pin.listed for pin in lock.pins):
            stated = NO_SOURCES  # such a lock says itself where each file is
        own = {option.identity[1] for option in stated.own_indexes}
        options = [each for each in options if VIA_SOURCES not in each.via or each.identity[1] not in own]
        choice = replace(self.choice, of_tools=stated.indexes)
        pooled = choice.sources(options, known)
        named = [*stated.own_indexes, *stated.preferred, *(option for _, option in stated.barred)]
        by_option = {option: choice.source_of(option, pooled) for option in named}
        findings = list(self._insecure([*pooled, *by_option.values()], options))
        if not all(map(self.is_ignored, findings)):
            raise Defect(*findings)
        hosts = _trusted_hosts(options)
        return Index(
            client=self.client,
            store=self.store,
            sources=tuple(trusting(source, hosts) for source in pooled),
            trust_cache=trust_cache,
            policy=FilePolicy(BinaryPolicy.of([*options, *self.binary_options]), self.cutoff),
            trusted_hosts=hosts,
            provenance=Provenance(
                stated=stated,
                indexes={option: trusting(source, hosts) for option, source in by_option.items()},
                lock=lock,
                locked=self.locked,
                is_ignored=self.is_ignored,
            ),
            lenders=tuple(lenders),
        )

    def insecure(self, options: Sequence[Option]) -> Iterator[Finding]:
        """A finding for each source of a file with these option lines that pip would ignore."""
        return self._insecure(self.choice.sources(options), options)

    def _insecure(self, sources: Iterable[IndexSource], options: Sequence[Option]) -> Iterator[Finding]:
        hosts = (*self.choice.pip.trusted_hosts, *_trusted_hosts(options))
        for source in dict.fromkeys(sources):
            if is_ignored_by_pip(source, hosts):
                message = f"pip ignores {source.label}, because it is plain http and its host is not trusted"
                hint = (
                    f"use https, or trust it: `--trusted-host {urlsplit(source.url).hostname}` in the input or pip.conf"
                )
                yield Rule.INSECURE_INDEX.at(_place_of(source, options), message, hint)

    def remember_logins(self, requirements: Iterable[Requirement]) -> None:
        """Keep the login in each direct URL of an input, since the lock has the same URL without it.

        The names are kept too: their pages can show that an index which answers 403 is open.
        """
        direct = Index(self.client, self.store, sources=())
        for requirement in requirements:
            if requirement.archive:
                direct.direct_file(requirement.name, requirement.archive.url)
            elif requirement.name:
                self.client.wanted_projects.add(requirement.name)


def _trusted_hosts(options: Iterable[Option]) -> frozenset[str]:
    return frozenset(option.value for option in options if option.name == "--trusted-host")


def _place_of(source: IndexSource, options: Iterable[Option]) -> Place | None:
    """The line that names the source. There is none if it comes from settings."""
    for option in options:
        if option.name in LOCATION_OPTIONS and source_for(option.value, flat=source.is_flat).url == source.url:
            return option.place
    return None


_CACHE_KIND = "members"
_LARGE_BYTES = 2**21
_TAIL_BYTES = 2**17


def wheel_members(index: Index, file: IndexFile, likely_size: int) -> list[str]:
    """List a wheel, which has no members if it is not a zip. `likely_size` serves where the index gives no size."""
    cache = index.client.cache
    if file.sha256 and (record := cache.read(_CACHE_KIND, file.sha256)):
        return list(json.loads(record))
    members = None
    if (file.size or likely_size) > _LARGE_BYTES and not file.url.startswith("file:"):
        members = _from_ranges(index, file)
    if members is None:
        with index.store.path(file).open("rb") as stream:
            members = _listed(stream) or []
    if file.sha256:
        cache.write(_CACHE_KIND, file.sha256, json.dumps(members).encode())
    return members


def _from_ranges(index: Index, file: IndexFile) -> list[str] | None:
    """None if the server does not send ranges."""

    def request(start: int, stop: int) -> Part:
        return fetch_range(index.client, file, start, stop, limit=stop - start + _TAIL_BYTES)

    def fetch(start: int, stop: int) -> bytes:
        return request(start, stop).data

    try:
        size = file.size or request(0, 1).file_size
        tail = fetch(max(0, size - _TAIL_BYTES), size)
        return _listed(cast(IO[bytes], RangeFile(size, tail, fetch)))
    except (Unavailable, NoRanges):
        return None  # the download that follows reports a real outage


def _listed(stream: IO[bytes]) -> list[str] | None:
    try:
        with zipfile.ZipFile(stream) as archive:
            return [name for name in archive.namelist() if not name.endswith("/")]
    except (OSError, *ZIP_ERRORS):
        return None
