"""What a wheel's platform tags promise."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.tags import Tag

from wheelproof.artifacts.binaries import System
from wheelproof.inspection.native.image import Image
from wheelproof.inspection.native.tags import promised_systems

_LEGACY = {"manylinux1": "manylinux_2_5", "manylinux2010": "manylinux_2_12", "manylinux2014": "manylinux_2_17"}
_VERSIONED = re.compile(r"(manylinux|musllinux|macosx)_(\d+)_(\d+)_(\w+)")
_LIBCS = {"manylinux": "glibc", "musllinux": "musl"}


@dataclass(frozen=True)
class Promise:
    """That the wheel works on one kind of machine, from one version of its system on."""

    tag: str
    system: System
    libc: str | None = None
    version: tuple[int, int] = (0, 0)  # of the C library, or of macOS
    architecture: str = ""  # as the tag spells it

    @property
    def is_bare(self) -> bool:
        """Whether this is a `linux_*` tag, which names a machine and nothing else."""
        return self.system.name == "Linux" and not self.libc

    def fits(self, image: Image) -> bool:
        if image.system != self.system:
            return False
        return not self.libc or image.libc in (None, self.libc)


def promises_of(tags: Iterable[Tag]) -> list[Promise]:
    """The oldest promise for each machine and C library. Keeping it keeps the newer ones."""
    every = [_promise(tag.platform, system) for tag in tags for system in promised_systems(tag)]
    oldest: dict[tuple[System, str | None], Promise] = {}
    for promise in sorted(every, key=lambda promise: (promise.version, promise.tag, promise.system)):
        oldest.setdefault((promise.system, promise.libc), promise)
    return list(oldest.values())


def _promise(platform: str, system: System) -> Promise:
    family, _, rest = platform.partition("_")
    match = _VERSIONED.fullmatch(f"{_LEGACY.get(family, family)}_{rest}")
    if not match:
        return Promise(platform, system)
    family, major, minor, architecture = match.groups()
    version = (int(major), int(minor))
    return Promise(platform, system, libc=_LIBCS.get(family), version=version, architecture=architecture)
