"""File names that a target cannot create, or cannot tell apart."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import site_path, with_folders
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place, merged
from wheelproof.model.targets import Target
from wheelproof.model.text import counted

_LONGEST_NAME = 255
_RESERVED_CHARACTER = re.compile(r'[<>:"|?*\x00-\x1f]')
_DEVICE = re.compile(r"(?i)(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?")
_SYSTEMS = ("win32", "darwin", "linux")


class NameFault(NamedTuple):
    path: str
    message: str


def unportable_names(archive: Archive, targets: Sequence[Target]) -> list[Finding]:
    """Report each name that cannot be installed as it is, for the targets where that is so."""
    paths = sorted(site_path(member) or member for member in archive.members)
    findings = []
    for system in _SYSTEMS:
        affected = [target for target in targets if target.platform.sys_platform == system]
        if not affected:
            continue
        for fault in name_faults(paths, system):
            finding = Rule.NOT_PORTABLE.at(
                Place(fault.path),
                fault.message,
                "rename it, or leave it out of the wheel",
                package=archive.package.name,
            )
            findings.append(finding.on(*affected))
    return merged(findings)


def name_faults(files: Sequence[str], sys_platform: str) -> Iterator[NameFault]:
    """What a system's usual file system makes of these paths."""
    paths = sorted(with_folders(files))
    yield from _uncreatable(paths, sys_platform)
    if sys_platform != "linux":
        yield from _collisions(paths, set(files), sys_platform)


def _uncreatable(paths: Sequence[str], sys_platform: str) -> Iterator[NameFault]:
    """One fault for each rule that is broken, since a generator that makes one bad name makes hundreds."""
    by_reason: dict[str, list[str]] = {}
    for path in paths:
        if reason := _why_refused(path.rpartition("/")[2], sys_platform):
            by_reason.setdefault(reason, []).append(path)
    for reason, (first, *others) in by_reason.items():
        message = f"{first} cannot be installed under that name: {reason}"
        if others:
            message += f"; the same goes for {counted(len(others), 'more path')}"
        yield NameFault(first, message)


def _why_refused(name: str, sys_platform: str) -> str | None:
    if _length(name, sys_platform) > _LONGEST_NAME:
        return f"a name has room for {_LONGEST_NAME} characters, or on Linux for as many bytes"
    if sys_platform != "win32" or name == ".":
        return None
    if reserved := _RESERVED_CHARACTER.search(name):
        return f"Windows reserves the character {reserved[0]!r}"
    if device := _DEVICE.fullmatch(name):
        return f"Windows reserves {device[1].upper()} for a device"
    if name.endswith((".", " ")):
        return "Windows drops a final dot or space"
    return None


def _length(name: str, sys_platform: str) -> int:
    if sys_platform == "linux":
        return len(name.encode("utf-8", "replace"))
    return len(name.encode("utf-16-le", "replace")) // 2


def _collisions(paths: Sequence[str], files: set[str], sys_platform: str) -> Iterator[NameFault]:
    """Names in one folder that are taken for the same. What is inside two such folders is not reported again."""
    seen: dict[tuple[str, str], str] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        other = seen.setdefault((folder, _folded(name, sys_platform)), path)
        if other == path:
            continue
        difference = "case"
        if unicodedata.normalize("NFD", other) == unicodedata.normalize("NFD", path):
            difference = "Unicode normalisation"
        outcome = "they become one folder"
        if files & {other, path}:
            outcome = "only one of them can be installed"
        yield NameFault(path, f"{other} and {path} differ only in {difference}, so {outcome}")


def _folded(name: str, sys_platform: str) -> str:
    """A name as the file system compares it. NTFS maps letter by letter, and does not normalise."""
    if sys_platform == "darwin":
        return unicodedata.normalize("NFD", name).casefold()
    if name.isascii():
        return name.upper()
    return "".join(map(_upper_letter, name))


def _upper_letter(letter: str) -> str:
    upper = letter.upper()
    if len(upper) > 1:
        return letter
    return upper
