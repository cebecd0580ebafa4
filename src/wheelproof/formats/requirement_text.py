"""One requirement as pip takes it: PEP 508, or an archive, a folder or a repository with or without a name."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from wheelproof.formats.entries import RefusedLine
from wheelproof.formats.filenames import ARCHIVE_SUFFIXES, filename_in, project_of
from wheelproof.formats.includes import URL, file_url
from wheelproof.formats.options import BROKEN_CONTINUATION, parse_digest
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin, subdirectory_in
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import url_path

_VCS = re.compile(r"(?i)(git|hg|svn|bzr)(\+\w+)?:")
_NAME_AT = re.compile(r"[\w.-]+\s*(\[[^\]]*\])?\s*@\s*")
_TRAILING_EXTRAS = re.compile(r"\[[^\[\]]*\]$")
_EGG = re.compile(r"[#&]egg=(?P<name>[\w.-]+)(?P<extras>\[[^\]]*\])?")
_NAME_BEFORE_AT = re.compile(r"(?P<name>\w[\w.-]*)[^@:/]*@")
_HASH_FRAGMENT = re.compile(r"[#&](?P<algorithm>sha\d+)=(?P<digits>\w+)")
# Only an @ in the path starts a revision: one before it ends a login.
_REVISION = re.compile(r"(?P<url>[^/]*(?://[^/]*)?+/.*)@(?P<revision>[^@]*)")


class _Reference(NamedTuple):
    """The parts of `NAME @ TARGET ; MARKER` or `TARGET[EXTRAS] ; MARKER`. Those that are absent are empty."""

    name: str  # with its extras
    target: str
    extras: str
    marker: str  # with its semicolon


def read_requirement(text: str, written: str, base: Path) -> Requirement:
    """Parse a requirement. `written` is `text` with variables unexpanded. Raises RefusedLine.

    A folder or a repository comes back with only its origin: `stated_name` finds its name in the whole line.
    """
    reference = _reference(text)
    if reference is None:
        return _parse(text)
    spelling = _spelling(reference, text, written)
    if _VCS.match(reference.target):
        return Requirement("", origin=repository(reference.target, spelling))
    url = reference.target
    if url.startswith("file:") or not URL.match(url):
        url = file_url(url, base)
    if _is_folder(url):
        return Requirement("", origin=FolderOrigin(str(url_path(url)), spelling))
    name = reference.name or _archive_name(url)
    if not name:
        raise RefusedLine(f"{one_line(text, 120)} does not say which package it is", "write it as NAME @ URL")
    requirement = _parse(f"{name}{reference.extras} {reference.marker}")
    return replace(requirement, origin=ArchiveOrigin(url, spelling))


def editable_origin(text: str, written: str, base: Path) -> FolderOrigin | GitOrigin:
    """Where the value of -e points. `written` is `text` with variables unexpanded."""
    reference = _reference(text) or _Reference("", _TRAILING_EXTRAS.sub("", text), "", "")
    spelling = _spelling(reference, text, written)
    if _VCS.match(reference.target):
        return replace(repository(reference.target, spelling), is_editable=True)
    return FolderOrigin(_folder_path(reference.target, base), spelling, is_editable=True)


def with_tree_origin(requirement: Requirement, base: Path) -> Requirement:
    """Tell whether the URL of a PEP 508 requirement names a repository or a folder, and not an archive."""
    archive = requirement.archive
    if not archive:
        return requirement
    if _VCS.match(archive.url):
        return replace(requirement, origin=repository(archive.url, archive.written))
    if _is_folder(archive.url):
        return replace(requirement, origin=FolderOrigin(_folder_path(archive.url, base), archive.written))
    return requirement


def _folder_path(reference: str, base: Path) -> str:
    """The absolute path of a folder. An invalid URL stays as it is, and is reported when the folder is read."""
    try:
        return str(url_path(file_url(reference, base)))
    except RefusedLine:
        return reference


def source_tree_terms(text: str) -> Requirement:
    """The extras and the marker on a folder's or a repository's line. The name is a placeholder. Raises RefusedLine."""
    reference = _reference(text) or _reference(f"./{text}")
    assert reference
    extras = reference.extras
    if named := _TRAILING_EXTRAS.search(reference.name.strip()):
        extras = named[0]
    elif egg := _EGG.search(reference.target):
        extras = egg["extras"] or extras
    return _parse(f"source{extras} {reference.marker}")


def stated_name(line: str) -> str:
    """The name that a folder's or a repository's line gives it. Empty if only a build would tell."""
    found = _EGG.search(line) or _NAME_BEFORE_AT.match(line)
    if not found:
        return ""
    return canonicalize_name(found["name"])


def hashes_in_url(url: str) -> frozenset[str]:
    """The hash in a fragment such as `#sha256=…`. Raises RefusedLine."""
    found = _HASH_FRAGMENT.search(url)
    if not found:
        return frozenset()
    return frozenset([parse_digest(f"{found['algorithm']}:{found['digits']}")])


def _reference(text: str) -> _Reference | None:
    """None for a requirement that an index answers."""
    name = ""
    if named := _NAME_AT.match(text):
        name = named[0].rstrip().rstrip("@")
        text = text[named.end() :]
    separator = ";"
    if name or URL.match(text) or _VCS.match(text):
        separator = r";\s"  # a URL can have a semicolon of its own
    target = re.split(separator, text, maxsplit=1)[0].strip()
    if not name and not _is_location(target):
        return None
    marker = text[len(target) :].strip()
    if not name and (extras := _TRAILING_EXTRAS.search(target)):
        return _Reference(name, target[: extras.start()], extras[0], marker)
    return _Reference(name, target, "", marker)


def _is_location(text: str) -> bool:
    if text.startswith(".") or text.lower().endswith(ARCHIVE_SUFFIXES):
        return True
    if URL.match(text) or _VCS.match(text):
        return True
    has_separator = "/" in text or "\\" in text
    has_operator = any(sign in text for sign in "=<>")
    is_broken_continuation = text.endswith("\\")
    return has_separator and not has_operator and not is_broken_continuation


def _is_folder(url: str) -> bool:
    return url.startswith("file:") and not filename_in(url).lower().endswith(ARCHIVE_SUFFIXES)


def _spelling(reference: _Reference, text: str, written: str) -> str:
    """The target with its variables unexpanded."""
    if text == written:
        return reference.target
    unnamed = re.sub(r"^[\w.\[\], -]+@\s*", "", written)
    return re.split(r";\s", unnamed)[0].strip()


def repository(target: str, spelling: str) -> GitOrigin:
    """Split `git+URL@REVISION#subdirectory=FOLDER` into its parts."""
    url, _, _ = target.partition("#")
    revision = None
    if found := _REVISION.fullmatch(url):
        url = found["url"]
        revision = unquote(found["revision"]) or None
    return GitOrigin(url, spelling, revision, subdirectory_in(target))


def _archive_name(url: str) -> str | None:
    if egg := _EGG.search(url):
        return egg["name"]
    return project_of(filename_in(url))


def _parse(text: str) -> Requirement:
    try:
        return parse_requirement(text)
    except ValueError as error:
        reason = one_line(str(error), 160)
    if text.endswith("\\"):
        reason = BROKEN_CONTINUATION
    elif "\t--" in text:
        reason = "an option must follow a space, not a tab"
    raise RefusedLine(f"cannot parse {one_line(text, 80)!r}: {reason}")
