"""Running work side by side, and never twice."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


def in_context(function: Callable[P, R]) -> Callable[P, R]:
    """Bind a function to the caller's run, and so to its secrets, for calls from other threads."""
    context = contextvars.copy_context()

    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        return context.copy().run(function, *arguments, **keywords)

    return call


def parallel(work: Callable[[T], R], items: Iterable[T], limit: int = 16) -> list[R]:
    """Like `map`, on threads. The first exception stops new work, and is raised once running work has ended.

    Each call has threads of its own, so calls can nest. They are daemons, so that Ctrl-C does not wait for them.
    """
    listed = list(items)
    if len(listed) < 2 or limit < 2:
        return [work(item) for item in listed]
    return _WorkQueue(work, listed).run(min(limit, len(listed)))


class _WorkQueue(Generic[T, R]):
    """The items of one call to `parallel`, and what became of each, by its position."""

    def __init__(self, work: Callable[[T], R], items: list[T]) -> None:
        self._work = work
        self._queue = deque(enumerate(items))
        self._results: dict[int, R] = {}
        self._errors: dict[int, BaseException] = {}

    def run(self, thread_count: int) -> list[R]:
        drain = in_context(self._drain)
        threads: list[threading.Thread] = []
        try:
            while self._queue and len(threads) < thread_count:  # quick work is done before all are needed
                thread = threading.Thread(target=drain, daemon=True)
                thread.start()
                threads.append(thread)
            for thread in threads:
                thread.join()
        finally:
            self._queue.clear()
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[position] for position in sorted(self._results)]

    def _drain(self) -> None:
        while True:
            try:
                position, item = self._queue.popleft()
            except IndexError:
                return
            try:
                self._results[position] = self._work(item)
            except BaseException as error:
                self._errors[position] = error
                self._queue.clear()


class _Remembered(NamedTuple):
    value: Any = None
    error: Exception | None = None


class Once:
    """Remembers each key's result or exception. Threads that ask at the same moment share one computation."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._outcomes: dict[Hashable, _Remembered] = {}

    def __call__(self, key: Hashable, compute: Callable[[], R]) -> R:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = _Remembered(value=compute())
                except Exception as error:
                    self._outcomes[key] = _Remembered(error=error)
        outcome = self._outcomes[key]
        if outcome.error:
            raise outcome.error
        return cast(R, outcome.value)
