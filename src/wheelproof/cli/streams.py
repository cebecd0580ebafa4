"""Writing to standard output and standard error, whatever is at the other end."""

import contextlib
import os
from typing import TextIO


def emit(stream: TextIO, text: str) -> None:
    """Write the text at once, spelling out what the stream cannot encode."""
    encoding = stream.encoding or "utf-8"
    encodable = text.encode(encoding, "backslashreplace").decode(encoding)
    try:
        stream.write(encodable)
        stream.flush()
    except OSError:  # the reader has gone, as `head` does; the exit status still tells
        with contextlib.suppress(OSError):
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, stream.fileno())


def is_terminal(stream: TextIO) -> bool:
    """Whether the stream is a terminal that wants colour and layout."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return stream.isatty()
