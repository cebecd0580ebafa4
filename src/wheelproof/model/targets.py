"""A target is a Python and a platform, as a value. The host never stands in for one."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging import tags
from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from wheelproof.model.errors import UsageError

LATE_PATCH = 99
OLDEST_MINOR = 8
ALIASES = {"linux": "manylinux_2_28_x86_64", "macos": "macosx_14_0_arm64", "windows": "win_amd64"}
_FLOORS = {"manylinux": (2, 28), "musllinux": (1, 2), "macosx": (14, 0), "win": (0, 0)}
_LEGACY_MANYLINUX = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_LINUX_MACHINES = ("x86_64", "aarch64", "i686", "armv7l", "ppc64le", "ppc64", "s390x", "riscv64", "loongarch64")
_WINDOWS = {"win_amd64": "AMD64", "win_arm64": "ARM64", "win32": "x86"}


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
        python = cls(int(match[1]), int(match[2] or LATE_PATCH), bool(match[3]))
        if python.minor < OLDEST_MINOR:
            raise UsageError(f"Python {python} is too old: targets reach back to 3.{OLDEST_MINOR}")
        if python.free_threaded and python.minor < 13:
            raise UsageError(f"there is no Python {python}: free-threaded builds start with 3.13")
        return python

    def __str__(self) -> str:
        patch = "" if self.patch == LATE_PATCH else f".{self.patch}"
        return f"3.{self.minor}{patch}{'t' if self.free_threaded else ''}"

    @property
    def slug(self) -> str:
        return str(self).replace(".", "_")

    @property
    def full_version(self) -> str:
        return f"3.{self.minor}.{self.patch}"

    @property
    def series(self) -> Python:
        return replace(self, patch=LATE_PATCH)

    def covers(self, other: Python) -> bool:
        """3.11 covers 3.11.7, and 3.11.2 only itself."""
        return self in (other, other.series)

    def satisfies(self, requires_python: str | None) -> bool:
        return not requires_python or _satisfies(self.full_version, requires_python)


@functools.cache
def _satisfies(version: str, requires_python: str) -> bool:
    try:
        return Version(version) in SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True  # pip ignores a Requires-Python that it cannot parse


@dataclass(frozen=True, order=True)
class Platform:
    family: str  # manylinux, musllinux, macosx or win
    machine: str  # as `platform.machine()` spells it there
    version: tuple[int, int] = (0, 0)  # of glibc, musl or macOS

    @classmethod
    def parse(cls, text: str) -> Platform:
        tag = ALIASES.get(text.strip().lower(), text.strip().lower())
        tag = re.sub("^linux_", "manylinux_2_28_", tag)
        for minor, legacy in _LEGACY_MANYLINUX.items():
            tag = tag.replace(f"{legacy}_", f"manylinux_2_{minor}_")
        if tag in _WINDOWS:
            return cls("win", _WINDOWS[tag])
        if match := re.fullmatch(r"(manylinux(?=_2_)|musllinux(?=_1_)|macosx)_(\d\d?)_(\d\d?)_(\w+)", tag):
            family, major, minor_text, machine = match.groups()
            if machine in (("x86_64", "arm64") if family == "macosx" else _LINUX_MACHINES):
                return cls(family, machine, (int(major), int(minor_text)))
        raise UsageError(
            f"{text!r} is not a platform: write linux, macos, windows, or a wheel platform tag such as "
            "manylinux_2_28_aarch64, musllinux_1_2_x86_64, macosx_14_0_x86_64 or win_arm64"
        )

    @property
    def at_floor(self) -> Platform:
        return replace(self, version=_FLOORS[self.family])

    @property
    def sys_platform(self) -> str:
        return {"macosx": "darwin", "win": "win32"}.get(self.family, "linux")

    @property
    def traits(self) -> tuple[str, str]:
        """All that a marker can see: sys_platform and platform_machine. glibc and musl look alike to it."""
        return self.sys_platform, self.machine

    def __str__(self) -> str:
        if self.family == "win":
            return next(tag for tag, machine in _WINDOWS.items() if machine == self.machine)
        return f"{self.family}_{self.version[0]}_{self.version[1]}_{self.machine}"

    def accepted(self) -> Iterator[str]:
        """The platform tags that install here, best first."""
        if self.family == "win":
            yield str(self)
        elif self.family == "macosx":
            yield from tags.mac_platforms(self.version, self.machine)
        else:
            yield f"linux_{self.machine}"
            for minor in range(self.version[1], -1, -1):
                yield f"{self.family}_{self.version[0]}_{minor}_{self.machine}"
                if self.family == "manylinux" and minor in _LEGACY_MANYLINUX:
                    yield f"{_LEGACY_MANYLINUX[minor]}_{self.machine}"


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
        major, minor = self.platform.version
        darwin = minor + 4 if major == 10 else major + 9 if major < 26 else major - 1
        return {
            "implementation_name": "cpython",
            "implementation_version": self.python.full_version,
            "os_name": "nt" if system == "win32" else "posix",
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "platform_release": {"darwin": f"{darwin}.0.0", "win32": "10", "linux": "6.0.0"}[system],
            "platform_system": {"darwin": "Darwin", "win32": "Windows", "linux": "Linux"}[system],
            "platform_version": "",
            "python_full_version": self.python.full_version,
            "python_version": f"3.{self.python.minor}",
            "sys_platform": system,
        }

    def matches(self, marker: str | None, extra: str = "") -> bool:
        if not marker:
            return True
        verdicts = self._verdicts
        if (marker, extra) not in verdicts:
            try:
                verdicts[marker, extra] = _marker(marker).evaluate({**self.environment, "extra": extra})
            except (UndefinedComparison, UndefinedEnvironmentName):
                verdicts[marker, extra] = False
        return verdicts[marker, extra]

    def rank(self, tag_set: str) -> int | None:
        """How well a wheel's `python-abi-platform` tags fit: lower is better, and None does not install."""
        ranks = self._ranks
        if tag_set not in ranks:
            order = _tag_order(self.python.series, self.platform)
            ranks[tag_set] = min((order[tag] for tag in expand_tags(tag_set) if tag in order), default=None)
        return ranks[tag_set]

    @functools.cached_property
    def _verdicts(self) -> dict[tuple[str, str], bool]:
        return {}

    @functools.cached_property
    def _ranks(self) -> dict[str, int | None]:
        return {}


_marker = functools.cache(Marker)


@functools.cache
def expand_tags(tag_set: str) -> frozenset[tags.Tag]:
    try:
        return tags.parse_tag(tag_set)
    except ValueError:
        return frozenset()


@functools.cache
def _tag_order(python: Python, platform: Platform) -> dict[tags.Tag, int]:
    version, interpreter, platforms = (3, python.minor), f"cp3{python.minor}", list(platform.accepted())
    accepted = [
        *tags.cpython_tags(version, [interpreter + "t" * python.free_threaded], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(accepted)))}
