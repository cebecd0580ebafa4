"""requests' adapter, changed in two ways: one SSL context for all connections, and a wall-clock deadline.

A socket's timeout restarts with each byte, so it never ends a slow drip. A watchdog shuts the socket down instead.
"""

import contextlib
import functools
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from wheelproof.index.pipconfig import PipConfig
from wheelproof.model.errors import UsageError
from wheelproof.system.threads import Once

_current = threading.local()


@dataclass(eq=False)
class Deadline:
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
