"""A platform that wheels are built for, as a value. Settings hold these, so packaging is imported late."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from wheelproof.model.errors import UsageError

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
            from packaging.tags import mac_platforms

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
