"""Several indexes seen as one, which is how pip sees them."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from urllib.parse import unquote

from packaging.version import Version

from wheelproof.formats.filenames import classify, parse_version
from wheelproof.index.client import Client
from wheelproof.index.pages import Page
from wheelproof.index.sources import source_for
from wheelproof.index.store import Gone, Store
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.releases import OTHER, SDIST, IndexFile, IndexSource, Metadata, Release
from wheelproof.system.threads import parallel


class ProjectPages:
    """One project's pages on every source that has it."""

    def __init__(self, pages: list[Page]) -> None:
        self.pages = pages
        self.versions = sorted({version for page in pages for version in page.by_version}, reverse=True)
        self._files: dict[Version, list[IndexFile]] = {}

    def files(self, version: Version) -> list[IndexFile]:
        """A file that several sources list comes once, with what any of them knows about it."""
        if version not in self._files:
            files = [file for page in self.pages for file in page.files(version)]
            self._files[version] = _distinct(files) if len(self.pages) > 1 else files
        return self._files[version]

    def rivals(self) -> tuple[str, ...]:
        """The index with the most files, and another that is no mirror of it, whole or partial."""
        pages = [page for page in self.pages if not page.source.is_flat]
        listed = [(page.source.label, dict(page.contents())) for page in pages] if len(pages) > 1 else []
        largest, known = max(listed, key=lambda item: len(item[1]), default=("", {}))
        for label, files in listed:
            if any(name not in known or _differ(known[name], hashes) for name, hashes in files.items()):
                return largest, label
        return ()


def _differ(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    algorithms = {digest.partition(":")[0] for digest in ours}
    return any(digest.partition(":")[0] in algorithms and digest not in ours for digest in theirs)


def _distinct(files: list[IndexFile]) -> list[IndexFile]:
    found: dict[tuple[str, object], IndexFile] = {}
    for file in files:
        key = file.filename, file.sha256 or file.source
        if other := found.get(key):
            file = (file if file.source.is_local else other)._replace(
                yanked=file.yanked if other.yanked is None else other.yanked,
                upload_time=other.upload_time or file.upload_time,
                requires_python=other.requires_python or file.requires_python,
            )
        found[key] = file
    return list(found.values())


@dataclass(frozen=True)
class Index:
    """With `trust_cache`, a release that an earlier run saw is not asked about again, so a yank goes unseen."""

    client: Client
    store: Store
    sources: tuple[IndexSource, ...]
    trust_cache: bool = False

    def project(self, name: str) -> ProjectPages:
        """Raises Unavailable if any source fails, since the missing part could change the answer."""

        def load() -> ProjectPages:
            remote = sum(not source.is_local for source in self.sources)
            pages = parallel(lambda source: self.client.page(source, name), self.sources, remote)
            return ProjectPages([page for page in pages if page])

        return self.client.once((self.sources, name), load)

    def release(self, pin: Pin) -> Release:
        """The files that the pin matches, each with its sha256 and the other kinds of hash that the pin has."""
        key = "release", self.sources, self.trust_cache, pin.name, pin.version, pin.hashes, pin.archive, pin.listed
        return self.client.once(key, lambda: self._recalled(pin) or self._release(pin))

    def has_recalled(self, pins: Iterable[Pin]) -> bool:
        """Whether the cache knows them all. Then no request is due, and threads would only slow the work down."""
        return all(self._recalled(pin) for pin in pins)

    def metadata(self, file: IndexFile, pin: Pin, *, deep: bool = False) -> Metadata:
        if not file.href and not self.store.cached_metadata(file):  # recalled, so its address is unknown
            live = replace(self, trust_cache=False).release(pin).files
            file = next((other for other in live if other.sha256 == file.sha256), file)
        return self.store.metadata(file, deep=deep)

    def direct_file(self, name: str, url: str, written: str = "") -> IndexFile:
        filename = unquote(re.split("[#?]", url)[0].rpartition("/")[2])
        version, kind = classify(filename, name) or ("", SDIST)
        source = source_for(url.partition("#")[0], written, flat=True)
        if source.login:  # a lock has the URL without it
            self.client.direct_logins[source.url] = source.login
        source = replace(source, login=self.client.direct_logins.get(source.url))
        return IndexFile(
            name, parse_version(version), filename, SDIST if kind == OTHER else kind, source, "", source.url
        )

    def _release(self, pin: Pin) -> Release:
        if pin.archive or (pin.listed and all(file.url.startswith("file:") for file in pin.listed)):
            release = self._direct(pin)
        elif isinstance(pin.origin, IndexOrigin) and pin.origin.url:
            named = source_for(pin.origin.url)
            source = next((source for source in self.sources if source.url == named.url), named)
            release = replace(self, sources=(source,))._listed(pin)
        else:
            release = self._listed(pin)
            release = self._direct(pin) if pin.listed and not release.project_exists else release
        self._record(pin, release)
        return release

    def _listed(self, pin: Pin) -> Release:
        project = self.project(pin.name)
        assert pin.version
        # ==1.0 also matches 1.0+cpu.
        local = [] if pin.version.local else [version for version in project.versions if version.local]
        versions = [pin.version, *(version for version in local if Version(version.public) == pin.version)]
        files = self._hashed([file for version in versions for file in project.files(version)], pin.hashes)
        unknown = pin.hashes.difference(*(file.hashes for file in files))
        contents = [entry for page in project.pages for entry in page.contents()] if unknown else []
        marked = next((page.listing for page in project.pages if page.listing.status != "active"), None)
        return Release(
            files,
            bool(project.pages),
            marked.status if marked else "active",
            marked.status_reason if marked else "",
            self.client.once((self.sources, pin.name, "rivals"), project.rivals),
            {digest: filename for filename, digests in contents for digest in digests & unknown},
        )

    def _direct(self, pin: Pin) -> Release:
        urls = [pin.archive.url] if pin.archive else [file.url for file in pin.listed]
        files = [self.direct_file(pin.name, url, pin.archive.written if pin.archive else "") for url in urls]
        try:
            return Release(self._hashed(files, pin.hashes))
        except Gone:
            return Release(())

    def _hashed(self, files: list[IndexFile], locked: Collection[str]) -> tuple[IndexFile, ...]:
        algorithms = {digest.partition(":")[0] for digest in locked} - {"sha256"}
        if not algorithms and all(file.sha256 for file in files):
            return tuple(files)
        return tuple(parallel(lambda file: self.store.hashed(file, algorithms), files, self.client.connections))

    # A release is small where its page can be megabytes, so `lock --check` reads these records instead.

    def _key(self, pin: Pin) -> str:
        where = [pin.archive.url] if pin.archive else [source.url for source in self.sources]
        return " ".join([pin.name, str(pin.version), *where])

    def _record(self, pin: Pin, release: Release) -> None:
        rows = [[f.filename, str(f.version), f.kind, sorted(f.hashes), f.requires_python] for f in release.files]
        data, key = json.dumps(rows).encode(), self._key(pin)
        if self.client.cache.read("releases", key) != data:
            self.client.cache.write("releases", key, data)

    def _recalled(self, pin: Pin) -> Release | None:
        if not self.trust_cache or (pin.archive and pin.archive.url.startswith("file:")):
            return None
        key = self._key(pin)
        files = self.client.once(
            ("recalled", key), lambda: _recorded(pin.name, self.client.cache.read("releases", key))
        )
        return Release(files) if files and not pin.hashes.difference(*(file.hashes for file in files)) else None


def _recorded(name: str, record: bytes | None) -> tuple[IndexFile, ...]:
    source = IndexSource("", "the cache")
    return tuple(
        IndexFile(name, parse_version(version), filename, kind, source, "", "", frozenset(hashes), requires_python)
        for filename, version, kind, hashes, requires_python in json.loads(record or "[]")
    )
