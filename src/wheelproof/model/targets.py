"""A target is a Python and a platform, as a value. The host never stands in for one."""

from __future__ import annotations

import functools
import re
import threading
from dataclasses import dataclass, replace

from packaging import tags
from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName

from wheelproof.model.errors import UsageError
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import LATE_PATCH, Python

_PATCH_VARIABLE = re.compile("python_full_version|implementation_version")
_COMPARISON = re.compile(r'\w+ ([<>=!~]+|in|not in) "[^"]*"|"[^"]*" ([<>=!~]+|in|not in) \w+')
_SYSTEMS = {"darwin": "Darwin", "win32": "Windows", "linux": "Linux"}
_ORDERING = threading.Lock()  # or each of a dozen threads works out the same thousand tags


@dataclass(frozen=True, order=True)
class Target:
    python: Python
    platform: Platform

    @classmethod
    def parse(cls, text: str) -> Target:
        """Read a target as `str` writes it."""
        words = text.split()
        if len(words) != 2:
            raise UsageError(f"{text!r} is not a target: write a Python and a platform, such as '3.11 win_amd64'")
        python, platform = words
        return cls(Python.parse(python), Platform.parse(platform))

    def __str__(self) -> str:
        return f"{self.python} {self.platform}"

    @functools.cached_property
    def environment(self) -> dict[str, str]:
        """Every marker variable, because packaging would fill a missing one from the host."""
        system = self.platform.sys_platform
        return {
            "implementation_name": "cpython",
            "implementation_version": self.python.full_version,
            "os_name": "nt" if system == "win32" else "posix",
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "platform_release": self.platform.kernel_release,
            "platform_system": _SYSTEMS[system],
            "platform_version": "",
            "python_full_version": self.python.full_version,
            "python_version": f"3.{self.python.minor}",
            "sys_platform": system,
        }

    def matches(self, marker: str | None, extra: str = "") -> bool:
        """Whether the marker is true here, when `extra` is asked for."""
        if not marker:
            return True
        key = (marker, extra)
        if key not in self._matches:
            self._matches[key] = self._evaluate(marker, extra)
        return self._matches[key]

    def at_patch(self, patch: int) -> Target:
        return Target(replace(self.python, patch=patch), self.platform)

    def patch_boundaries(self, marker: str | None, extra: str = "") -> frozenset[int]:
        """The patch releases of this Python on which the marker's answer is not that of the release before."""
        if not marker or not _PATCH_VARIABLE.search(marker):
            return frozenset()
        return _patch_boundaries(self, marker, extra)

    def later_platforms(self, marker: str | None, extra: str = "") -> frozenset[Platform]:
        """The later releases of the system on which the marker's answer is not that of the release before."""
        if not marker or "platform_release" not in marker:
            return frozenset()
        candidates = set()
        for major, minor, patch in re.findall(r'"(\d{1,3})\.?(\d{0,3})\.?(\d{0,3})', marker):
            named = int(major), int(minor or 0), int(patch or 0)
            candidates |= {named, (named[0], named[1] + 1, 0), (named[0] + 1, 0, 0)}
        later = []
        answer = self.matches(marker, extra)
        for platform in filter(None, map(self.platform.at_release, sorted(candidates))):
            if Target(self.python, platform).matches(marker, extra) != answer:
                answer = not answer
                later.append(platform)
        return frozenset(later)

    def varies(self, marker: str | None) -> bool:
        """Whether the marker has another answer on a patch release or a later system that this target stands for."""
        return bool(self.later_platforms(marker) or (self.python.is_series and self.patch_boundaries(marker)))

    def ever_matches(self, marker: str | None) -> bool:
        """Whether the marker is true here, or anywhere that this target stands for."""
        return self.matches(marker) or self.varies(marker)

    def settled(self, marker: str) -> str:
        """A normalised marker that gives this target's answer on every patch release of its Python, and any kernel."""

        def answer(comparison: re.Match[str]) -> str:
            if not self.patch_boundaries(comparison[0]) and "platform_release" not in comparison[0]:
                return comparison[0]
            if self.matches(comparison[0]):
                return 'python_version >= "3"'
            return 'python_version < "3"'

        return _COMPARISON.sub(answer, marker)

    def _evaluate(self, marker: str, extra: str) -> bool:
        try:
            return _marker(marker).evaluate({**self.environment, "extra": extra})
        except (UndefinedComparison, UndefinedEnvironmentName):
            return False

    def rank(self, tag_set: str) -> int | None:
        """How well a wheel's `python-abi-platform` tags fit: lower is better, and None does not install."""
        ranks = self._ranks
        if tag_set not in ranks:
            with _ORDERING:
                order = _tag_order(self.python.series, self.platform)
            fitting = [order[tag] for tag in expand_tags(tag_set) if tag in order]
            ranks[tag_set] = min(fitting, default=None)
        return ranks[tag_set]

    @functools.cached_property
    def _matches(self) -> dict[tuple[str, str], bool]:
        return {}

    @functools.cached_property
    def _ranks(self) -> dict[str, int | None]:
        return {}


_marker = functools.cache(Marker)


@functools.cache
def _patch_boundaries(target: Target, marker: str, extra: str) -> frozenset[int]:
    """An answer can change only at a release that the marker names, or at the next. "3.11" names 3.11.0."""
    candidates = {1}
    for named in re.findall(rf"3\.{target.python.minor}\.(\d{{1,2}})", marker):
        candidates.update((int(named), int(named) + 1))
    boundaries = set()
    for patch in candidates.intersection(range(1, LATE_PATCH)):
        before = target.at_patch(patch - 1).matches(marker, extra)
        if before != target.at_patch(patch).matches(marker, extra):
            boundaries.add(patch)
    return frozenset(boundaries)


@functools.cache
def expand_tags(tag_set: str) -> frozenset[tags.Tag]:
    try:
        return tags.parse_tag(tag_set)
    except ValueError:
        return frozenset()


@functools.cache
def _tag_order(python: Python, platform: Platform) -> dict[tags.Tag, int]:
    """The rank of each tag that installs there."""
    version = (3, python.minor)
    interpreter = f"cp3{python.minor}"
    platforms = list(platform.accepted())
    accepted = [
        *tags.cpython_tags(version, [interpreter + python.suffix], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    ranks: dict[tags.Tag, int] = {}
    for rank, tag in enumerate(accepted):
        ranks.setdefault(tag, rank)
    return ranks
