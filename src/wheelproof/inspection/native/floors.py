"""Binaries that need a newer system than the tag promises."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from wheelproof.inspection.native.image import Image, VersionNeed
from wheelproof.inspection.native.policies import symbol_versions
from wheelproof.inspection.native.promises import Promise
from wheelproof.inspection.native.system_libraries import is_guaranteed
from wheelproof.model.text import some

_FIRST_ARM_MACOS = (11, 0)
_BIG_SUR_ALIAS = (10, 16)
_NUMERIC_VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")
_MUSL_1_2 = re.compile(
    r"__\w+_time64|__\w+time64(_r)?|_Fork|gettid|reallocarray|tc[gs]etwinsize|qsort_r|pthread_getname_np"
    r"|statx|preadv2|pwritev2"
)


class NewerNeed(NamedTuple):
    """One thing that a binary needs and the tag does not promise."""

    library: str
    version: tuple[int, ...]
    wording: str
    member: str


def too_new(promise: Promise, images: list[Image]) -> str | None:
    """What the binaries need beyond the tag, as the end of a sentence. The one cause is the system that built them."""
    needs = sorted(_newer_needs(promise, images), key=lambda need: need.version, reverse=True)
    newest: dict[str, NewerNeed] = {}
    for need in needs:
        newest.setdefault(need.library, need)
    if not newest:
        return None
    clauses = [f"{need.member} needs {need.wording}" for _, need in sorted(newest.items())]
    others = {need.member for need in needs} - {need.member for need in newest.values()}
    if others:
        clauses.append(f"the tag is also too old for {some(sorted(others))}")
    return "; ".join(clauses)


def _newer_needs(promise: Promise, images: list[Image]) -> Iterator[NewerNeed]:
    bundled = {posixpath.basename(image.member) for image in images}
    for image in images:
        if promise.libc == "glibc":
            yield from _beyond_manylinux(promise, image, bundled)
        elif promise.libc == "musl":
            yield from _beyond_musllinux(promise, image)
        else:
            yield from _beyond_macos(promise, image)


def _beyond_manylinux(promise: Promise, image: Image, bundled: set[str]) -> Iterator[NewerNeed]:
    for need in image.versions:
        if need.library in bundled or not is_guaranteed(need.library, promise) or _is_allowed(need, promise):
            continue
        prefix, _, version = need.version.partition("_")
        wording = need.version
        if need.symbol:
            wording += f" (for {need.symbol})"
        yield NewerNeed(prefix, _numbers(version), wording, image.member)


def _is_allowed(need: VersionNeed, promise: Promise) -> bool:
    prefix, _, version = need.version.partition("_")
    numbers = _numbers(version)
    if prefix == "GLIBC" and numbers:
        return numbers[:2] <= promise.version
    allowed = symbol_versions(promise).get(prefix)
    if allowed is None or version in allowed:
        return True
    return bool(numbers) and numbers <= max(map(_numbers, allowed), default=())


def _numbers(version: str) -> tuple[int, ...]:
    """Empty for a version that is a name, such as ABI_DT_RELR."""
    if not _NUMERIC_VERSION.fullmatch(version):
        return ()
    return tuple(map(int, version.split(".")))


def _beyond_musllinux(promise: Promise, image: Image) -> Iterator[NewerNeed]:
    """musl has no symbol versions, so its age shows only in the functions that are used."""
    if promise.version >= (1, 2):
        return
    for symbol in sorted(filter(_MUSL_1_2.fullmatch, image.imports)):
        yield NewerNeed("musl", (1, 2), f"musl 1.2 (for {symbol})", image.member)


def _beyond_macos(promise: Promise, image: Image) -> Iterator[NewerNeed]:
    if not image.oldest_macos:
        return
    floor = promise.version
    if promise.system.machine == "arm64":
        floor = max(floor, _FIRST_ARM_MACOS)
    if _release(image.oldest_macos) > _release(floor):
        major, minor = image.oldest_macos
        yield NewerNeed("macOS", image.oldest_macos, f"macOS {major}.{minor} on {image.system.machine}", image.member)


def _release(version: tuple[int, int]) -> tuple[int, int]:
    """From macOS 11 on, installers take only tags that name a major version."""
    if version >= _BIG_SUR_ALIAS:
        return max(version[0], 11), 0
    return version
