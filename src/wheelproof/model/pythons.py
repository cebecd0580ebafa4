"""A release of Python, as a value. Settings hold these, so packaging, which is slow to load, is imported late."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace

from wheelproof.model.errors import UsageError

LATE_PATCH = 99
OLDEST_MINOR = 8
_OLDEST_FREE_THREADED_MINOR = 13


@dataclass(frozen=True, order=True)
class Python:
    """A CPython 3 release."""

    minor: int
    patch: int = LATE_PATCH
    free_threaded: bool = False

    @classmethod
    def parse(cls, text: str) -> Python:
        match = re.fullmatch(r"3[._](\d{1,3})(?:[._](\d{1,3}))?(t?)", text.strip())
        if not match:
            raise UsageError(f"{text!r} is not a Python version: write 3.11, 3_11, 3.11.2 or 3.14t")
        minor, patch, suffix = match.groups()
        python = cls(int(minor), int(patch or LATE_PATCH), free_threaded=bool(suffix))
        if python.minor < OLDEST_MINOR:
            raise UsageError(f"Python {python} is too old: targets reach back to 3.{OLDEST_MINOR}")
        if python.free_threaded and python.minor < _OLDEST_FREE_THREADED_MINOR:
            raise UsageError(f"there is no Python {python}: free-threaded builds start with 3.13")
        return python

    def __str__(self) -> str:
        if self.patch == LATE_PATCH:
            return f"3.{self.minor}{self.suffix}"
        return f"{self.full_version}{self.suffix}"

    @property
    def suffix(self) -> str:
        """What follows the version in a free-threaded build's name and ABI tag."""
        return "t" if self.free_threaded else ""

    @property
    def slug(self) -> str:
        return str(self).replace(".", "_")

    @property
    def full_version(self) -> str:
        return f"3.{self.minor}.{self.patch}"

    @property
    def series(self) -> Python:
        return replace(self, patch=LATE_PATCH)

    @property
    def is_series(self) -> bool:
        """Whether this is 3.11 as a whole, and not one patch release."""
        return self.patch == LATE_PATCH

    def covers(self, other: Python) -> bool:
        """Whether `other` can stand for this Python: 3.11 covers 3.11.7, and 3.11.2 only itself."""
        return self in (other, other.series)

    def satisfies(self, requires_python: str | None) -> bool:
        return not requires_python or _satisfies(self.full_version, requires_python)

    def patch_boundaries(self, requires_python: str | None) -> set[int]:
        """The patch releases of this series that a range allows and the one before not, or the reverse."""
        if not requires_python or not re.search(rf"3\.{self.minor}\b", requires_python):
            return set()
        named = {int(patch) for patch in re.findall(rf"3\.{self.minor}\.(\d{{1,2}})", requires_python)}
        candidates = {1, *named, *(patch + 1 for patch in named)}.intersection(range(1, LATE_PATCH))

        def allows(patch: int) -> bool:
            return replace(self, patch=patch).satisfies(requires_python)

        return {patch for patch in candidates if allows(patch) != allows(patch - 1)}


@functools.cache
def _satisfies(version: str, requires_python: str) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import Version

    try:
        return Version(version) in SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True  # pip ignores a Requires-Python that it cannot parse
