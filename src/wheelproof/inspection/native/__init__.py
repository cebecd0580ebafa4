"""Whether a wheel's native code can load everywhere that its tags promise. Nothing is run, so any host will do."""

from collections.abc import Iterator

from wheelproof.artifacts.archive import Archive
from wheelproof.inspection.native.floors import too_new
from wheelproof.inspection.native.image import Image
from wheelproof.inspection.native.libraries import Libraries
from wheelproof.inspection.native.loader import Loader
from wheelproof.inspection.native.machines import incompatible_images, is_for_another_unix
from wheelproof.inspection.native.promises import Promise, promises_of
from wheelproof.inspection.native.stable_abi import python_findings
from wheelproof.inspection.native.tags import mismatch
from wheelproof.inspection.native.unpacking import read_binaries
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.targets import expand_tags
from wheelproof.model.text import some

_FLOOR_FIX = "build on an older system or for an older deployment target, or raise the version in the tag"


def native_findings(archive: Archive) -> Iterator[Finding]:
    problem = mismatch(archive.wheel.tags or "", archive.tags, archive.binaries, archive.installed)
    if problem:
        yield Rule.TAG_MISMATCH.at(archive.wheel, f"{archive.path.name} {problem}")
    elif archive.binaries:
        yield from _binary_findings(archive)


def _binary_findings(archive: Archive) -> Iterator[Finding]:
    promises = promises_of(expand_tags(archive.wheel.tags or ""))
    contents = read_binaries(archive, {promise.system.name for promise in promises})
    for member, reason in contents.damaged.items():
        message = f"{member} in {archive.path.name} is damaged: {reason}"
        yield Rule.WHEEL_MALFORMED.at(archive.wheel, message, "rebuild it, and check each step that strips or edits it")
    images = [image for image in contents.images if not is_for_another_unix(image)]
    # Both halves of a universal binary usually share a fault, so the first promise to show a kind reports it.
    reported: set[str] = set()
    for promise in promises:
        for cause, finding in _broken(archive, promise, images):
            if cause not in reported:
                reported.add(cause)
                yield finding


def _broken(archive: Archive, promise: Promise, images: list[Image]) -> Iterator[tuple[str, Finding]]:
    """How one promise is broken. Each finding comes with a key for its cause."""
    opening = f"{archive.path.name} is tagged {promise.tag}, but"
    if foreign := incompatible_images(promise, images):
        yield "machine", Rule.TAG_MISMATCH.at(archive.wheel, f"{opening} {_describe(foreign, promise)}")
    fitting = [image for image in images if promise.fits(image)]
    if problem := too_new(promise, fitting):
        yield "floor", Rule.TAG_MISMATCH.at(archive.wheel, f"{opening} {problem}", _FLOOR_FIX)
    links = Loader(archive, promise, fitting).link()
    for finding in python_findings(archive, expand_tags(archive.wheel.tags or ""), links):
        yield "python", finding
    if promise.is_bare:
        return
    for name, finding in Libraries(archive, promise, links).findings():
        yield f"library {name}", finding


def _describe(foreign: list[Image], promise: Promise) -> str:
    first = foreign[0]
    members = some(dict.fromkeys(image.member for image in foreign))
    if first.system == promise.system:
        return f"has code that is linked to {first.libc}: {members}"
    return f"has code for {' '.join(first.system)} with no build for {promise.system.machine}: {members}"
