"""Recognising native code from its first bytes."""

import struct
from typing import NamedTuple

# Only machines that wheels are built for. Firmware, GPU code and the like are data.
_ELF = {3: "x86", 62: "x86_64", 183: "arm64", 21: "ppc64", 22: "s390x"}
_MACH_O = {7: "x86", 0x1000007: "x86_64", 0x100000C: "arm64"}
_PE = {0x14C: "x86", 0x8664: "x86_64", 0xAA64: "arm64"}
_ELF_LITTLE_ENDIAN = 1
_ELF_LOADABLE = (2, 3)  # an executable or a shared object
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
            return _binary("macOS", _MACH_O, [_number("<I", head, 4)])
        if head.startswith(b"\xca\xfe\xba\xbe"):
            return _universal(head)
        if head.startswith(b"MZ"):
            return _portable_executable(head)
    except (struct.error, IndexError):
        return None
    return None


def _elf(head: bytes) -> Binary | None:
    layout = "<HH" if head[5] == _ELF_LITTLE_ENDIAN else ">HH"
    kind, machine = struct.unpack_from(layout, head, 16)
    if kind not in _ELF_LOADABLE:
        return None
    return _binary("Linux", _ELF, [machine])


def _universal(head: bytes) -> Binary | None:
    count = _number(">I", head, 4)
    if count >= _OLDEST_JAVA_VERSION:
        return None
    codes = [_number(">I", head, 8 + 20 * position) for position in range(count)]
    return _binary("macOS", _MACH_O, codes)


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
