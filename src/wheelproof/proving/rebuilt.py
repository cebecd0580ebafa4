"""How the wheel that an sdist builds differs from the wheels that are released beside it."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.paths import site_path
from wheelproof.artifacts.sdist import Sdist
from wheelproof.model.findings import Severity
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import ALIASES, Platform, Target
from wheelproof.model.text import some
from wheelproof.proving.build_failures import NATIVE_SOURCES
from wheelproof.proving.promises import is_pure

_LISTED = 5
_EXTENSION = re.compile(r"(\.(abi3t?|cpython-[^./]+|cp\d[^./]+|pypy[^./]+))?\.(so|pyd)$")
_ANY_EXTENSION = " (compiled)"
# What repair tools bundle, and what only a platform's toolchain leaves.
_INCIDENTAL = re.compile(
    r"""[._](dy)?libs/ | (^|/)__pycache__/ | (^|/)\.load-order- | __mypyc\. | -nspkg\.pth$ | \.dSYM/
    | \.(dll|dylib|pdb|lib|exp|a)$ | (^|/)lib[^/]*\.so(\.\d+)+$ | (^|/)lib[^/]*-[0-9a-f]{8}[^/]*\.so$""",
    re.VERBOSE,
)
_VERSION_FILE = re.compile(r"(?i)(version|__about__)[^/]*$")
_PYTHON_SUFFIX = re.compile(r"[23]\.\d+$")
_SAME_SOURCE = "build the wheel from the sdist, as `wheelproof prove --out dist` does"


class Difference(NamedTuple):
    text: str  # goes on from "the wheel that the sdist builds"
    severity: Severity
    hint: str | None = None


def differences(built: Archive, released: Sequence[Archive], sdist: Sdist, target: Target) -> Iterator[Difference]:
    """Compare a wheel that was built on `target` with the released wheel that is most like it."""

    def likeness(archive: Archive) -> tuple[bool, bool, bool]:
        wheel = archive.wheel
        return wheel.tags == built.wheel.tags, wheel.fits(target), target.platform.family in (wheel.tags or "")

    closest = max(released, key=likeness)
    if built.wheel.name != closest.wheel.name or built.wheel.version != closest.wheel.version:
        text = f"is {built.wheel.name} {built.wheel.version}, unlike {closest.path.name}"
        yield Difference(text, "error", "make the build take its name and version from files that the sdist has")
    yield from _lacking_files(built, closest, released, sdist, target)
    yield from _other_files(built, closest, sdist, target)
    yield from _dependencies(built.wheel, closest, target)
    yield from _entry_points(built, closest, target)


def _payload(archive: Archive) -> dict[str, str]:
    """The members that a build anywhere should give, by a name that is the same on every platform."""
    members = {}
    for member in archive.paths:
        if member.startswith(f"{archive.info}/") or _INCIDENTAL.search(member):
            continue
        path = site_path(member) or member.partition("/")[2]
        members[_EXTENSION.sub(_ANY_EXTENSION, path).removesuffix(".exe")] = member
    return members


def _lacking_files(
    built: Archive, closest: Archive, released: Sequence[Archive], sdist: Sdist, target: Target
) -> Iterator[Difference]:
    present = _payload(built)
    lacking = {path for path in _payload(closest) if path not in present}
    lacking -= {path for path in lacking if path.replace(_ANY_EXTENSION, ".py") in present}  # compiled for speed
    doubtful: set[str] = set()
    if any(path.endswith(NATIVE_SOURCES) for path in sdist.paths):
        # A build may go on without an extension that this machine cannot compile.
        doubtful |= {path for path in lacking if path.endswith(_ANY_EXTENSION)}
    if not closest.wheel.fits(target):
        # Only another platform's wheel is at hand, and the build may choose its files by platform.
        for archive in released:
            lacking &= _payload(archive).keys()
        lacking -= {path for path in lacking if _is_in(sdist, path)}
        if not any(archive.wheel.tags and target.platform.family in archive.wheel.tags for archive in released):
            doubtful |= lacking
    if proved := lacking - doubtful:
        yield Difference(f"lacks {_listed(proved)}, which {closest.path.name} has", "error")
    if likely := lacking & doubtful:
        text = f"on this machine lacks {_listed(likely)}, which {closest.path.name} has"
        yield Difference(text, "warning", "check that the sdist has the sources, and this machine the tools")


def _is_in(sdist: Sdist, path: str) -> bool:
    return any(f"/{source}".endswith(f"/{path}") for source in sdist.paths)


def _other_files(built: Archive, closest: Archive, sdist: Sdist, target: Target) -> Iterator[Difference]:
    """Files that only the built wheel has, or has with other bytes. Another platform's wheel may differ in both."""
    if not closest.wheel.fits(target):
        return
    ours = _payload(built)
    theirs = _payload(closest)
    if added := {path for path in ours if path not in theirs and not path.endswith(_ANY_EXTENSION)}:
        yield Difference(f"has {_listed(added)}, which {closest.path.name} lacks", "warning", _SAME_SOURCE)
    changed = set()
    with zipfile.ZipFile(built.path) as our_zip, zipfile.ZipFile(closest.path) as their_zip:
        for path in ours.keys() & theirs.keys():
            if our_zip.getinfo(ours[path]).CRC == their_zip.getinfo(theirs[path]).CRC:
                continue
            is_generated = _VERSION_FILE.search(path) or not _is_in(sdist, path)
            if not is_generated and built.read(ours[path]).splitlines() != closest.read(theirs[path]).splitlines():
                changed.add(path)
    if changed:
        yield Difference(f"has other contents in {_listed(changed)} than {closest.path.name}", "warning", _SAME_SOURCE)


def _dependencies(built: LocalPackage, closest: Archive, target: Target) -> Iterator[Difference]:
    """Compare what each wheel needs where both install, since backends spell the same marker in several ways."""
    targets = [target]
    if is_pure(built) and is_pure(closest.wheel):
        targets += [Target(target.python, Platform.parse(alias)) for alias in ALIASES]
    extras = {"", *map(canonicalize_name, built.extras | closest.wheel.extras)}
    lacking: set[str] = set()
    added: set[str] = set()
    for each in targets:
        for extra in extras:
            ours = _needs(built, each, extra)
            theirs = _needs(closest.wheel, each, extra)
            lacking.update(map(str, theirs - ours))
            added.update(map(str, ours - theirs))
    clauses = []
    if lacking:
        clauses.append(f"does not require {_listed(lacking)}")
    if added:
        clauses.append(f"requires {_listed(added)}")
    if clauses:
        yield Difference(
            f"{' and '.join(clauses)}, unlike {closest.path.name}", _severity(closest, target), _SAME_SOURCE
        )


def _needs(wheel: LocalPackage, target: Target, extra: str) -> set[Requirement]:
    needs = set()
    for text in wheel.requires:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue  # inspecting the wheel reports it
        if requirement.marker is None or target.matches(str(requirement.marker), extra):
            requirement.marker = None
            requirement.extras = set(map(canonicalize_name, requirement.extras))
            needs.add(requirement)
    return needs


def _entry_points(built: Archive, closest: Archive, target: Target) -> Iterator[Difference]:
    ours = _entries(built)
    theirs = _entries(closest)
    if lacking := theirs - ours:
        text = f"lacks the entry point {_listed(lacking)}, which {closest.path.name} has"
        yield Difference(text, _severity(closest, target), _SAME_SOURCE)
    elif added := ours - theirs:
        yield Difference(
            f"has the entry point {_listed(added)}, which {closest.path.name} lacks", "warning", _SAME_SOURCE
        )


def _entries(archive: Archive) -> set[str]:
    """The entry points. A script such as `pip3.11` is named for whichever Python built it."""
    entries = [entry for entry in archive.entry_points if not _PYTHON_SUFFIX.search(entry.name)]
    return {f"{entry.name} = {entry.module}:{entry.attribute} in {entry.group}" for entry in entries}


def _severity(closest: Archive, target: Target) -> Severity:
    """A build may rightly give other metadata on another platform or Python."""
    if closest.wheel.fits(target):
        return "error"
    return "warning"


def _listed(items: Collection[str]) -> str:
    return some(sorted(items), _LISTED)
