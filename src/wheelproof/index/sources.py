"""Which indexes to ask (pip's settings, then a file's own lines, then flags), and which hosts are trusted."""

import ipaddress
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelproof.formats.locks.uv import with_default_index
from wheelproof.index.pipconfig import PipConfig, default_index_url
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import Lock, Option
from wheelproof.model.releases import IndexSource
from wheelproof.model.text import without_login
from wheelproof.system.files import shown, url_path
from wheelproof.system.secrets import keep_index_url, keep_secret, redact, secrets_in

INDEX_OPTIONS = ("--index-url", "--extra-index-url")
LOCATION_OPTIONS = (*INDEX_OPTIONS, "--find-links")
_UNEXPANDED = re.compile(r"\$\{\w+\}")


def source_for(location: str, written: str = "", *, flat: bool = False) -> IndexSource:
    """The source at a URL or a path. `written` is the location before variables were expanded."""
    for secret in secrets_in(location):
        keep_secret(secret)
    if not flat:
        keep_index_url(location)
    label = without_login(redact(written or location))
    if _UNEXPANDED.search(location):
        return IndexSource(location, label, is_flat=flat)  # reported if it is ever asked
    if not re.match(r"\w\w+:", location):
        path = Path(os.path.abspath(os.path.expanduser(location)))
        return IndexSource(path.as_uri(), shown(path), is_flat=flat)
    if not _is_supported_url(location):
        raise UsageError(f"{label} is not an http, https or file URL")
    url = without_login(location)
    if not flat:
        url = url.rstrip("/")
    return IndexSource(url, label, login=_login_in(location), is_flat=flat)


def _is_supported_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https"):
            return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme == "file"


def _login_in(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return unquote(parts.username), unquote(parts.password or "")


def unset_variable(source: IndexSource) -> str | None:
    """Why the source cannot be asked, if a variable in it has no value."""
    if unset := _UNEXPANDED.search(source.url):
        return f"{source.label}: the variable {unset[0]} is not set"
    return None


def is_default_index(option: Option) -> bool:
    """Whether the line names pip's built-in index, for which the configured one stands."""
    return option.value.rstrip("/") in ("", default_index_url().rstrip("/"))


@dataclass(frozen=True)
class IndexChoice:
    """The user's side: pip's settings, and wheelproof's flags or settings."""

    pip: PipConfig
    index_url: str | None = None
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    of_tools: tuple[Option, ...] = ()  # the indexes that uv, Poetry or PDM has for all packages

    def sources(self, options: Iterable[Option] = (), known: Iterable[Option] = ()) -> tuple[IndexSource, ...]:
        """The sources for a file with these option lines. `known` lines only lend their logins."""
        indexes = self._configured()
        extras = self._extras()
        links = self._configured_links()
        lenders = indexes + extras + _named(known) + _named(self.of_tools)
        no_index = self.no_index or self.pip.no_index
        for option in () if self.index_url else self.of_tools:
            source = self.source_of(option, [])
            if option.name == "--index-url":
                indexes[0] = source
            else:
                (links if source.is_flat else extras).append(source)
        for option in options:
            if option.name == "--find-links":
                links.append(source_for(option.value, option.written, flat=True))
            elif self.index_url:
                continue  # the user's own choice of index beats the file's lines
            elif option.name == "--no-index":
                no_index = True
            elif option.name in INDEX_OPTIONS:
                earlier = [] if option.name == "--index-url" else indexes
                indexes = [*earlier, _with_lent_login(source_for(option.value, option.written), lenders)]
        links += [source_for(link, flat=True) for link in self.find_links]
        return tuple(dict.fromkeys(links if no_index else indexes + extras + links))

    def source_of(self, option: Option, pooled: Sequence[IndexSource]) -> IndexSource:
        """The source that one of the project's own statements names. If it is among the `pooled`, it is that one."""
        if is_default_index(option):
            return self._configured()[0]  # which may be a mirror of it
        source = source_for(option.value, option.written, flat=option.name == "--find-links")
        for known in (*pooled, *self._configured(), *self._extras()):
            if known.url.rstrip("/") == source.url.rstrip("/"):
                return replace(known, login=source.login or known.login)
        return source

    def overriding(self, options: Iterable[Option], known: Iterable[Option] = ()) -> Iterator[Option]:
        """The lines that name an index which neither the settings nor the `known` lines do."""
        lines = [option for option in options if option.name in INDEX_OPTIONS]
        if not lines:
            return
        sources = self._configured() + self._extras() + _named(known)
        urls = {source.url for source in sources}
        for option in lines:
            if source_for(option.value).url not in urls:
                yield option

    def has(self, option: Option) -> bool:
        """Whether the line only repeats the settings."""
        if option.name in LOCATION_OPTIONS:
            url = source_for(option.value, flat=option.name == "--find-links").url
            return any(source.url == url for source in self.sources())
        return option.name == "--trusted-host" and option.value in self.pip.trusted_hosts

    def _configured(self) -> list[IndexSource]:
        main = source_for(self.index_url or self.pip.index_url or default_index_url())
        if self.index_url and self.pip.index_url:
            main = _with_lent_login(main, [source_for(self.pip.index_url)])
        return [main, *map(source_for, self.pip.extra_index_urls)]

    def _extras(self) -> list[IndexSource]:
        return [source_for(url) for url in self.extra_index_urls]

    def _configured_links(self) -> list[IndexSource]:
        links = []
        for location in self.pip.find_links:
            link = source_for(location, flat=True)
            # pip ignores a missing folder, and a shared pip.conf often names one.
            if not link.is_local or url_path(link.url).exists():
                links.append(link)
        return links


def _named(options: Iterable[Option]) -> list[IndexSource]:
    return [source_for(option.value, option.written) for option in options if option.name in INDEX_OPTIONS]


def _with_lent_login(source: IndexSource, lenders: Sequence[IndexSource]) -> IndexSource:
    """Fill in a missing login. It goes only to the index that it was given for, never to another on the same host."""
    if source.login:
        return source
    for lender in lenders:
        if lender.url == source.url and lender.login:
            return replace(source, login=lender.login)
    return source


_HTTPS_PORT = 443


@dataclass(frozen=True)
class _TrustingSource(IndexSource):
    """A source of a file that has --trusted-host lines. Each listed file carries its source, and so these hosts."""

    trusted_hosts: frozenset[str] = frozenset()


def trusting(source: IndexSource, hosts: frozenset[str]) -> IndexSource:
    """The source as it is reached for a file that trusts these hosts."""
    if not hosts:
        return source
    return _TrustingSource(source.url, source.label, source.login, source.is_flat, trusted_hosts=hosts)


def hosts_trusted_by(source: IndexSource) -> frozenset[str]:
    if isinstance(source, _TrustingSource):
        return source.trusted_hosts
    return frozenset()


def is_trusted(url: str, hosts: Iterable[str]) -> bool:
    """Whether one of the hosts, each written as HOST or HOST:PORT, is the URL's."""
    parts = urlsplit(url)
    port = parts.port
    if port is None and parts.scheme == "https":
        port = _HTTPS_PORT
    wanted = {(parts.hostname, None), (parts.hostname, port)}
    return any(_name_and_port(host) in wanted for host in hosts)


def is_ignored_by_pip(source: IndexSource, hosts: Iterable[str]) -> bool:
    """Whether the source is on plain http, and neither on loopback nor trusted."""
    if not source.url.lower().startswith("http:") or "${" in source.url:
        return False
    name = urlsplit(source.url).hostname or ""
    return not _is_loopback(name) and not is_trusted(source.url, hosts)


def _name_and_port(host: str) -> tuple[str | None, int | None] | None:
    is_bare_ipv6 = host.count(":") > 1 and "[" not in host
    if is_bare_ipv6:
        return host.lower(), None
    try:
        parts = urlsplit(f"//{host}")
        return parts.hostname, parts.port
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def on_configured_index(lock: Lock) -> Lock:
    """The lock, with the pins of the built-in index left to the configured one, which may be a mirror."""
    if not lock.is_uv:
        return lock

    return with_default_index(lock, default_index_url())
