"""Binaries for another machine or C library than the tag's, other than those that are there by design."""

import posixpath
import re

from wheelproof.inspection.native.image import Image
from wheelproof.inspection.native.promises import Promise

_MACHINE_WORDS = {
    "x86_64": r"x86[_-]64|amd64|x64|win64|linux64",
    "x86": r"x86(?![_-]64)|i[3-6]86|ia32|win32|linux32",
    "arm64": r"aarch64|arm64|armv8",
    "arm": r"arm(?:v[5-7]l?|hf|el|32)?",
    "ppc64le": r"ppc64(?:le|el)",
    "ppc64": r"ppc64",
    "s390x": r"s390x",
    "riscv64": r"riscv64",
    "loongarch64": r"loong(?:arch)?64",
}
_SYSTEM_WORDS = r"(?:many|musl)?linux|musl|alpine|glibc|gnu(?:eabihf)?|32|64"
_PLATFORM_WORDS = re.compile("|".join([*_MACHINE_WORDS.values(), _SYSTEM_WORDS, r"[-_./]"]))
_OTHER_UNIX = re.compile(r"android|(free|net|open)bsd|solaris|sunos")
_EMULATED = {"x86_64": ("x86",), "arm64": ("x86", "x86_64")}  # the programs that Windows also runs


def is_for_another_unix(image: Image) -> bool:
    """Whether an ELF file is filed under a system that is not Linux, which its header need not say."""
    return bool(_OTHER_UNIX.search(image.member.partition("/")[2].lower()))


def incompatible_images(promise: Promise, images: list[Image]) -> list[Image]:
    """The binaries for the promised operating system that cannot load there, and that nothing stands in for."""
    fitting = [image for image in images if promise.fits(image)]
    covered = {_without_platform(image.member) for image in fitting}
    wanted = _needed_names(fitting)
    # One half of a universal binary may need a library that the other half does not.
    members = {image.member for image in fitting}
    for_other_halves = _needed_names([image for image in images if image.member in members]) - wanted
    found = []
    for image in images:
        name = posixpath.basename(image.member)
        if image.system.name != promise.system.name or _without_platform(image.member) in covered:
            continue
        if name in for_other_halves or _is_emulated(image, promise):
            continue
        if fitting and name not in wanted and _is_labelled(image, promise):
            continue
        found.append(image)
    return found


def _needed_names(images: list[Image]) -> set[str]:
    return {posixpath.basename(name) for image in images for name in image.needed}


def _without_platform(member: str) -> str:
    """What the builds of one file for several platforms have in common."""
    return _PLATFORM_WORDS.sub("", member.lower())


def _is_emulated(image: Image, promise: Promise) -> bool:
    if image.system.name != "Windows" or not (image.is_program or image.member.lower().endswith(".exe")):
        return False
    return image.system.machine in _EMULATED.get(promise.system.machine, ())


def _is_labelled(image: Image, promise: Promise) -> bool:
    """Whether the path names the other machine that the code is for, so that the package can pick by name."""
    if image.system == promise.system:
        return False
    words = _MACHINE_WORDS[image.system.machine]
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z\d])", image.member.lower()))
