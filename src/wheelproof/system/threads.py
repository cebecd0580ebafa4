"""Running work side by side, and never twice."""

import contextvars
import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ParamSpec, TypeVar, cast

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
    queue = list(enumerate(items))[::-1]
    if len(queue) < 2 or limit < 2:
        return [work(item) for _, item in reversed(queue)]
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}

    def drain() -> None:
        while True:
            try:
                position, item = queue.pop()
            except IndexError:
                return
            try:
                results[position] = work(item)
            except BaseException as error:
                errors[position] = error
                queue.clear()

    threads = [threading.Thread(target=in_context(drain), daemon=True) for _ in range(min(limit, len(queue)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        queue.clear()
    if errors:
        raise errors[min(errors)]
    return [results[position] for position in range(len(results))]


class Once:
    """Remembers each key's result or exception. Threads that ask at the same moment share one computation."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._outcomes: dict[Hashable, tuple[Any, Exception | None]] = {}

    def __call__(self, key: Hashable, compute: Callable[[], R]) -> R:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = compute(), None
                except Exception as error:
                    self._outcomes[key] = None, error
        value, failure = self._outcomes[key]
        if failure:
            raise failure
        return cast(R, value)
