"""GET with pip's logins and proxies, retries, and limits. Every failure becomes Unavailable, with its cause."""

import base64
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

from wheelproof.index.pipconfig import PipConfig, pip_version
from wheelproof.index.sources import hosts_trusted_by, is_trusted
from wheelproof.index.transport import (
    AccessRefused,
    Deadline,
    RequestFailed,
    Retrier,
    Transport,
    request_failure,
    timed_out,
    too_large,
)
from wheelproof.model.errors import Forbidden, Unavailable
from wheelproof.model.releases import IndexSource
from wheelproof.model.text import without_login
from wheelproof.system.secrets import keep_secret, one_line, redact
from wheelproof.system.threads import Once

Login = tuple[str, str]
Keyring = Callable[[str, str | None], Login | None]

_log = logging.getLogger(__name__)
# devpi serves its list of files only to an agent that has " pip/" or the like in its name.
_USER_AGENT = f"wheelproof (an installer like pip/{pip_version()})"
_SLOWEST_BYTES_PER_SECOND = 20_000
_LONGEST_REQUEST = 2 * 3600
_MAX_REDIRECTS = 10
_CHUNK = 2**17
_WITH_BODY = (200, 206)
_REDIRECTS = (301, 302, 303, 307, 308)
_FORBIDDEN = 403
_UNAUTHORIZED = (401, _FORBIDDEN)
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError, ssl.SSLError)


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


@dataclass(frozen=True)
class _Origin:
    """What all requests to one scheme, host name and port share."""

    proxies: dict[str, str]
    netrc: Login | None
    retrier: Retrier


@dataclass(frozen=True)
class _Hop:
    """The request's own URL, or one that it was redirected to."""

    url: str
    request: Request
    server: _Origin
    verify: bool


class Http:
    def __init__(self, pip: PipConfig, timeout: float, connections: int, keyring: Keyring) -> None:
        self._pip = pip
        self._timeout = timeout
        self._keyring = keyring
        self._transport = Transport(pip, connections)
        self._slots = threading.Semaphore(connections)
        self._once = Once()
        self._keyring_logins: dict[IndexSource, Login] = {}

    def close(self) -> None:
        self._transport.close()

    def get(self, request: Request) -> Reply:
        """Send the request and follow its redirects."""
        url = request.url
        try:
            for _ in range(_MAX_REDIRECTS):
                reply = self._get_hop(url, request)
                if reply.status not in _REDIRECTS:
                    return reply
                url = urljoin(url, reply.headers.get("Location", ""))
            raise RequestFailed("too many redirects")
        except (RequestFailed, ValueError) as failure:
            raise _unavailable(request.source, url, failure) from None

    def _get_hop(self, url: str, request: Request) -> Reply:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            raise RequestFailed(f"it links to a {one_line(parts.scheme, 20)}: URL")
        verify = not is_trusted(url, (*self._pip.trusted_hosts, *hosts_trusted_by(request.source)))
        # Certificate failures must not make a file that trusts the host give up on it.
        server = self._once((_origin(parts), verify), lambda: self._server(url))
        hop = _Hop(url, request, server, verify=verify)
        return server.retrier.run(lambda: self._attempt(hop))

    def _server(self, url: str) -> _Origin:
        proxies = requests.utils.get_environ_proxies(url)
        if self._pip.proxy:
            proxies = {"http": self._pip.proxy, "https": self._pip.proxy}
        return _Origin(
            proxies=proxies,
            netrc=requests.utils.get_netrc_auth(url),
            retrier=Retrier(self._pip.retries, self._slots, self._transport.closed),
        )

    def _attempt(self, hop: _Hop) -> Reply:
        source = hop.request.source
        is_own = _origin(urlsplit(hop.url)) == _origin(urlsplit(source.url))
        login = self._login(hop, is_own=is_own)
        reply = self._send(hop, login)
        if reply.status in _UNAUTHORIZED and is_own and (stored := self._ask_keyring(source, login)):
            login = stored
            reply = self._send(hop, login)
        if reply.status in (*_WITH_BODY, *_REDIRECTS, *hop.request.expected):
            return reply
        if reply.status not in _UNAUTHORIZED:
            raise hop.server.retrier.note_refusal(reply.status, reply.headers.get("Retry-After", ""))
        raise AccessRefused(
            reply.status,
            was_login_sent=bool(login or source.login or source in self._keyring_logins),
            is_login_asked_for="WWW-Authenticate" in reply.headers,
        )

    def _login(self, hop: _Hop, *, is_own: bool) -> Login | None:
        """The login to try first. A source's login goes only to the source's own server."""
        source = hop.request.source
        login = None
        if urlsplit(hop.url).username:
            login = requests.utils.get_auth_from_url(hop.url)
        elif is_own:
            login = self._keyring_logins.get(source, source.login)
        netrc = hop.server.netrc
        if netrc:
            netrc_user, _ = netrc
            if not login or login == (netrc_user, ""):
                return netrc
        return login

    def _ask_keyring(self, source: IndexSource, refused: Login | None) -> Login | None:
        """The keyring's login for the source, unless the refused login had a password of its own."""
        user, password = refused or (None, "")
        if password:
            return None
        stored = self._once(source, lambda: self._keyring(source.url, user))
        if stored:
            self._keyring_logins[source] = stored
        return stored

    def _send(self, hop: _Hop, login: Login | None) -> Reply:
        headers = {"User-Agent": _USER_AGENT, "Accept-Encoding": "identity", **hop.request.headers}
        if login:
            headers["Authorization"] = _authorization(login)
        url, _, _ = without_login(hop.url).partition("#")
        with self._transport.deadline(self._timeout) as deadline:
            try:
                response = self._transport.send(
                    _prepared(url, headers),
                    stream=True,
                    timeout=(self._timeout, self._timeout),
                    verify=hop.verify,
                    proxies=hop.server.proxies,
                )
                with response:
                    self._read(response, hop.request, deadline)
            except _NETWORK_ERRORS as error:
                if not deadline.has_passed:
                    raise request_failure(error, self._timeout) from None
            if deadline.has_passed:
                raise timed_out(self._timeout)
        _log_reply(hop.request.source, url, response.status_code)
        return Reply(response.status_code, response.headers, url)

    def _read(self, response: requests.Response, request: Request, deadline: Deadline) -> None:
        """Write the body to the request's stream. Each chunk that arrives earns more time."""
        length = response.headers.get("Content-Length", "")
        if response.status_code not in _WITH_BODY:
            is_short = length.isdecimal() and int(length) < _CHUNK
            if response.status_code == 304 or is_short:
                response.raw.drain_conn()  # so that the connection can be used again
            return
        if length.isdecimal() and int(length) > request.limit:
            raise too_large(request.limit)
        request.into.seek(0)
        request.into.truncate()
        size = 0
        latest = time.monotonic() + _LONGEST_REQUEST
        # A server that labels a .tar.gz as gzip-encoded still means its bytes to be kept as they are.
        decode = "Accept-Encoding" in request.headers
        for chunk in response.raw.stream(_CHUNK, decode_content=decode):
            size += len(chunk)
            if size > request.limit:
                raise too_large(request.limit)
            request.into.write(chunk)
            earned = deadline.at + len(chunk) / _SLOWEST_BYTES_PER_SECOND
            deadline.at = min(earned, time.monotonic() + self._timeout, latest)
        deadline.sock = None  # it is back in the pool


def _origin(parts: SplitResult) -> tuple[str, str | None, int]:
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname, parts.port or default_port


def _authorization(login: Login) -> str:
    """The header's value for a login. The password and its encoded form are masked from now on."""
    user, password = login
    token = base64.b64encode(f"{user}:{password}".encode()).decode()
    keep_secret(password)
    keep_secret(token)
    return f"Basic {token}"


def _prepared(url: str, headers: Mapping[str, str]) -> requests.PreparedRequest:
    prepared = requests.PreparedRequest()
    prepared.prepare_method("GET")
    prepared.prepare_url(url, None)
    prepared.prepare_headers(headers)
    return prepared


def _log_reply(source: IndexSource, url: str, status: int) -> None:
    if _log.isEnabledFor(logging.DEBUG) and source.label.startswith("http"):
        shown = redact(url.replace(source.url, source.label))
        _log.debug("GET %s: %d", shown, status)


def _unavailable(source: IndexSource, url: str, failure: Exception) -> Unavailable:
    """Name the source, and also the server that failed if it is another one."""
    message = f"{source.label}: {failure}"
    _, _, address = without_login(url).partition("://")
    server, _, _ = address.partition("/")
    if f"://{server}" not in source.url:
        message += f" (from {one_line(server, 80)})"
    if isinstance(failure, AccessRefused) and failure.status == _FORBIDDEN:
        return Forbidden(message, is_anonymous=failure.is_anonymous)
    return Unavailable(message)
