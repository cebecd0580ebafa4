"""The connections: one SSL context for all, a wall-clock deadline, retries, and why a request failed."""

import contextlib
import functools
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import requests
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from wheelproof.index.pipconfig import PipConfig
from wheelproof.model.errors import UsageError
from wheelproof.system.secrets import one_line
from wheelproof.system.threads import Once

_DEEPEST_CHAIN = 10


class RequestFailed(Exception):
    """Its text is the cause alone. The name of the source is added when it becomes Unavailable."""

    def __init__(self, cause: str, *, retry: bool = False) -> None:
        super().__init__(cause)
        self.retry = retry


class AccessRefused(RequestFailed):
    """A 401 or 403. It is about one page or one login, and no sign that the server is down."""

    def __init__(self, status: int, *, was_login_sent: bool, is_login_asked_for: bool) -> None:
        cause = "the login was refused" if was_login_sent else "a login is needed"
        super().__init__(f"HTTP {status}: {cause}")
        self.status = status
        self.is_anonymous = not was_login_sent and not is_login_asked_for


def timed_out(seconds: float) -> RequestFailed:
    return RequestFailed(f"timed out: the reply was too slow for the deadline of {seconds:g} s", retry=True)


def too_large(limit: int) -> RequestFailed:
    return RequestFailed(f"the reply is larger than the limit of {limit // 2**20} MB")


def request_failure(error: BaseException, timeout: float) -> RequestFailed:
    """The root cause, from under requests' and urllib3's wrappers."""
    chain = _chain(error)
    root = chain[-1]
    if isinstance(root, TimeoutError):
        return timed_out(timeout)
    if isinstance(root, ssl.SSLCertVerificationError):
        return RequestFailed(f"its certificate is not trusted ({root.verify_message}); set PIP_CERT to your CA bundle")
    if any(type(link).__name__ == "IncompleteRead" for link in chain):
        return RequestFailed("the reply was cut off", retry=True)
    problem = "cannot be reached"
    if isinstance(error, requests.exceptions.ProxyError):
        problem += " through the proxy"
    reason = getattr(root, "strerror", None) or str(root)
    is_malformed = isinstance(error, ValueError)
    return RequestFailed(f"{problem}: {one_line(reason, 160)}", retry=not is_malformed)


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < _DEEPEST_CHAIN:
        deeper = error.__cause__ or error.__context__
        if not deeper:
            break
        chain.append(deeper)
        error = deeper
    return chain


T = TypeVar("T")

_FAILURES_BEFORE_GIVING_UP = 12  # in a row, on one server: then a long lock does not wait for each of its pins
_LONGEST_RETRY_AFTER = 60


class Retrier:
    """Runs the requests to one server. All servers share the connection `slots` and the `stopped` event."""

    def __init__(self, retries: int, slots: threading.Semaphore, stopped: threading.Event) -> None:
        self._retry = Retry(total=retries, backoff_factor=0.25)  # as pip has it
        self._slots = slots
        self._stopped = stopped
        self._failures = 0
        self._last_failure = ""
        self._not_before = 0.0

    def run(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it succeeds, fails for good, or has no tries left."""
        retry = self._retry
        while True:
            try:
                with self._slots:
                    self._wait_for_turn()
                    result = attempt()
            except AccessRefused:
                raise
            except RequestFailed as failure:
                retry = self._after(failure, retry)
                self._stopped.wait(retry.get_backoff_time())
            else:
                self._failures = 0
                return result

    def _after(self, failure: RequestFailed, retry: Retry) -> Retry:
        """The tries that are left. Raises the failure if there are none."""
        if failure.retry:
            with contextlib.suppress(MaxRetryError):
                return retry.increment(error=failure)
        self._failures += 1
        self._last_failure = str(failure)
        raise failure

    def note_refusal(self, status: int, retry_after: str) -> RequestFailed:
        """The failure for an error status. Later requests wait for as long as its Retry-After header asks."""
        try:
            wait = self._retry.parse_retry_after(retry_after)
        except InvalidHeader:
            wait = 0
        if wait > _LONGEST_RETRY_AFTER:
            return RequestFailed(f"HTTP {status}, and it asks for a wait of {wait:.0f} s")
        self._not_before = max(self._not_before, time.monotonic() + wait)
        return RequestFailed(f"HTTP {status}", retry=status in (408, 429) or status >= 500)

    def _wait_for_turn(self) -> None:
        if self._failures >= _FAILURES_BEFORE_GIVING_UP:
            raise RequestFailed(self._last_failure)
        if self._stopped.wait(max(0.0, self._not_before - time.monotonic())):
            raise RequestFailed("the run was stopped")


_current = threading.local()


@dataclass(eq=False)
class Deadline:
    """A socket's timeout restarts with each byte, so it never ends a slow drip. This shuts the socket down."""

    at: float
    sock: socket.socket | None = None
    has_passed: bool = False

    def expire(self) -> None:
        self.has_passed = True
        if self.sock:
            with contextlib.suppress(OSError, TypeError):
                # Not SSLSocket's own method, which would drop the TLS state under the reading thread.
                socket.socket.shutdown(getattr(self.sock, "socket", self.sock), socket.SHUT_RDWR)


@functools.cache
def _watched(connection_class: type[Any]) -> type[Any]:
    class Watched(connection_class):  # type: ignore[misc]
        is_watched = True

        def _tunnel(self) -> None:
            _current.deadline.sock = self.sock
            super()._tunnel()

        def getresponse(self) -> Any:
            _current.deadline.sock = self.sock
            return super().getresponse()

    return Watched


class Transport(HTTPAdapter):
    def __init__(self, pip: PipConfig, connections: int) -> None:
        super().__init__(pool_connections=32, pool_maxsize=connections)
        self._pip = pip
        self._once = Once()
        self._deadlines: set[Deadline] = set()
        self.closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextlib.contextmanager
    def deadline(self, seconds: float) -> Iterator[Deadline]:
        """Applies to the request that this thread sends inside the block."""
        deadline = Deadline(time.monotonic() + seconds)
        _current.deadline = deadline
        self._deadlines.add(deadline)
        try:
            yield deadline
        finally:
            self._deadlines.discard(deadline)

    def close(self) -> None:
        self.closed.set()
        for deadline in self._deadlines.copy():
            deadline.expire()
        super().close()

    def _watch(self) -> None:
        while not self.closed.wait(0.2):
            for deadline in self._deadlines.copy():
                if deadline.at < time.monotonic():
                    deadline.expire()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, None)
        if host["scheme"] == "https":
            pool["ssl_context"] = self._once(verify, lambda: self._context(verify=verify))
        return host, pool

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """The shared context holds the certificates, so this only puts the pool's connections under watch."""
        if not hasattr(conn.ConnectionCls, "is_watched"):
            conn.ConnectionCls = _watched(conn.ConnectionCls)

    def _context(self, *, verify: bool) -> ssl.SSLContext:
        """Like pip's: the system's authorities, and either the configured bundle or certifi's."""
        is_native = verify and self._pip.uses_native_trust
        context = _new_context(is_native=is_native)
        bundle = os.path.expanduser(self._pip.cert or DEFAULT_CA_BUNDLE_PATH)
        try:
            if verify:
                _load_authorities(context, bundle, is_native=is_native)
            else:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            if self._pip.client_cert:
                bundle = os.path.expanduser(self._pip.client_cert)
                context.load_cert_chain(bundle)
        except OSError as error:
            raise UsageError(f"cannot load the certificate file {bundle}: {error.strerror}") from None
        return context


def _new_context(*, is_native: bool) -> ssl.SSLContext:
    """On Linux truststore would add no authority, and would read the system's again for each connection."""
    if not is_native:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    import truststore

    context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return context


def _load_authorities(context: ssl.SSLContext, bundle: str, *, is_native: bool) -> None:
    if os.path.isdir(bundle):
        context.load_verify_locations(capath=bundle)
    else:
        context.load_verify_locations(cafile=bundle)
    if is_native:
        return
    system = ssl.get_default_verify_paths().cafile
    if not (system and os.path.samefile(system, bundle)):
        context.load_default_certs()
