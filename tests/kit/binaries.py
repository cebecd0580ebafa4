"""Binaries for tests: ELF from the C compiler, and Mach-O and PE from bytes."""

import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

MACH_O_MACHINES = {"x86_64": 0x1000007, "arm64": 0x100000C}
PE_MACHINES = {"x86": 0x14C, "x86_64": 0x8664, "arm64": 0xAA64}


def compiled(source="int f;", *, needs=None, flags=()):
    """A shared library for this machine. `needs` maps each library's name to the version of its function `g`."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    compiler = ["cc", "-shared", "-fPIC", "-nostdlib", "-Wl,--no-as-needed"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.c").write_text(source)
        Path(folder, "b.c").write_text("void g(void) {}")
        for name, version in (needs or {}).items():
            Path(folder, "map").write_text(f"{version} {{ global: g; }};")
            options = [f"-Wl,-soname,{name}", "-Wl,--version-script=map"]
            subprocess.run([*compiler, "b.c", *options, "-o", f"{name}.stub"], cwd=folder, check=True)
        stubs = [f"./{name}.stub" for name in needs or {}]
        subprocess.run([*compiler, "a.c", *stubs, *flags, "-o", "a.so"], cwd=folder, check=True)
        return Path(folder, "a.so").read_bytes()


def elf_header(machine, *, kind=3, order="<"):
    identity = b"\x7fELF\x02" + {"<": b"\x01", ">": b"\x02"}[order]
    return identity.ljust(16, b"\0") + struct.pack(f"{order}HH", kind, machine).ljust(48, b"\0")


def mach_o(machine="arm64", *, macos=(11, 0), needs=(), weak=(), rpath=(), imports=()):
    def named(kind, fixed_size, name):
        body = struct.pack("<I", fixed_size).ljust(fixed_size - 8, b"\0") + name.encode() + b"\0"
        return struct.pack("<II", kind, 8 + len(body)) + body

    commands = [struct.pack("<6I", 0x32, 24, 1, macos[0] << 16 | macos[1] << 8, 0, 0)]
    commands += [named(0xC, 24, name) for name in needs]
    commands += [named(0x80000018, 24, name) for name in weak]
    commands += [named(0x8000001C, 12, folder) for folder in rpath]
    symbols = b""
    strings = b"\0"
    for name in imports:
        symbols += struct.pack("<IBBHQ", len(strings), 1, 0, 0, 0)
        strings += f"_{name}\0".encode()
    size = sum(map(len, commands)) + 24
    commands.append(struct.pack("<6I", 2, 24, 32 + size, len(imports), 32 + size + len(symbols), len(strings)))
    header = struct.pack("<8I", 0xFEEDFACF, MACH_O_MACHINES[machine], 0, 6, len(commands), size, 0, 0)
    return header + b"".join(commands) + symbols + strings


def universal(*slices):
    header = struct.pack(">II", 0xCAFEBABE, len(slices))
    offset = 8 + 20 * len(slices)
    for part in slices:
        header += struct.pack(">5I", int.from_bytes(part[4:8], "little"), 0, offset, len(part), 0)
        offset += len(part)
    return header + b"".join(slices)


def pe(machine="x86_64", *, needs=(), symbol="PyModule_Create2", program=False):
    """A 64-bit image with one section, which imports `symbol` from each library."""
    address = 0x1000
    thunks = address + 20 * (len(needs) + 1)
    tail = struct.pack("<QQ", thunks + 16, 0) + b"\0\0" + symbol.encode() + b"\0"
    table = b""
    for name in needs:
        table += struct.pack("<5I", thunks, 0, 0, thunks + len(tail), thunks)
        tail += name.encode() + b"\0"
    section = (table + bytes(20) + tail).ljust(512, b"\0")
    flags = 0x22 if program else 0x2022
    header = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0"
    header += struct.pack("<HH12xHH", PE_MACHINES[machine], 1, 240, flags)
    optional = struct.pack("<H22xQII16xII44xI8xII", 0x20B, 0x180000000, 0x1000, 512, 0x2000, 512, 16, address, 20)
    header += optional.ljust(240, b"\0")
    header += struct.pack("<8s4I12xI", b".idata", len(section), address, len(section), 512, 0x40000040)
    return header.ljust(512, b"\0") + section
