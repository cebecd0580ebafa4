"""Reading an ELF file's dynamic section."""

import mmap
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from elftools.elf.structs import ELFStructs

from wheelproof.analysis.native.image import (
    MOST_ENTRIES,
    PYTHON_PREFIXES,
    Damaged,
    Image,
    VersionNeed,
    bounded,
    require_within,
    text_at,
)
from wheelproof.dist.binaries import ELF_64_BIT, ELF_LITTLE_ENDIAN

_WEAK_VERSION = 2
_WEAK_BINDING = 2
_VERSION_INDEX = 0x7FFF
_SYMBOL_LAYOUTS = {32: "I8xBxH", 64: "IBxH16x"}  # name, binding and section
_SECTION_LAYOUTS = {32: "4xI8xII", 64: "4xI16xQQ"}  # type, offset and size
_DYNAMIC_SYMBOLS = 11
_EXPORTED_PREFIXES = tuple(prefix.encode() for prefix in PYTHON_PREFIXES)


def read(data: mmap.mmap, image: Image) -> list[Image]:
    _ElfFile(data, image).read()
    return [image]


@cache
def _structs(bits: int, *, little_endian: bool) -> Any:
    """pyelftools' ELFFile builds these again for each file, which takes longer than reading it."""
    structs = ELFStructs(little_endian=little_endian, elfclass=bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class _ElfFile:
    def __init__(self, data: mmap.mmap, image: Image) -> None:
        self.data = data
        self.image = image
        self.bits = 64 if data[4] == ELF_64_BIT else 32
        self.order = "<" if data[5] == ELF_LITTLE_ENDIAN else ">"
        self.structs = _structs(self.bits, little_endian=self.order == "<")
        self.header = self._parse(self.structs.Elf_Ehdr, 0)
        self.segments = list(self._segments())
        self.tags = self._dynamic_tags()

    def read(self) -> None:
        image = self.image
        for segment in self._segments_of("PT_INTERP"):
            image.interpreter = text_at(self.data, segment.p_offset)
        image.is_program = self.header.e_type == "ET_EXEC" or bool(image.interpreter)
        if not self.tags["DT_STRTAB"]:
            return
        self.strings = self._offset("DT_STRTAB")
        image.needed = self._texts("DT_NEEDED")
        image.own_name = next(iter(self._texts("DT_SONAME")), None)
        image.runpath = self._folders("DT_RUNPATH")
        if not image.runpath:
            image.rpath = self._folders("DT_RPATH")
        image.versions = list(self._version_needs(self._read_symbols()))

    def _parse(self, layout: Any, offset: int) -> Any:
        require_within(len(self.data), offset + layout.sizeof())
        return layout.parse(self.data[offset : offset + layout.sizeof()])

    def _segments(self) -> Iterator[Any]:
        for position in bounded(self.header.e_phnum):
            segment = self._parse(self.structs.Elf_Phdr, self.header.e_phoff + position * self.header.e_phentsize)
            if segment.p_filesz and segment.p_type in ("PT_LOAD", "PT_DYNAMIC", "PT_INTERP"):
                require_within(len(self.data), segment.p_offset + segment.p_filesz)
                yield segment

    def _segments_of(self, kind: str) -> list[Any]:
        return [segment for segment in self.segments if segment.p_type == kind]

    def _dynamic_tags(self) -> dict[str, list[int]]:
        tags: dict[str, list[int]] = defaultdict(list)
        size = self.bits // 4
        for segment in self._segments_of("PT_DYNAMIC")[:1]:
            for position in range(min(segment.p_filesz // size, MOST_ENTRIES)):
                entry = self._parse(self.structs.Elf_Dyn, segment.p_offset + position * size)
                if entry.d_tag == "DT_NULL":
                    break
                tags[entry.d_tag].append(entry.d_val)
        return tags

    def _offset(self, tag: str) -> int:
        """Where in the file the table is that a tag gives the address of."""
        address = self.tags[tag][0]
        for segment in self._segments_of("PT_LOAD"):
            if 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(address - segment.p_vaddr + segment.p_offset)
        raise Damaged(f"its {tag} points outside the file")

    def _text(self, offset: int) -> str:
        return text_at(self.data, self.strings + offset)

    def _texts(self, tag: str) -> list[str]:
        return [self._text(offset) for offset in self.tags[tag]]

    def _folders(self, tag: str) -> list[str]:
        return [folder for text in self._texts(tag) for folder in text.split(":")]

    def _symbols(self) -> Iterator[tuple[int, int, int]]:
        """Only the section headers give the table's length. A loader does without them, so they may be absent."""
        header = self.header
        if header.e_shoff + header.e_shnum * header.e_shentsize > len(self.data):
            return
        symbol = struct.Struct(self.order + _SYMBOL_LAYOUTS[self.bits])
        for position in range(header.e_shnum):
            where = header.e_shoff + position * header.e_shentsize
            kind, start, size = struct.unpack_from(self.order + _SECTION_LAYOUTS[self.bits], self.data, where)
            if kind == _DYNAMIC_SYMBOLS:
                for offset in range(start, start + size, symbol.size):
                    yield symbol.unpack_from(self.data, offset)
                return

    def _read_symbols(self) -> dict[int, str]:
        """Note the imports and exports. Returns a symbol for each version's index."""
        by_version: dict[int, str] = {}
        indexes = self.tags["DT_VERSYM"] and self._offset("DT_VERSYM")
        for position, (name_offset, info, section) in enumerate(self._symbols()):
            start = self.strings + name_offset
            if section:
                if self.data[start : start + 3].startswith(_EXPORTED_PREFIXES):
                    self.image.python_exports.add(self._text(name_offset))
                continue
            name = self._text(name_offset)
            if info >> 4 != _WEAK_BINDING and not name.startswith("_Z"):
                self.image.imports.add(name)
            if indexes:
                [index] = struct.unpack_from(f"{self.order}H", self.data, indexes + 2 * position)
                by_version.setdefault(index & _VERSION_INDEX, name)
        return by_version

    def _version_needs(self, symbols: dict[int, str]) -> Iterator[VersionNeed]:
        if not self.tags["DT_VERNEED"]:
            return
        for offset, library in self._chain(self.structs.Elf_Verneed, self._offset("DT_VERNEED"), "vn_next"):
            for _, version in self._chain(self.structs.Elf_Vernaux, offset + library.vn_aux, "vna_next"):
                if not version.vna_flags & _WEAK_VERSION:
                    symbol = symbols.get(version.vna_other)
                    yield VersionNeed(self._text(library.vn_file), self._text(version.vna_name), symbol)

    def _chain(self, layout: Any, offset: int, link: str) -> Iterator[tuple[int, Any]]:
        for _ in range(MOST_ENTRIES):
            entry = self._parse(layout, offset)
            yield offset, entry
            if not entry[link]:
                return
            offset += entry[link]
        raise Damaged("its list of versions has no end")
