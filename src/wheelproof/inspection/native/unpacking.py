"""Reading a wheel's binaries one at a time, through a temporary file, so that size costs no memory."""

import mmap
import shutil
import tempfile
import zipfile
from dataclasses import dataclass, field

from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.scanning import CHUNK_BYTES
from wheelproof.inspection.native.image import Damaged, Image
from wheelproof.model.errors import Unavailable

_NEVER_LOADED = (".debug", ".dbg")


@dataclass
class Contents:
    images: list[Image] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # the reason, for each member


def read_binaries(archive: Archive, systems: set[str]) -> Contents:
    """Read the binaries for some operating systems."""
    contents = Contents()
    with zipfile.ZipFile(archive.path) as opened:
        for member, binary in archive.binaries.items():
            system = min(binary.systems)
            if system.name not in systems or member.endswith(_NEVER_LOADED) or ".dSYM/" in member:
                continue
            try:
                contents.images += _read_member(opened, Image(member, system))
            except Damaged as damage:
                contents.damaged[member] = str(damage)
            except OSError as error:
                raise Unavailable(f"{member} cannot be unpacked to a temporary file: {error}") from None
    return contents


def _read_member(opened: zipfile.ZipFile, image: Image) -> list[Image]:
    with tempfile.TemporaryFile() as copy, opened.open(image.member) as stream:
        shutil.copyfileobj(stream, copy, CHUNK_BYTES)
        copy.flush()
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _parse(data, image)


def _parse(data: mmap.mmap, image: Image) -> list[Image]:
    # Each format's library is slow to import, and a wheel needs one at most.
    if image.system.name == "Linux":
        from wheelproof.inspection.native.elf import read
    elif image.system.name == "macOS":
        from wheelproof.inspection.native.macho import read
    else:
        from wheelproof.inspection.native.pe import read
    try:
        return read(data, image)
    except Damaged:
        raise
    except Exception as error:  # the parsers raise many kinds on bytes that they do not expect
        raise Damaged(f"its headers cannot be read ({error})") from None
