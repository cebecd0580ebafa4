"""The ways in which work stops early. With `Defect`, there is one for each exit status other than 0."""

from __future__ import annotations


class WheelproofError(Exception):
    """The root of every exception that wheelproof raises on purpose."""


class UsageError(WheelproofError):
    """Wrong arguments or settings, or a named file that cannot be read or written."""


class Unavailable(WheelproofError):
    """Something could not be checked. This is neither a pass nor a defect."""


class NoTests(Unavailable):
    """pytest collected nothing, so nothing was checked."""


class Mismatch(WheelproofError):
    """The bytes that were served are not the ones that the index lists."""


class Forbidden(Unavailable):
    """The server answered 403. It `is_anonymous` if no login was sent, and none was asked for."""

    def __init__(self, message: str, *, is_anonymous: bool) -> None:
        super().__init__(message)
        self.is_anonymous = is_anonymous
