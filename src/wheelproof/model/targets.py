"""A target is a Python and a platform, as a value. The host is a value too, and never stands in for a target."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging import tags
from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import mac_platforms
from packaging.version import Version

from wheelproof.model.errors import UsageError

LATE_PATCH = 99
OLDEST_MINOR = 8
YEAR_OF_3_0 = 2011  # had there always been one release a year
_OLDEST_FREE_THREADED_MINOR = 13


@dataclass(frozen=True, order=True)
class Python:
    """A CPython 3 release."""

    minor: int
    patch: int = LATE_PATCH
    free_threaded: bool = False

    @classmethod
    def parse(cls, text: str) -> Python:
        match = re.fullmatch(r"3[._](\d{1,3})(?:[._](\d{1,3}))?(t?)", text.strip().lower())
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
    try:
        return Version(version) in SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True  # pip ignores a Requires-Python that it cannot parse


ALIASES = {"linux": "manylinux_2_28_x86_64", "macos": "macosx_14_0_arm64", "windows": "win_amd64"}
_FLOORS = {"manylinux": (2, 28), "musllinux": (1, 2), "macosx": (14, 0), "win": (0, 0)}
_LEGACY_MANYLINUX = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_LINUX_MACHINES = ("x86_64", "aarch64", "i686", "armv7l", "ppc64le", "ppc64", "s390x", "riscv64", "loongarch64")
_MACOS_MACHINES = ("x86_64", "arm64")
_VERSIONED_TAG = re.compile(r"(manylinux(?=_2_)|musllinux(?=_1_)|macosx)_(\d\d?)_(\d\d?)_(\w+)")
_SYS_PLATFORMS = {"macosx": "darwin", "win": "win32"}
_WINDOWS = {"win_amd64": "AMD64", "win_arm64": "ARM64", "win32": "x86"}


@dataclass(frozen=True, order=True)
class Platform:
    family: str  # manylinux, musllinux, macosx or win
    machine: str  # as `platform.machine()` spells it there
    version: tuple[int, int] = (0, 0)  # of glibc, musl or macOS
    release: str = ""  # set for a later release of the system, where a marker tells it from the oldest

    @classmethod
    def parse(cls, text: str) -> Platform:
        tag = _modern_tag(text)
        if tag in _WINDOWS:
            return cls("win", _WINDOWS[tag])
        if match := _VERSIONED_TAG.fullmatch(tag):
            family, major, minor, machine = match.groups()
            machines = _MACOS_MACHINES if family == "macosx" else _LINUX_MACHINES
            if machine in machines:
                return cls(family, machine, (int(major), int(minor)))
        raise UsageError(
            f"{text!r} is not a platform: write linux, macos, windows, or a wheel platform tag such as "
            "manylinux_2_28_aarch64, musllinux_1_2_x86_64, macosx_14_0_x86_64 or win_arm64"
        )

    @property
    def at_floor(self) -> Platform:
        return replace(self, version=_FLOORS[self.family], release="")

    @property
    def sys_platform(self) -> str:
        return _SYS_PLATFORMS.get(self.family, "linux")

    @property
    def traits(self) -> tuple[str, str]:
        """All that a marker can see: sys_platform and platform_machine. glibc and musl look alike to it."""
        return self.sys_platform, self.machine

    @property
    def kernel_release(self) -> str:
        """What `platform.release()` gives there. On macOS it is Darwin's version."""
        if self.release:
            return self.release
        if self.sys_platform == "win32":
            return "10"
        if self.sys_platform == "linux":
            return "6.0.0"
        major, minor = self.version
        if major == 10:
            return f"{minor + 4}.0.0"
        if major < 26:  # macOS went from 15 to 26
            return f"{major + 9}.0.0"
        return f"{major - 1}.0.0"

    def at_release(self, release: tuple[int, ...]) -> Platform | None:
        """The same platform at a later `platform.release()`. None if the system's numbers are not like that."""
        major = release[0]
        if release <= tuple(map(int, self.kernel_release.split("."))):
            return None
        if self.family == "win":
            return replace(self, release="11") if major == 11 else None
        later = replace(self, release=".".join(map(str, release)))
        if self.family != "macosx":
            return later if major < 10 else None
        if major < 20:
            return replace(later, version=(10, major - 4))
        return replace(later, version=(major - 9 if major < 25 else major + 1, 0))

    def is_release_of(self, other: Platform) -> bool:
        """Whether this is the other platform, or a later release that the other stands for."""
        return self == other or (bool(self.release) and (self.family, self.machine) == (other.family, other.machine))

    def __str__(self) -> str:
        if self.family == "win":
            return next(tag for tag, machine in _WINDOWS.items() if machine == self.machine)
        major, minor = self.version
        return f"{self.family}_{major}_{minor}_{self.machine}"

    def accepted(self) -> Iterator[str]:
        """The platform tags that install here, best first."""
        if self.family == "win":
            yield str(self)
        elif self.family == "macosx":
            yield from mac_platforms(self.version, self.machine)
        else:
            yield from self._linux_tags()

    def _linux_tags(self) -> Iterator[str]:
        yield f"linux_{self.machine}"
        major, newest = self.version
        for minor in range(newest, -1, -1):
            yield f"{self.family}_{major}_{minor}_{self.machine}"
            if self.family == "manylinux" and minor in _LEGACY_MANYLINUX:
                yield f"{_LEGACY_MANYLINUX[minor]}_{self.machine}"


def _modern_tag(text: str) -> str:
    """Spell an alias, a plain `linux_` tag or a legacy manylinux tag as a tag with a version."""
    tag = text.strip().lower()
    tag = ALIASES.get(tag, tag)
    tag = re.sub("^linux_", "manylinux_2_28_", tag)
    for minor, legacy in _LEGACY_MANYLINUX.items():
        tag = tag.replace(f"{legacy}_", f"manylinux_2_{minor}_")
    return tag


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


@dataclass(frozen=True)
class Host:
    python: Python  # the one that runs wheelproof
    sys_platform: str
    wheel_platform: Platform | None  # with its own libc or macOS version; None on a system that wheels have no tag for
    description: str = "this machine"

    @property
    def platform(self) -> Platform:
        if self.wheel_platform is None:
            raise UsageError(f"{self.description} has no wheel platform tag: name one with --platform")
        return self.wheel_platform

    @property
    def is_windows(self) -> bool:
        return self.sys_platform == "win32"

    def target(self, python: Python) -> Target:
        """This machine as it really is, under one of its interpreters."""
        return Target(python, self.platform)

    def nominal_target(self, python: Python) -> Target:
        """The target that reports name for what ran here: the Python's series, on the platform's usual floor."""
        return Target(python.series, self.platform.at_floor)

    def can_run(self, platform: Platform) -> bool:
        """Whether this machine can stand for the platform when a wheel is installed and imported."""
        floor = self.platform.at_floor
        if platform.at_floor != floor:
            return False
        return platform.version <= self.platform.version or platform == floor
