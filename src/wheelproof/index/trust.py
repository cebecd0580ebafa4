"""Which hosts may go without a checked certificate. A file's --trusted-host lines hold for that file alone."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from wheelproof.model.releases import IndexSource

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
