"""Reading a wheel's members, and recognising native code among them."""

import struct

import pytest
from kit import wheel

from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.version import stated_version
from wheelproof.dist.archive import open_archive
from wheelproof.dist.binaries import sniff
from wheelproof.formats.wheelfile import read_wheel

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


@pytest.mark.parametrize("folder", ["", "app-1.0.data/purelib/", "app-1.0.data/platlib/"])
def test_a_module_is_read_wherever_the_wheel_keeps_it(tmp_path, folder, recwarn):
    package = wheel("app", files={f"{folder}app/__init__.py": r"__version__ = '2'; DIGIT = '\d'"})
    (tmp_path / package.filename).write_bytes(package.content)
    archive = open_archive(read_wheel(tmp_path / package.filename))
    assert archive.read("app/__init__.py") == archive.read(f"{folder}app/__init__.py")
    assert stated_version(Wheel(archive), "app").text == "2"
    assert not [warning for warning in recwarn if "escape" in str(warning.message)]
