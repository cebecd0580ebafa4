"""Cached copies of documents that can change, each with the ETag that revalidates it."""

import json
from typing import Any

from wheelproof.index.cache import Cache
from wheelproof.index.scrub import scrubbed
from wheelproof.model.releases import IndexSource


class CachedDocument:
    """What the cache has for one URL.

    The head is an entry of its own, so that an index which sends no ETag costs no read of a large body. A body is
    stored under its ETag, so two runs at once can never pair one's tag with the other's page.
    """

    def __init__(self, cache: Cache, url: str) -> None:
        self._cache = cache
        self._url = url
        self._head: dict[str, Any] = json.loads(cache.read("heads", url) or "{}")

    @property
    def etag(self) -> str | None:
        return self._head.get("etag")

    @property
    def base(self) -> str:
        """The URL that the document's links are relative to."""
        return self._head.get("base") or self._url

    @property
    def is_absent(self) -> bool:
        """Whether the server last said that there is no such document."""
        return bool(self._head.get("absent"))

    def body(self) -> bytes | None:
        if not self._head:
            return None
        return self._cache.read("pages", self._body_key(self.etag))

    def save(self, body: bytes, source: IndexSource, *, etag: str | None, final_url: str) -> None:
        """Store the body without its secrets. `final_url` is where redirects led."""
        clean = scrubbed(body, source)
        if clean != body:
            etag = None  # scrubbed links are good only for --offline
        base = None
        if final_url != self._url and not _holds_secret(final_url, source):
            base = final_url
        self._cache.update("pages", self._body_key(etag), clean)
        self._replace_head({"etag": etag, "base": base})

    def save_absence(self) -> None:
        self._replace_head({"absent": True})

    def _replace_head(self, head: dict[str, Any]) -> None:
        if head == self._head:
            return
        self._cache.write("heads", self._url, json.dumps(head).encode())
        if self._head and self.etag != head.get("etag"):
            self._cache.forget("pages", self._body_key(self.etag))
        self._head = head

    def _body_key(self, etag: str | None) -> str:
        return f"{self._url} {etag}"


def _holds_secret(url: str, source: IndexSource) -> bool:
    encoded = url.encode()
    return scrubbed(encoded, source) != encoded
