"""Reading a Mach-O file's load commands. Only macholib's layouts are used: its reader holds whole sections."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any

from macholib import mach_o, ptypes  # type: ignore[import-untyped]

from wheelproof.analysis.native.image import PYTHON_PREFIXES, Damaged, Image, bounded, require_within, text_at
from wheelproof.dist.binaries import MACH_O_MACHINES, System

_HEADERS = {b"\xcf\xfa\xed\xfe": mach_o.mach_header_64, b"\xce\xfa\xed\xfe": mach_o.mach_header}
_UNIVERSAL = b"\xca\xfe\xba\xbe"
_STATIC_LIBRARY = b"!<ar"
_REQUIRED = (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB, mach_o.LC_LOAD_UPWARD_DYLIB)  # a weak one may be absent
_SEGMENTS = {mach_o.LC_SEGMENT: mach_o.segment_command, mach_o.LC_SEGMENT_64: mach_o.segment_command_64}
_COMMAND_BYTES = 8
_MACOS = 1
_SYMBOL_LAYOUTS = {"x86": "<IBxH4x", "x86_64": "<IBxH8x", "arm64": "<IBxH8x"}  # name, type and flags
_PYTHON_PREFIXES = tuple(f"_{prefix}".encode() for prefix in PYTHON_PREFIXES)


def read(data: mmap.mmap, image: Image) -> list[Image]:
    images = []
    for start in _slices(data):
        magic = data[start : start + 4]
        if magic == _STATIC_LIBRARY:
            continue
        if magic not in _HEADERS:
            raise Damaged("one of its architectures has no Mach-O header")
        header = _parse(data, _HEADERS[magic], start)
        images.append(_read_slice(data, start, header, image.member))
    return images


def _parse(data: mmap.mmap, layout: Any, offset: int, order: str = "<") -> Any:
    end = offset + ptypes.sizeof(layout)
    require_within(len(data), end)
    return layout.from_str(data[offset:end], _endian_=order)


def _slices(data: mmap.mmap) -> Iterator[int]:
    if data[:4] != _UNIVERSAL:
        yield 0
        return
    for position in bounded(_parse(data, mach_o.fat_header, 0, ">").nfat_arch):
        offset = ptypes.sizeof(mach_o.fat_header) + position * ptypes.sizeof(mach_o.fat_arch)
        entry = _parse(data, mach_o.fat_arch, offset, ">")
        require_within(len(data), entry.offset + entry.size)
        if entry.cputype in MACH_O_MACHINES:
            yield int(entry.offset)


def _read_slice(data: mmap.mmap, start: int, header: Any, member: str) -> Image:
    system = System("macOS", MACH_O_MACHINES[header.cputype])
    image = Image(member, system, is_program=header.filetype == mach_o.MH_EXECUTE)
    offset = start + ptypes.sizeof(type(header))
    for _ in bounded(header.ncmds):
        kind, size = struct.unpack_from("<II", data, offset)
        if size < _COMMAND_BYTES:
            raise Damaged("one of its load commands has no length")
        _read_command(data, image, kind, offset)
        if kind in _SEGMENTS:
            segment = _parse(data, _SEGMENTS[kind], offset + _COMMAND_BYTES)
            require_within(len(data), start + segment.fileoff + segment.filesize)
        elif kind == mach_o.LC_SYMTAB:
            _read_symbols(data, image, start, _parse(data, mach_o.symtab_command, offset + _COMMAND_BYTES))
        offset += size
    return image


def _read_command(data: mmap.mmap, image: Image, kind: int, offset: int) -> None:
    def word(position: int) -> int:
        return int(struct.unpack_from("<I", data, offset + _COMMAND_BYTES + 4 * position)[0])

    if kind in _REQUIRED:
        image.needed.append(text_at(data, offset + word(0)))
    elif kind == mach_o.LC_ID_DYLIB:
        image.own_name = text_at(data, offset + word(0))
    elif kind == mach_o.LC_RPATH:
        image.rpath.append(text_at(data, offset + word(0)))
    elif kind == mach_o.LC_VERSION_MIN_MACOSX:
        image.oldest_macos = _version(word(0))
    elif kind == mach_o.LC_BUILD_VERSION and word(0) == _MACOS:
        image.oldest_macos = _version(word(1))


def _version(packed: int) -> tuple[int, int]:
    return packed >> 16, packed >> 8 & 0xFF


def _read_symbols(data: mmap.mmap, image: Image, start: int, table: Any) -> None:
    """Note Python's symbols, which are the only ones that are checked on macOS."""
    symbol = struct.Struct(_SYMBOL_LAYOUTS[image.system.machine])
    first = start + table.symoff
    end = first + table.nsyms * symbol.size
    strings = start + table.stroff
    require_within(len(data), end)
    for offset in range(first, end, symbol.size):
        name_offset, kind, flags = symbol.unpack_from(data, offset)
        if kind & mach_o.N_STAB or not kind & mach_o.N_EXT:
            continue
        where = strings + name_offset
        if not data[where : where + 4].startswith(_PYTHON_PREFIXES):
            continue
        name = text_at(data, where + 1)
        if kind & mach_o.N_TYPE != mach_o.N_UNDF:
            image.python_exports.add(name)
        elif not flags & mach_o.N_WEAK_REF:
            image.imports.add(name)
