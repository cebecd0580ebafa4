"""Several indexes seen as one, which is how pip sees them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from wheelproof.formats.filenames import classify, parse_version
from wheelproof.index.client import Client
from wheelproof.index.hashing import hashed_as_needed
from wheelproof.index.integrity import Mismatch
from wheelproof.index.listings import ACTIVE
from wheelproof.index.pages import ProjectPages, algorithms_of
from wheelproof.index.provenance import Provenance
from wheelproof.index.records import read_record, record_key, write_record
from wheelproof.index.sources import source_for
from wheelproof.index.store import Gone, Store
from wheelproof.index.trust import trusting
from wheelproof.model.errors import Unavailable
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.policy import FilePolicy
from wheelproof.model.releases import OTHER, SDIST, IndexFile, IndexSource, Metadata, Release, best_file, locked_files
from wheelproof.model.sources import Source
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

    def on(self, target: Target, chosen: frozenset[str] | None = None) -> "Index":
        """The pool for choosing pins on one target, with these groups and `[extras]`. A source may depend on each."""
        return replace(self, target=target, chosen=self.chosen if chosen is None else chosen)

    def stated_sources(self, name: str) -> list[Source]:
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
        is_recalled = not file.href  # so its address is unknown
        if is_recalled and not self.store.cached_metadata(file):
            file = self._with_address(file, pin)
        return self.store.metadata(file, deep=deep)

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
