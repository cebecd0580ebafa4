"""When to ask a server again, how long to wait first, and when to give up on it."""

import email.utils
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from wheelproof.index.failures import AccessRefused, RequestFailed

T = TypeVar("T")

_FAILURES_BEFORE_GIVING_UP = 12  # in a row, on one server: then a long lock does not wait for each of its pins
_TRIES_WHEN_TOLD_TO_WAIT = 3  # being told to wait is no fault, so it has a few more tries
_LONGEST_RETRY_AFTER = 60
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 4


class Retrier:
    """Runs the requests to one server. All servers share the connection `slots` and the `stopped` event."""

    def __init__(self, retries: int, slots: threading.Semaphore, stopped: threading.Event) -> None:
        self._retries = retries
        self._slots = slots
        self._stopped = stopped
        self._failures = 0
        self._last_failure = ""
        self._not_before = 0.0

    def run(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it succeeds, fails for good, or has no tries left."""
        retried = 0
        while True:
            try:
                with self._slots:
                    self._wait_for_turn()
                    result = attempt()
            except AccessRefused:
                raise
            except RequestFailed as failure:
                if not failure.retry or retried >= self._allowed_retries():
                    self._failures += 1
                    self._last_failure = str(failure)
                    raise
                self._stopped.wait(min(_FIRST_PAUSE * 2**retried, _LONGEST_PAUSE))
                retried += 1
            else:
                self._failures = 0
                return result

    def note_refusal(self, status: int, retry_after: str) -> RequestFailed:
        """The failure for an error status. Later requests wait for as long as its Retry-After header asks."""
        wait = seconds_to_wait(retry_after)
        if wait > _LONGEST_RETRY_AFTER:
            return RequestFailed(f"HTTP {status}, and it asks for a wait of {wait:.0f} s")
        self._not_before = max(self._not_before, time.monotonic() + wait)
        is_temporary = status in (408, 429) or status >= 500
        return RequestFailed(f"HTTP {status}", retry=is_temporary)

    def _wait_for_turn(self) -> None:
        if self._failures >= _FAILURES_BEFORE_GIVING_UP:
            raise RequestFailed(self._last_failure)
        remaining = max(0.0, self._not_before - time.monotonic())
        if self._stopped.wait(remaining):
            raise RequestFailed("the run was stopped")

    def _allowed_retries(self) -> int:
        if self._not_before > time.monotonic():
            return self._retries + _TRIES_WHEN_TOLD_TO_WAIT
        return self._retries


def seconds_to_wait(retry_after: str) -> float:
    """Read a Retry-After header, which holds either seconds or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        moment = email.utils.parsedate_to_datetime(retry_after)
        return moment.timestamp() - time.time()
    except ValueError:
        return 0.0
