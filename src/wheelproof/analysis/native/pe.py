"""Reading a Windows binary's import table. Delay-loaded libraries are left out, because it starts without them."""

import mmap

import pefile  # type: ignore[import-untyped]

from wheelproof.analysis.native.image import PYTHON_DLL, STABLE_DLL_VERSIONS, Damaged, Image, require_within

_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_SECTION_COUNT = 6  # its offset from the PE signature


def read(data: mmap.mmap, image: Image) -> list[Image]:
    if not _has_sections(data):
        return [image]
    binary = pefile.PE(data=data, fast_load=True)
    if len(binary.sections) < binary.FILE_HEADER.NumberOfSections:
        raise Damaged("its table of sections is incomplete")
    for section in binary.sections:
        if section.SizeOfRawData:
            stored = min(section.SizeOfRawData, section.Misc_VirtualSize)
            require_within(len(data), section.PointerToRawData + stored)
    image.is_program = not binary.FILE_HEADER.IMAGE_FILE_DLL
    binary.parse_data_directories([_IMPORTS], import_dllnames_only=True)
    libraries = getattr(binary, "DIRECTORY_ENTRY_IMPORT", [])
    image.needed = [library.dll.decode("ascii", "replace").lower() for library in libraries]
    for name, library in zip(image.needed, libraries, strict=True):
        # A binary that is linked to one Python's DLL has left the stable ABI, whatever its symbols.
        dll = PYTHON_DLL.fullmatch(name)
        if dll and dll["version"] in STABLE_DLL_VERSIONS:
            entry = library.struct
            symbols = binary.parse_imports(entry.OriginalFirstThunk, entry.FirstThunk, entry.ForwarderChain)
            image.imports |= {symbol.name.decode("ascii", "replace") for symbol in symbols if symbol.name}
    return [image]


def _has_sections(data: mmap.mmap) -> bool:
    signature_offset = int.from_bytes(data[60:64], "little")
    start = signature_offset + _SECTION_COUNT
    return any(data[start : start + 2])
