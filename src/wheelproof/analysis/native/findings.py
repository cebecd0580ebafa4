"""Reading a wheel's binaries one at a time, and holding them against each of its tags."""

import mmap
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from wheelproof.analysis.native.image import Damaged, Image
from wheelproof.analysis.native.libraries import Libraries
from wheelproof.analysis.native.loader import Loader
from wheelproof.analysis.native.stable_abi import python_findings
from wheelproof.analysis.native.systems import too_new
from wheelproof.analysis.native.tags import (
    TaggedSystem,
    incompatible_images,
    is_for_another_unix,
    mismatch,
    tagged_systems,
)
from wheelproof.dist.archive import CHUNK_BYTES, Archive
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.targets import expand_tags
from wheelproof.model.text import some

_FLOOR_FIX = "build on an older system or for an older deployment target, or raise the version in the tag"
_NEVER_LOADED = (".debug", ".dbg")


def native_findings(archive: Archive) -> Iterator[Finding]:
    problem = mismatch(archive.package.tags or "", archive.tags, archive.binaries, archive.installed)
    if problem:
        yield Rule.TAG_MISMATCH.at(archive.package, f"{archive.path.name} {problem}")
    elif archive.binaries:
        yield from _binary_findings(archive)


def _binary_findings(archive: Archive) -> Iterator[Finding]:
    promises = tagged_systems(expand_tags(archive.package.tags or ""))
    contents = read_binaries(archive, {tagged.system.name for tagged in promises})
    for member, reason in contents.damaged.items():
        message = f"{member} in {archive.path.name} is damaged: {reason}"
        yield Rule.WHEEL_MALFORMED.at(
            archive.package, message, "rebuild it, and check each step that strips or edits it"
        )
    images = [image for image in contents.images if not is_for_another_unix(image)]
    # Both halves of a universal binary usually share a fault, so the first promise to show a kind reports it.
    reported: set[str] = set()
    for tagged in promises:
        for cause, finding in _broken(archive, tagged, images):
            if cause not in reported:
                reported.add(cause)
                yield finding


def _broken(archive: Archive, tagged: TaggedSystem, images: list[Image]) -> Iterator[tuple[str, Finding]]:
    """How one promise is broken. Each finding comes with a key for its cause."""
    opening = f"{archive.path.name} is tagged {tagged.tag}, but"
    if foreign := incompatible_images(tagged, images):
        yield "machine", Rule.TAG_MISMATCH.at(archive.package, f"{opening} {_describe(foreign, tagged)}")
    fitting = [image for image in images if tagged.fits(image)]
    if problem := too_new(tagged, fitting):
        yield "floor", Rule.TAG_MISMATCH.at(archive.package, f"{opening} {problem}", _FLOOR_FIX)
    links = Loader(archive, tagged, fitting).link()
    for finding in python_findings(archive, expand_tags(archive.package.tags or ""), links):
        yield "python", finding
    if tagged.is_bare:
        return
    for name, finding in Libraries(archive, tagged, links).findings():
        yield f"library {name}", finding


def _describe(foreign: list[Image], tagged: TaggedSystem) -> str:
    first = foreign[0]
    members = some(dict.fromkeys(image.member for image in foreign))
    if first.system == tagged.system:
        return f"has code that is linked to {first.libc}: {members}"
    return f"has code for {' '.join(first.system)} with no build for {tagged.system.machine}: {members}"


@dataclass
class _Binaries:
    images: list[Image] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # the reason, for each member


def read_binaries(archive: Archive, systems: set[str]) -> _Binaries:
    """Read the binaries for some operating systems."""
    contents = _Binaries()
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
        from wheelproof.analysis.native.elf import read
    elif image.system.name == "macOS":
        from wheelproof.analysis.native.macho import read
    else:
        from wheelproof.analysis.native.pe import read
    try:
        return read(data, image)
    except Damaged:
        raise
    except Exception as error:  # the parsers raise many kinds on bytes that they do not expect
        raise Damaged(f"its headers cannot be read ({error})") from None
