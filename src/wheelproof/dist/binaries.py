"""Recognising native code from its first bytes."""

import struct
from typing import NamedTuple

# Only machines that wheels are built for. Firmware, GPU code and the like are data.
_ELF = {3: "x86", 62: "x86_64", 183: "arm64", 21: "ppc64", 22: "s390x", 40: "arm", 243: "riscv64", 258: "loongarch64"}
_FIRMWARE_MACHINES = ("arm", "riscv64")  # microcontrollers have these too
MACH_O_MACHINES = {7: "x86", 0x1000007: "x86_64", 0x100000C: "arm64"}
_PE = {0x14C: "x86", 0x8664: "x86_64", 0xAA64: "arm64"}
ELF_LITTLE_ENDIAN = 1
ELF_64_BIT = 2
_ELF_EXECUTABLE = 2
_ELF_SHARED_OBJECT = 3
_HOSTED_SEGMENTS = (2, 3, 7)  # dynamic linking, an interpreter and thread-local storage need an operating system
_NEVER_LOADED = (1, 10)  # Mach-O object files and debugging symbols
_OLDEST_JAVA_VERSION = 20  # a class file starts as a universal binary does, with its version in place of the count


class System(NamedTuple):
    name: str  # of the operating system
    machine: str


class Binary(NamedTuple):
    systems: frozenset[System]

    def __str__(self) -> str:
        return " and ".join(" ".join(system) for system in sorted(self.systems))


def sniff(head: bytes) -> Binary | None:
    """Recognise an executable or a shared library from its first bytes."""
    try:
        if head.startswith(b"\x7fELF"):
            return _elf(head)
        if head.startswith((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")):
            return _mach_o(head)
        if head.startswith(b"\xca\xfe\xba\xbe"):
            return _universal(head)
        if head.startswith(b"MZ"):
            return _portable_executable(head)
    except (struct.error, IndexError, OverflowError):
        return None
    return None


def _elf(head: bytes) -> Binary | None:
    order = "<" if head[5] == ELF_LITTLE_ENDIAN else ">"
    kind, code = struct.unpack_from(f"{order}HH", head, 16)
    machine = _ELF.get(code)
    if not machine or kind not in (_ELF_EXECUTABLE, _ELF_SHARED_OBJECT):
        return None
    if machine == "riscv64" and head[4] != ELF_64_BIT:
        return None
    if machine in _FIRMWARE_MACHINES and kind == _ELF_EXECUTABLE and not _is_hosted(head, order):
        return None
    if machine == "ppc64" and head[5] == ELF_LITTLE_ENDIAN:
        machine = "ppc64le"
    return Binary(frozenset([System("Linux", machine)]))


def _is_hosted(head: bytes, order: str) -> bool:
    """Whether an ELF executable shows that it runs under an operating system."""
    layout = "32xQ14xHH" if head[4] == ELF_64_BIT else "28xI10xHH"
    start, size, count = struct.unpack_from(order + layout, head)
    kinds = (_number(f"{order}I", head, start + size * position) for position in range(count))
    return any(kind in _HOSTED_SEGMENTS for kind in kinds)


def _mach_o(head: bytes) -> Binary | None:
    if _number("<I", head, 12) in _NEVER_LOADED:
        return None
    return _binary("macOS", MACH_O_MACHINES, [_number("<I", head, 4)])


def _universal(head: bytes) -> Binary | None:
    count = _number(">I", head, 4)
    if count >= _OLDEST_JAVA_VERSION:
        return None
    codes = [_number(">I", head, 8 + 20 * position) for position in range(count)]
    return _binary("macOS", MACH_O_MACHINES, codes)


def _portable_executable(head: bytes) -> Binary | None:
    start = _number("<I", head, 60)
    if not head.startswith(b"PE\0\0", start):
        return None
    machine = _number("<H", head, start + 4)
    dotnet_header = head[start + 232 : start + 240]
    if _PE.get(machine) == "x86" and any(dotnet_header):
        return None  # it runs anywhere
    return _binary("Windows", _PE, [machine])


def _number(layout: str, head: bytes, offset: int) -> int:
    return int(struct.unpack_from(layout, head, offset)[0])


def _binary(system: str, machines: dict[int, str], codes: list[int]) -> Binary | None:
    systems = frozenset(System(system, machines[code]) for code in codes if code in machines)
    if not systems:
        return None
    return Binary(systems)
