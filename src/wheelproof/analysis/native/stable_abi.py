"""Extensions that use more of Python than their tags allow."""

import re
from collections.abc import Iterator
from functools import cache

from packaging.tags import Tag

from wheelproof.analysis.native.image import PYTHON_DLL, PYTHON_PREFIXES, STABLE_DLL_VERSIONS, Image
from wheelproof.analysis.native.loader import Links
from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import site_path
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.text import some

_FOR_ONE_PYTHON = re.compile(r"\.(cpython-|cp|pypy|graalpy)\d[\w-]*\.(so|pyd)$")
_INTERPRETER = re.compile(r"[a-z]+3(?P<minor>\d+)")
_SUFFIXES = (".abi3.so", ".abi3t.so", ".pyd")
_FIX = "build with Py_LIMITED_API set to the tag's Python, or tag the wheel for the Pythons that it works on"


def is_extension(archive: Archive, image: Image) -> bool:
    member = image.member
    return member.endswith(_SUFFIXES) or bool(_FOR_ONE_PYTHON.search(member)) or site_path(member) in archive.extensions


def python_findings(archive: Archive, tags: frozenset[Tag], links: Links) -> Iterator[Finding]:
    """An extension that is named for one Python is left out, since no other imports it."""
    extensions = [image for image in links.loads if is_extension(archive, image)]
    shared = [image for image in extensions if not _FOR_ONE_PYTHON.search(image.member)]
    loaded = sorted({image for root in shared for image in links.loads[root]}, key=lambda image: image.member)
    for tag in sorted(tags, key=lambda tag: (_minor(tag), str(tag))):
        problem = _another_python_dll(tag, loaded)
        if not problem and tag.abi.startswith("abi3"):
            problem = _beyond_stable_abi(max(_minor(tag), archive.oldest_minor or 0), loaded, links)
        if problem:
            message = f"{archive.path.name} is tagged {tag.interpreter}-{tag.abi}, but {problem}"
            yield Rule.TAG_MISMATCH.at(archive.package, message, _FIX)
            return


def _minor(tag: Tag) -> int:
    match = _INTERPRETER.fullmatch(tag.interpreter)
    if not match:
        return 2  # the stable ABI's first
    return int(match["minor"])


def _another_python_dll(tag: Tag, images: list[Image]) -> str | None:
    if tag.abi == "none":
        return None
    allowed = (*STABLE_DLL_VERSIONS, tag.abi.removeprefix("cp").rstrip("dm"))
    for image in images:
        for name in image.needed:
            dll = PYTHON_DLL.fullmatch(name)
            if dll and dll["version"] not in allowed:
                return f"{image.member} is linked to {name}"
    return None


def _beyond_stable_abi(minor: int, images: list[Image], links: Links) -> str | None:
    bundled = {name for image in links.loads for name in image.python_exports}
    faults = {}
    for image in images:
        used = sorted(name for name in image.imports - bundled if name.startswith(PYTHON_PREFIXES))
        if any(library in links.unfound for library in links.loads[image]):
            # A library that is not here may define names of its own that look like Python's.
            used = [name for name in used if name in _stable_since()]
        if clauses := list(_symbol_clauses(used, minor)):
            faults[image.member] = " and ".join(clauses)
    if not faults:
        return None
    first, *others = faults
    if others:
        return f"{first} uses {faults[first]}; there is more of the kind in {some(others)}"
    return f"{first} uses {faults[first]}"


def _symbol_clauses(used: list[str], minor: int) -> Iterator[str]:
    since = _stable_since()
    if outside := [name for name in used if name not in since]:
        yield f"{some(outside)} from outside the stable ABI"
    newer = sorted((name for name in used if since.get(name, 0) > minor), key=lambda name: -since[name])
    if newer:
        yield some(f"{name} (stable from 3.{since[name]})" for name in newer)


@cache
def _stable_since() -> dict[str, int]:
    """The minor version in which each symbol joined the stable ABI."""
    import abi3info  # type: ignore[import-untyped]

    functions = {symbol.name: item.added.minor for symbol, item in abi3info.FUNCTIONS.items()}
    return functions | {symbol.name: item.added.minor for symbol, item in abi3info.DATAS.items()}
