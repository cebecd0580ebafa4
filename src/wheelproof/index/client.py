"""One run's access to the network and the cache. Nothing is requested twice."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import IO, TYPE_CHECKING, NamedTuple, TypeVar

from packaging.utils import canonicalize_name

from wheelproof.index.cache import Cache, CachedDocument
from wheelproof.index.listings import MAX_PAGE_BYTES, Listing, local_listing, parse_listing, project_names
from wheelproof.index.pages import Page
from wheelproof.index.pipconfig import PipConfig
from wheelproof.index.sources import source_for, unset_variable
from wheelproof.model.errors import Forbidden, Unavailable, UsageError
from wheelproof.model.releases import IndexSource
from wheelproof.system.files import MAX_TEXT_BYTES
from wheelproof.system.threads import Once, parallel

if TYPE_CHECKING:
    from wheelproof.index.http import Http, Keyring, Reply

T = TypeVar("T")

NOT_FOUND = (404, 410)
_NOT_MODIFIED = 304
_SAMPLED_PROJECTS = 5  # of those on an index's front page, to see whether it is open
_IN_MEMORY_BYTES = 16 * 2**20  # of a reply that may yet turn out too large, on each of many threads
_PAGE_HEADERS = {
    "Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01",
    "Accept-Encoding": "gzip",
    "Cache-Control": "max-age=0",
}


class Document(NamedTuple):
    body: bytes
    url: str  # after redirects
    is_whole: bool = True  # false when only the end of the connection marked the end of the reply


class Client:
    def __init__(
        self,
        pip: PipConfig,
        cache: Cache,
        keyring: Keyring,
        *,
        offline: bool,
        timeout: float,
        connections: int,
        absent_on_403: Iterable[str] = (),
    ) -> None:
        self.cache = cache
        self.offline = offline
        self.connections = connections
        self.wanted_projects: set[str] = set()  # all that the run's inputs and locks name
        self.direct_logins: dict[str, tuple[str, str]] = {}
        self.once = Once()
        self._absent_on_403 = {source_for(url).url for url in absent_on_403}
        self._pip = pip
        self._keyring = keyring
        self._timeout = timeout
        self._http: Http | None = None

    def close(self) -> None:
        self.offline = True  # stops what is still queued
        if self._http:
            self._http.close()

    def get(
        self,
        url: str,
        source: IndexSource,
        into: IO[bytes],
        limit: int,
        headers: Mapping[str, str] | None = None,
        expected: Collection[int] = (),
    ) -> Reply:
        """Write the body at `url` to `into`. An error status raises Unavailable unless it is `expected`."""
        if self.offline:
            raise Unavailable(f"{source.label}: the answer is not in the cache, and --offline forbids a request")
        if reason := unset_variable(source):
            raise Unavailable(reason)
        from wheelproof.index.http import Http, Request  # requests is slow to import, and a warm check needs none

        self._http = self.once(Http, lambda: Http(self._pip, self._timeout, self.connections, self._keyring))
        request = Request(
            url=url,
            source=source,
            into=into,
            limit=limit,
            headers=headers or {},
            expected=expected,
        )
        return self._http.get(request)

    def text_file(self, url: str) -> bytes:
        """A remote requirements file."""
        source = source_for(url, flat=True)
        body = self.once(source, lambda: self.document(source.url, source, {}, MAX_TEXT_BYTES))
        if body is None:
            raise UsageError(f"cannot read {source.label}: HTTP 404")
        return body

    def document(self, url: str, source: IndexSource, headers: Mapping[str, str], limit: int) -> bytes | None:
        """The current body of a document that can change, or None if there is no such document."""
        return self._revalidated(url, source, headers, limit, parse=lambda document: document.body)

    def page(self, source: IndexSource, name: str) -> Page | None:
        """The project's page, or None if the source does not have the project."""
        load = self._flat_page if source.is_flat else self._index_page
        return self.once((source, name), lambda: load(source, name))

    def _index_page(self, source: IndexSource, name: str) -> Page | None:
        try:
            return self._served_page(source, name)
        except Forbidden as refusal:
            self._require_open(source, refusal)
        CachedDocument(self.cache, _page_url(source, name)).save_absence()
        return None

    def _served_page(self, source: IndexSource, name: str) -> Page | None:
        def load() -> Page | None:
            listing = self._listing(_page_url(source, name), source, name)
            if listing is None:
                return None
            return Page(name, source, listing)

        return self.once(("served", source, name), load)

    def _require_open(self, source: IndexSource, refusal: Forbidden) -> None:
        """Raise Unavailable unless this 403 only means that the index lacks the project.

        To take a refusal for an absence would lock a public namesake in place of a private package.
        """
        if source.url in self._absent_on_403:
            return
        if not refusal.is_anonymous:
            raise refusal
        names = frozenset(self.wanted_projects)
        if not self.once(("open", source, names), lambda: self._is_open(source, names)):
            raise Unavailable(f"{refusal}; if it answers so for projects that it lacks, list it in absent-on-403")

    def _is_open(self, source: IndexSource, names: Iterable[str]) -> bool:
        """Whether the index serves some project's page. It is asked, so the order of other requests has no say."""

        def has_files(name: str) -> bool:
            page = self._served_page(source, name)
            return bool(page and page.by_version)

        if serves_any(names, has_files, self.connections):
            return True
        return serves_any(self._sampled_projects(source), has_files, self.connections)

    def _sampled_projects(self, source: IndexSource) -> list[str]:
        url = f"{source.url}/"
        try:
            body = self.once(("front", source), lambda: self.document(url, source, _PAGE_HEADERS, MAX_PAGE_BYTES))
        except Unavailable:
            return []
        names = project_names(body or b"")[:_SAMPLED_PROJECTS]
        return [canonicalize_name(name) for name in names]

    def _flat_page(self, source: IndexSource, name: str) -> Page | None:
        listing = self.once(("links", source), lambda: self._listing(source.url, source, ""))
        if listing is None:
            raise Unavailable(f"{source.label}: the --find-links page does not exist")
        page = Page(name, source, listing)
        if not page.by_version:
            return None
        return page

    def _listing(self, url: str, source: IndexSource, name: str) -> Listing | None:
        if source.is_local:
            return local_listing(url, source, name)

        def parse(document: Document) -> Listing:
            return parse_listing(document.body, document.url, source, name, is_whole=document.is_whole)

        return self._revalidated(url, source, _PAGE_HEADERS, MAX_PAGE_BYTES, parse)

    def _revalidated(
        self, url: str, source: IndexSource, headers: Mapping[str, str], limit: int, parse: Callable[[Document], T]
    ) -> T | None:
        """Fetch and parse a document unless the cached copy is current. A new one is cached only if it parses."""
        cached = CachedDocument(self.cache, url)
        if self.offline and cached.is_absent:
            return None
        kept = None
        if self.offline or cached.etag:
            kept = cached.body()
        if self.offline and kept is not None:
            return parse(Document(kept, cached.base))

        expected = list(NOT_FOUND)
        if cached.etag and kept is not None:
            headers = {**headers, "If-None-Match": cached.etag}
            expected.append(_NOT_MODIFIED)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as received:
            reply = self.get(url, source, received, limit, headers, expected)
            received.seek(0)
            body = received.read()

        if reply.status == _NOT_MODIFIED:
            return parse(Document(kept or b"", reply.url))
        if reply.status in NOT_FOUND:
            cached.save_absence()
            return None
        is_whole = "Content-Length" in reply.headers or "Transfer-Encoding" in reply.headers
        parsed = parse(Document(body, reply.url, is_whole))
        cached.save(body, source, etag=reply.headers.get("ETag"), final_url=reply.url)
        return parsed


def _page_url(source: IndexSource, name: str) -> str:
    return f"{source.url}/{name}/"


def serves_any(names: Iterable[str], has_files: Callable[[str], bool], threads: int) -> bool:
    """Whether the index lists files for one of the projects. No more are asked about once it has."""
    found = threading.Event()

    def ask(name: str) -> None:
        if found.is_set():
            return
        try:
            if has_files(name):
                found.set()
        except Unavailable:
            return  # whoever needs this page meets the same failure

    parallel(ask, sorted(names), threads)
    return found.is_set()
