"""Writing to standard output and standard error, whatever is at the other end."""

import errno
import io
import os
import sys
import time
from typing import Any, TextIO

_STDOUT = 1
_STDERR = 2
_PAUSE = 0.01  # seconds, before a full non-blocking pipe is tried again


class Outlet(io.RawIOBase):
    """The lowest layer of a standard stream. A write never raises: `loss` says why one did not arrive."""

    def __init__(self, raw: Any, descriptor: int) -> None:
        """`raw` is the unbuffered file, or None if the stream was closed when the process started."""
        self._raw = raw
        self._descriptor = descriptor
        self._has_failed = False
        self.loss: str | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return self._raw is not None and bool(self._raw.isatty())

    def write(self, data: Any) -> int:
        if self._has_failed or not data:
            return len(data)
        try:
            return self._send(data)
        except OSError as error:
            self._has_failed = True
            if not _has_reader_left(error):
                self.loss = error.strerror or str(error)
            return len(data)

    def _send(self, data: Any) -> int:
        if self._raw is None:
            raise OSError(errno.EBADF, "it is closed")
        while (count := self._raw.write(data)) is None:
            time.sleep(_PAUSE)
        return int(count)


def _has_reader_left(error: OSError) -> bool:
    """Whether the reader had all that it wanted, as `head` does. Windows reports that as EINVAL."""
    if isinstance(error, BrokenPipeError):
        return True
    return sys.platform == "win32" and error.errno == errno.EINVAL


def guard_standard_streams() -> Outlet:
    """Make both streams safe for any code to write to. Returns the outlet of standard output."""
    sys.stdout, outlet = _guarded(sys.stdout, _STDOUT)
    sys.stderr, _ = _guarded(sys.stderr, _STDERR)
    return outlet


def _guarded(stream: TextIO | None, descriptor: int) -> tuple[TextIO, Outlet]:
    if stream is None:
        _reserve(descriptor)
        outlet = Outlet(None, descriptor)
        encoding = "utf-8"
    else:
        raw = getattr(stream.buffer, "raw", stream.buffer)
        outlet = Outlet(raw, descriptor)
        encoding = stream.encoding
    text = io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True)
    return text, outlet


def _reserve(descriptor: int) -> None:
    """Occupy a closed descriptor, or the next file that is opened would become the stream."""
    try:
        os.fstat(descriptor)
    except OSError:
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, descriptor)


def emit(stream: TextIO, text: str) -> None:
    """Write the text at once, spelling out what the stream cannot encode."""
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def is_terminal(stream: TextIO) -> bool:
    """Whether the stream is a terminal that wants colour and layout."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return stream.isatty()
