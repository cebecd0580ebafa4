"""When to ask a server again, how long to wait first, and when to give up on it."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from wheelproof.index.failures import AccessRefused, RequestFailed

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
