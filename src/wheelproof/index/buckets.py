"""Telling a storage bucket, which answers 403 for what it lacks, from an index that keeps us out.

To mistake the second for the first would lock a public namesake in place of a private package.
"""

import threading
from collections.abc import Callable, Iterable

from wheelproof.model.errors import Unavailable
from wheelproof.system.threads import parallel


class Forbidden(Unavailable):
    """The server answered 403. It `is_anonymous` if no login was sent, and none was asked for."""

    def __init__(self, message: str, *, is_anonymous: bool) -> None:
        super().__init__(message)
        self.is_anonymous = is_anonymous


def serves_any(names: Iterable[str], has_files: Callable[[str], bool], threads: int) -> bool:
    """Whether the index lists files for one of the projects. No more are asked about once it has."""
    found = threading.Event()

    def ask(name: str) -> None:
        if found.is_set():
            return
        try:
            if has_files(name):
                found.set()
        except Unavailable:
            return  # whoever needs this page meets the same failure

    parallel(ask, sorted(names), threads)
    return found.is_set()
