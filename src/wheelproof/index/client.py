"""One run's access to the network and the cache. Nothing is requested twice."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING
from urllib.parse import quote

from wheelproof.index.cache import Cache
from wheelproof.index.pages import Listing, Page, parse_listing
from wheelproof.index.pipconfig import PipConfig
from wheelproof.index.sources import require_expanded, source_for
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.releases import IndexSource
from wheelproof.system.files import MAX_TEXT_BYTES, url_path
from wheelproof.system.secrets import MASK, SECRET_PARAMETER, known_secrets
from wheelproof.system.threads import Once

if TYPE_CHECKING:
    from wheelproof.index.http import Http, Keyring, Reply

MAX_PAGE_BYTES = 256 * 2**20
_IN_MEMORY_BYTES = 16 * 2**20  # of a reply that may yet turn out too large, on each of many threads
_PAGE_HEADERS = {
    "Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01",
    "Accept-Encoding": "gzip",
    "Cache-Control": "max-age=0",
}


class Client:
    def __init__(
        self, pip: PipConfig, cache: Cache, keyring: Keyring, *, offline: bool, timeout: float, connections: int
    ) -> None:
        self.cache, self.offline, self.connections = cache, offline, connections
        self.trusted_hosts = set(pip.trusted_hosts)
        self.direct_logins: dict[str, tuple[str, str]] = {}
        self.once = Once()
        self._pip, self._keyring, self._timeout = pip, keyring, timeout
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
        if self.offline:
            raise Unavailable(f"{source.label}: the answer is not in the cache, and --offline forbids a request")
        if reason := require_expanded(source):
            raise Unavailable(reason)
        from wheelproof.index.http import Http, Request  # requests is slow to import, and a warm check needs none

        self._http = self.once(Http, lambda: Http(self._pip, self._timeout, self.connections, self._keyring))
        return self._http.get(Request(url, source, into, limit, headers or {}, expected), self.trusted_hosts)

    def text_file(self, url: str) -> bytes:
        """A remote requirements file."""
        source = source_for(url, flat=True)
        found = self.once(source, lambda: self.revalidated(source.url, source, {}, MAX_TEXT_BYTES))
        if found is None:
            raise UsageError(f"cannot read {source.label}: HTTP 404")
        return found[0]

    def page(self, source: IndexSource, name: str) -> Page | None:
        """None if the source does not have the project."""

        def load() -> Page | None:
            if not source.is_flat:
                listing = self._listing(f"{source.url}/{name}/", source, name)
                return Page(name, source, listing) if listing else None
            listing = self.once(("links", source), lambda: self._listing(source.url, source, ""))
            if listing is None:
                raise Unavailable(f"{source.label}: the --find-links page does not exist")
            page = Page(name, source, listing)
            return page if page.by_version else None

        return self.once((source, name), load)

    def _listing(self, url: str, source: IndexSource, name: str) -> Listing | None:
        if source.is_local:
            return _local_listing(url_path(url), source, name)
        found = self.revalidated(url, source, _PAGE_HEADERS, MAX_PAGE_BYTES, name)
        return found[1] if found else None

    def revalidated(
        self, url: str, source: IndexSource, headers: Mapping[str, str], limit: int, project: str | None = None
    ) -> tuple[bytes, Listing | None] | None:
        """A document that can change, or None for a 404. With `project` it is a page, and is cached if it parses."""

        def parsed(body: bytes, base: str, is_whole: bool = True) -> tuple[bytes, Listing | None]:
            if project is None:
                return body, None
            return body, parse_listing(body, base, source, project, is_whole=is_whole)

        # The validators are an entry of their own, so that an index which sends none costs no read of a large body.
        known = json.loads(self.cache.read("heads", url) or "{}")
        is_useful = self.offline or known.get("etag")
        kept = self.cache.read("pages", f"{url} {known.get('etag')}") if known and is_useful else None
        if self.offline and (kept is not None or known.get("absent")):
            return None if known.get("absent") else parsed(kept or b"", known["base"] or url)
        conditional = {"If-None-Match": known["etag"]} if kept is not None else {}
        expected = (304, 404, 410) if conditional else (404, 410)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as received:
            reply = self.get(url, source, received, limit, {**headers, **conditional}, expected)
            received.seek(0)
            body = received.read()
        if reply.status == 304:
            return parsed(kept or b"", reply.url)
        if reply.status in (404, 410):
            self._remember(url, known, {"absent": True}, None)
            return None
        result = parsed(body, reply.url, "Content-Length" in reply.headers or "Transfer-Encoding" in reply.headers)
        clean = _scrubbed(body, source)
        etag = reply.headers.get("ETag") if clean == body else None  # scrubbed links are good only for --offline
        base = reply.url if reply.url != url and _scrubbed(reply.url.encode(), source) == reply.url.encode() else None
        self._remember(url, known, {"etag": etag, "base": base}, clean)
        return result

    def _remember(self, url: str, old: Mapping[str, object], new: Mapping[str, object], body: bytes | None) -> None:
        """A body is stored under its ETag, so two runs at once can never pair one's tag with the other's page."""
        if body is not None:
            self.cache.write("pages", f"{url} {new['etag']}", body)
        if new != old:
            self.cache.write("heads", url, json.dumps(new).encode())
            if old and old.get("etag") != new.get("etag"):
                self.cache.forget("pages", f"{url} {old.get('etag')}")


def _scrubbed(body: bytes, source: IndexSource) -> bytes:
    """Some indexes repeat the login, or a token from their own URL, in every link."""
    if b"@" in body:
        body = re.sub(rb"(?<=://)[^/\s\"']+@", b"", body)
    if b"?" in body:
        pattern = SECRET_PARAMETER.pattern.replace("[?&]", "[?&;]").replace(r"[^&\s#]", r"""[^&\s#"']""")
        body = re.sub(pattern.encode(), rb"\1=" + MASK.encode(), body)
    expanded = [part for part in source.url.split("/")[3:] if part not in source.label and len(part) > 7]
    for secret in (*known_secrets(), *expanded):
        body = body.replace(secret.encode("utf-8", "replace"), MASK.encode())
    return body


def _local_listing(path: Path, source: IndexSource, name: str) -> Listing | None:
    try:
        if not url_path(source.url).exists():
            raise Unavailable(f"{source.label}: no such folder")
        document = path if path.is_file() else path / "index.html"
        if document.is_file() and (document == path or not source.is_flat):
            if document.stat().st_size > MAX_PAGE_BYTES:
                raise Unavailable(f"{source.label}: the page is larger than the limit of 256 MB")
            return parse_listing(document.read_bytes(), document.as_uri(), source, name)
        if not path.is_dir():
            return None
        names = sorted(child.name for child in path.iterdir())
    except OSError as error:
        raise Unavailable(f"{source.label}: {error.strerror}") from None
    return Listing(f"{path.as_uri()}/", [{"filename": name, "url": quote(name)} for name in names])
