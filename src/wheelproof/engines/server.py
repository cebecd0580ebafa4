"""Just the HTTP/1.1 that pip and uv speak, on loopback. http.server would take several times the CPU for a request."""

import contextlib
import io
import shutil
import socketserver
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

_LOOPBACK = "127.0.0.1"
_LONGEST_LINE = 8192
_POLL_INTERVAL = 0.05  # seconds


class Response(NamedTuple):
    body: bytes | Path
    content_type: str = "application/octet-stream"

    @property
    def size(self) -> int:
        if isinstance(self.body, bytes):
            return len(self.body)
        return self.body.stat().st_size

    def open(self) -> BinaryIO:
        if isinstance(self.body, bytes):
            return io.BytesIO(self.body)
        return self.body.open("rb")


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Serves what `answer` returns for a path, and 404 where that is None."""

    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, answer: Callable[[str], Response | None]) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self.answer = answer

    @property
    def url(self) -> str:
        port = self.server_address[1]
        return f"http://{_LOOPBACK}:{port}"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(_POLL_INTERVAL,), daemon=True).start()

    def stop(self) -> None:
        """Close in the background, so that the caller does not wait for the next poll."""
        threading.Thread(target=self._close, daemon=True).start()

    def _close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: LoopbackServer

    def handle(self) -> None:
        with contextlib.suppress(OSError, ValueError):  # the engine hung up
            while line := self.rfile.readline(_LONGEST_LINE):
                method, path, _version = line.decode().split()
                self._skip_headers()
                self._respond(method, path)

    def _skip_headers(self) -> None:
        while self.rfile.readline(_LONGEST_LINE).strip():
            pass

    def _respond(self, method: str, path: str) -> None:
        status = "200 OK"
        response = self.server.answer(path)
        if response is None:
            status = "404 Not Found"
            response = Response(b"")
        head = (
            f"HTTP/1.1 {status}\r\n"
            "Cache-Control: no-store\r\n"
            f"Content-Type: {response.content_type}\r\n"
            f"Content-Length: {response.size}\r\n"
            "\r\n"
        )
        self.wfile.write(head.encode())
        if method == "GET":
            with response.open() as stream:
                shutil.copyfileobj(stream, self.wfile)
