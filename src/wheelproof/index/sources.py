"""Which indexes to ask: pip's settings, then a file's own lines, then flags."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelproof.formats.lines import secrets_in
from wheelproof.index.pipconfig import PipConfig, default_index_url
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import Option
from wheelproof.model.releases import IndexSource
from wheelproof.model.text import without_login
from wheelproof.system.files import shown, url_path
from wheelproof.system.secrets import keep_secret, redact

INDEX_OPTIONS = ("--index-url", "--extra-index-url")
_UNEXPANDED = re.compile(r"\$\{\w+\}")


def source_for(location: str, written: str = "", *, flat: bool = False) -> IndexSource:
    """`location` is a URL or a path, and `written` the same before variables were expanded."""
    for secret in secrets_in(location):
        keep_secret(secret)
    label = redact(without_login(written or location))
    if _UNEXPANDED.search(location):
        return IndexSource(location, label, is_flat=flat)  # reported if it is ever asked
    if not re.match(r"\w\w+:", location):
        path = Path(os.path.abspath(os.path.expanduser(location)))
        return IndexSource(path.as_uri(), shown(path), is_flat=flat)
    try:
        parts = urlsplit(location)
        is_valid = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"{label} is not an http, https or file URL")
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username is not None else None
    url = without_login(location)
    return IndexSource(url if flat else url.rstrip("/"), label, login, flat)


def require_expanded(source: IndexSource) -> str | None:
    """Why the source cannot be asked, if a variable in it has no value."""
    unset = _UNEXPANDED.search(source.url)
    return f"{source.label}: the variable {unset[0]} is not set" if unset else None


@dataclass(frozen=True)
class IndexChoice:
    """The user's side: pip's settings, and wheelproof's flags or settings."""

    pip: PipConfig
    index_url: str | None = None
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False

    def sources(self, options: Iterable[Option] = (), known: Iterable[Option] = ()) -> tuple[IndexSource, ...]:
        """The sources for a file with these option lines. `known` lines only lend their logins."""
        indexes = self._configured()
        lenders = [*indexes, *map(source_for, self.extra_index_urls), *_named(known)]
        # pip passes over a missing folder, and a shared pip.conf often names one.
        folders = (source_for(link, flat=True) for link in self.pip.find_links)
        links = [link for link in folders if not link.is_local or url_path(link.url).exists()]
        no_index = self.no_index or self.pip.no_index
        for option in options:
            if option.name == "--find-links":
                links.append(source_for(option.value, option.written, flat=True))
            elif self.index_url:
                continue
            elif option.name == "--no-index":
                no_index = True
            elif option.name in INDEX_OPTIONS:
                earlier = indexes if option.name == "--extra-index-url" else []
                indexes = [*earlier, _lent(source_for(option.value, option.written), lenders)]
        indexes += map(source_for, self.extra_index_urls)
        links += (source_for(link, flat=True) for link in self.find_links)
        return tuple(dict.fromkeys(links if no_index else indexes + links))

    def overriding(self, options: Iterable[Option], known: Iterable[Option] = ()) -> Iterator[Option]:
        """The lines that name an index which neither the settings nor the `known` lines do."""
        lines = [option for option in options if option.name in INDEX_OPTIONS]
        if lines:
            sources = [*self._configured(), *map(source_for, self.extra_index_urls), *_named(known)]
            urls = {source.url for source in sources}
            yield from (option for option in lines if source_for(option.value).url not in urls)

    def has(self, option: Option) -> bool:
        """Whether the line only repeats the settings."""
        if option.name in (*INDEX_OPTIONS, "--find-links"):
            url = source_for(option.value, flat=option.name == "--find-links").url
            return any(source.url == url for source in self.sources())
        return option.name == "--trusted-host" and option.value in self.pip.trusted_hosts

    def _configured(self) -> list[IndexSource]:
        main = source_for(self.index_url or self.pip.index_url or default_index_url())
        if self.index_url and self.pip.index_url:
            main = _lent(main, [source_for(self.pip.index_url)])
        return [main, *map(source_for, self.pip.extra_index_urls)]


def _named(options: Iterable[Option]) -> list[IndexSource]:
    return [source_for(option.value, option.written) for option in options if option.name in INDEX_OPTIONS]


def _lent(source: IndexSource, lenders: Sequence[IndexSource]) -> IndexSource:
    """A login goes only to the very index that it was given for, never to another on the same host."""
    login = next((lender.login for lender in lenders if lender.url == source.url and lender.login), None)
    return replace(source, login=source.login or login)
