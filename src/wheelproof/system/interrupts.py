"""Putting off Ctrl-C and requests to terminate, for work that must not stop halfway."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Run the block to its end, and then act on the first signal that came meanwhile."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python runs handlers only in the main thread
        return
    received: list[int] = []
    try:
        with contextlib.ExitStack() as restoring:
            for number in _handled_signals():
                handler = signal.signal(number, lambda caught, frame: received.append(caught))
                restoring.callback(signal.signal, number, handler)
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


def _handled_signals() -> Iterator[int]:
    """The signals of this platform whose handler can be put back. One that was set outside Python cannot."""
    for name in _SIGNALS:
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) is not None:
            yield number
