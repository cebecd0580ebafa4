"""GET with pip's logins and proxies, retries, and limits. Every failure becomes Unavailable, with its cause."""

import base64
import email.utils
import logging
import ssl
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import SplitResult, urljoin, urlsplit

import requests
import urllib3

from wheelproof.index.pipconfig import PipConfig
from wheelproof.index.transport import Deadline, Transport
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import IndexSource
from wheelproof.model.text import without_login
from wheelproof.system.excerpts import one_line
from wheelproof.system.secrets import keep_secret, redact
from wheelproof.system.threads import Once

Login = tuple[str, str]
Keyring = Callable[[str, str | None], Login | None]

_log = logging.getLogger(__name__)
_SLOWEST_BYTES_PER_SECOND = 20_000
_LONGEST_REQUEST = 2 * 3600
_LONGEST_RETRY_AFTER = 60
_MAX_REDIRECTS = 10
_FAILURES_BEFORE_GIVING_UP = 12  # in a row, on one host: then a long lock does not wait for each of its pins
_CHUNK = 2**17


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    url: str  # after redirects


@dataclass(frozen=True)
class Request:
    url: str
    source: IndexSource
    into: IO[bytes]  # receives the body of a 200 or 206
    limit: int
    headers: Mapping[str, str] = field(default_factory=dict)
    expected: Collection[int] = ()  # other statuses that are answers rather than failures


@dataclass
class _Host:
    proxies: dict[str, str]
    netrc: Login | None
    failures: int = 0
    last_failure: str = ""
    not_before: float = 0.0


class _Failed(Exception):
    def __init__(self, cause: str, *, retry: bool = False) -> None:
        super().__init__(cause)
        self.retry = retry


class Http:
    def __init__(self, pip: PipConfig, timeout: float, connections: int, keyring: Keyring) -> None:
        self._pip, self._timeout, self._keyring = pip, timeout, keyring
        self._transport = Transport(pip, connections)
        self._slots = threading.Semaphore(connections)
        self._once = Once()
        self._keyring_logins: dict[IndexSource, Login] = {}

    def close(self) -> None:
        self._transport.close()

    def get(self, request: Request, trusted_hosts: Collection[str]) -> Reply:
        url = request.url
        try:
            for _ in range(_MAX_REDIRECTS):
                reply = self._retrying(url, request, trusted_hosts)
                if reply.status not in (301, 302, 303, 307, 308):
                    return reply
                url = urljoin(url, reply.headers.get("Location", ""))
            raise _Failed("too many redirects")
        except (_Failed, ValueError) as failure:
            host = without_login(url).partition("://")[2].partition("/")[0]
            elsewhere = "" if f"://{host}" in request.source.url else f" (from {one_line(host, 80)})"
            raise Unavailable(f"{request.source.label}: {failure}{elsewhere}") from None

    def _retrying(self, url: str, request: Request, trusted_hosts: Collection[str]) -> Reply:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            raise _Failed(f"it links to a {one_line(parts.scheme, 20)}: URL")
        host = self._once(_origin(parts), lambda: self._host(url))
        verify = not any(name in trusted_hosts for name in (parts.hostname, f"{parts.hostname}:{parts.port or 443}"))
        attempt = 0
        while True:
            try:
                with self._slots:
                    if host.failures >= _FAILURES_BEFORE_GIVING_UP:
                        raise _Failed(host.last_failure)
                    if self._transport.closed.wait(max(0.0, host.not_before - time.monotonic())):
                        raise _Failed("the run was stopped")
                    reply = self._attempt(url, request, host, verify)
                host.failures = 0
                return reply
            except _Failed as failure:
                # Being told to wait is no fault, so it has a few more tries.
                allowed = self._pip.retries + (3 if host.not_before > time.monotonic() else 0)
                if not failure.retry or attempt >= allowed:
                    host.failures, host.last_failure = host.failures + 1, str(failure)
                    raise
                self._transport.closed.wait(min(0.25 * 2**attempt, 4))
                attempt += 1

    def _host(self, url: str) -> _Host:
        proxies = requests.utils.get_environ_proxies(url)
        if self._pip.proxy:
            proxies = {"http": self._pip.proxy, "https": self._pip.proxy}
        return _Host(proxies, requests.utils.get_netrc_auth(url))

    def _attempt(self, url: str, request: Request, host: _Host, verify: bool) -> Reply:
        source, parts = request.source, urlsplit(url)
        is_own = _origin(parts) == _origin(urlsplit(source.url))
        login = self._keyring_logins.get(source, source.login) if is_own else None
        if parts.username:
            login = requests.utils.get_auth_from_url(url)
        if host.netrc and (not login or login == (host.netrc[0], "")):
            login = host.netrc
        reply = self._send(url, request, host, verify, login)
        if reply.status in (401, 403) and is_own and not (login and login[1]):
            stored = self._once(source, lambda: self._keyring(source.url, login[0] if login else None))
            if stored:
                login = self._keyring_logins[source] = stored
                reply = self._send(url, request, host, verify, login)
        if reply.status in (200, 206, 301, 302, 303, 307, 308) or reply.status in request.expected:
            return reply
        cause = f"HTTP {reply.status}"
        if reply.status in (401, 403):
            raise _Failed(f"{cause}: {'the login was refused' if login else 'a login is needed'}")
        if (wait := _retry_after(reply.headers.get("Retry-After", ""))) > _LONGEST_RETRY_AFTER:
            raise _Failed(f"{cause}, and it asks for a wait of {wait:.0f} s")
        host.not_before = max(host.not_before, time.monotonic() + wait)
        raise _Failed(cause, retry=reply.status in (408, 429) or reply.status >= 500)

    def _send(self, url: str, request: Request, host: _Host, verify: bool, login: Login | None) -> Reply:
        headers = {"User-Agent": "wheelproof", "Accept-Encoding": "identity", **request.headers}
        if login:
            token = base64.b64encode(":".join(login).encode()).decode()
            keep_secret(login[1])
            keep_secret(token)
            headers["Authorization"] = f"Basic {token}"
        url = without_login(url).partition("#")[0]
        too_slow = _Failed(f"timed out: the reply was too slow for the deadline of {self._timeout:g} s")
        with self._transport.deadline(self._timeout) as deadline:
            try:
                prepared = requests.PreparedRequest()
                prepared.prepare_method("GET")
                prepared.prepare_url(url, None)
                prepared.prepare_headers(headers)
                response = self._transport.send(prepared, True, (self._timeout,) * 2, verify, proxies=host.proxies)
                with response:
                    self._read(response, request, deadline)
            except (requests.RequestException, urllib3.exceptions.HTTPError, ssl.SSLError) as error:
                raise (too_slow if deadline.has_passed else _explained(error) or too_slow) from None
            if deadline.has_passed:
                raise too_slow
        if _log.isEnabledFor(logging.DEBUG) and request.source.label.startswith("http"):
            _log.debug(
                "GET %s: %d", redact(url.replace(request.source.url, request.source.label)), response.status_code
            )
        return Reply(response.status_code, response.headers, url)

    def _read(self, response: requests.Response, request: Request, deadline: Deadline) -> None:
        stated = response.headers.get("Content-Length", "")
        if response.status_code not in (200, 206):
            if response.status_code == 304 or (stated.isdecimal() and int(stated) < _CHUNK):
                response.raw.drain_conn()  # so that the connection can be used again
            return
        too_large = _Failed(f"the reply is larger than the limit of {request.limit // 2**20} MB")
        if stated.isdecimal() and int(stated) > request.limit:
            raise too_large
        request.into.seek(0)
        request.into.truncate()
        size, latest = 0, time.monotonic() + _LONGEST_REQUEST
        # A server that labels a .tar.gz as gzip-encoded still means its bytes to be kept as they are.
        for chunk in response.raw.stream(_CHUNK, decode_content="Accept-Encoding" in request.headers):
            size += len(chunk)
            if size > request.limit:
                raise too_large
            request.into.write(chunk)
            earned = deadline.at + len(chunk) / _SLOWEST_BYTES_PER_SECOND
            deadline.at = min(earned, time.monotonic() + self._timeout, latest)
        deadline.sock = None  # it is back in the pool


def _origin(parts: SplitResult) -> tuple[str, str | None, int]:
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _retry_after(value: str) -> float:
    if value.strip().isdecimal():
        return float(value)
    try:
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0.0


def _explained(error: BaseException) -> _Failed | None:
    """The root cause, from under requests' and urllib3's wrappers. None for a timeout."""
    chain = [error]
    while len(chain) < 10 and (deeper := chain[-1].__cause__ or chain[-1].__context__):
        chain.append(deeper)
    root = chain[-1]
    if isinstance(root, TimeoutError):
        return None
    if isinstance(root, ssl.SSLCertVerificationError):
        return _Failed(f"its certificate is not trusted ({root.verify_message}); set PIP_CERT to your CA bundle")
    if any(type(link).__name__ == "IncompleteRead" for link in chain):
        return _Failed("the reply was cut off", retry=True)
    through = " through the proxy" if isinstance(error, requests.exceptions.ProxyError) else ""
    reason = one_line(getattr(root, "strerror", None) or str(root), 160)
    return _Failed(f"cannot be reached{through}: {reason}", retry=not isinstance(error, ValueError))
