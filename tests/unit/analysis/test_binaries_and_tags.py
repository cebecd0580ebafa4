"""Recognising native code, and holding tags against it."""

import struct

import pytest

from wheelproof.analysis.native.tags import mismatch
from wheelproof.dist.binaries import Binary, System, sniff

PE_X86 = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0\x4c\x01"
HEADS = [
    (b"\x7fELF\x02\x02".ljust(16, b"\0") + struct.pack(">HH", 3, 22), "Linux s390x"),
    (b"\x7fELF\x02\x01".ljust(16, b"\0") + struct.pack("<HH", 1, 62), "None"),
    (b"\x7fELF", "None"),
    (b"\xca\xfe\xba\xbe" + struct.pack(">II16xI", 2, 0x1000007, 0x100000C), "macOS arm64 and macOS x86_64"),
    (b"\xca\xfe\xba\xbe\0\0\0\x34", "None"),
    (PE_X86.ljust(400, b"\0"), "Windows x86"),
    (PE_X86.ljust(400, b"\1"), "None"),
    (b"MZ".ljust(64, b"\0"), "None"),
]


@pytest.mark.parametrize(("head", "expected"), HEADS, ids=range(len(HEADS)))
def test_a_binary_is_known_by_its_head(head, expected):
    assert str(sniff(head)) == expected


def test_an_extension_is_alien_on_another_machine_and_spare_on_another_system():
    def beside_a_fitting_one(system):
        binaries = {
            "a.abi3.so": Binary(frozenset([System("Linux", "x86_64")])),
            "b.abi3.so": Binary(frozenset([system])),
        }
        return mismatch("cp38-abi3-linux_x86_64", [], binaries, list(binaries))

    assert "extensions for Linux arm64: b.abi3.so" in beside_a_fitting_one(System("Linux", "arm64"))
    assert beside_a_fitting_one(System("macOS", "arm64")) is None
