"""pip's requirements file format, for inputs and locks alike. Faulty lines become findings, and reading goes on."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from wheelproof.formats.lines import (
    BROKEN_CONTINUATION,
    URL,
    Argument,
    Include,
    Line,
    LineOptions,
    Location,
    RefusedLine,
    RequirementLine,
    RequirementsFile,
    decode,
    expand,
    file_url,
    label,
    locate_include,
    locate_links,
    logical_lines,
    parse_arguments,
    parse_digest,
    parse_options,
    split_line,
)
from wheelproof.formats.metadata import ARCHIVE_SUFFIXES, filename_in, project_of
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import Option, SourceTrees
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin, Origin, is_hashable, subdirectory_in
from wheelproof.model.pins import Requirement, Via, parse_requirement
from wheelproof.system.files import read_bytes, url_path
from wheelproof.system.secrets import one_line

_VCS = re.compile(r"(?i)(git|hg|svn|bzr)(\+\w+)?:")
_NAME_AT = re.compile(r"[\w.-]+\s*(\[[^\]]*\])?\s*@\s*")
_TRAILING_EXTRAS = re.compile(r"\[[^\[\]]*\]$")
_EGG = re.compile(r"[#&]egg=(?P<name>[\w.-]+)(?P<extras>\[[^\]]*\])?")
_NAME_BEFORE_AT = re.compile(r"(?P<name>\w[\w.-]*)[^@:/]*@")
_HASH_FRAGMENT = re.compile(r"[#&](?P<algorithm>sha\d+)=(?P<digits>\w+)")
# Only an @ in the path starts a revision: one before it ends a login.
_REVISION = re.compile(r"(?P<url>[^/]*(?://[^/]*)?+/.*)@(?P<revision>[^@]*)")


class _DirectReference(NamedTuple):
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
    reference = _reference(text) or _DirectReference("", _TRAILING_EXTRAS.sub("", text), "", "")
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


def _reference(text: str) -> _DirectReference | None:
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
        return _DirectReference(name, target[: extras.start()], extras[0], marker)
    return _DirectReference(name, target, "", marker)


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


def _spelling(reference: _DirectReference, text: str, written: str) -> str:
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


_VIA = re.compile(r"\s*via(?P<names>\s.*|)")
_LEADING_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*[\[=<>~!@]")


@dataclass(frozen=True)
class Reader:
    """Reads requirements files, and follows their includes."""

    base: Path  # where pip would run: paths of archives are relative to it
    fetch: Callable[[str], bytes] | None = None
    defer: Callable[[Path], bool] | None = None  # picks includes to leave unread
    lenient: bool = False
    load: Callable[[Path], bytes] = read_bytes  # gives the content of a local include
    trees: SourceTrees | None = None  # reads the folders and repositories that lines name

    def read(self, path: Path, data: bytes | None = None, *, constraint: bool = False) -> RequirementsFile:
        """Read one file. `data` stands in for its content."""
        if data is None:
            data = read_bytes(path)
        reading = _ReadState(self)
        first = _File(Path(os.path.abspath(path)), is_constraint=constraint)
        reading.read(first, data)
        return reading.result


@dataclass(frozen=True)
class _File:
    location: Location
    is_constraint: bool
    parents: tuple[Location, ...] = ()


class _ReadState:
    """The state of one call to `Reader.read`."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.result = RequirementsFile()
        self.seen: set[tuple[Location, bool]] = set()

    def read(self, file: _File, data: bytes) -> None:
        name = label(file.location)
        text, undecodable = decode(data, name, lenient=self.reader.lenient)
        problems = self.result.problems
        problems += undecodable
        reported = {problem.line for problem in undecodable}
        if not file.parents:
            self.result.text = text
        for line in logical_lines(text, name, problems):
            try:
                self._read_line(line, file)
            except RefusedLine as refusal:
                if line.place.line not in reported:
                    problems.append(Rule.LOCK_INVALID.at(line.place, refusal.message, refusal.hint))
                self._keep_name(line, file)

    def _keep_name(self, line: Line, file: _File) -> None:
        """Keep a refused line's package from being reported as missing too."""
        name = _LEADING_NAME.match(line.text)
        if name and not file.is_constraint:
            requirement = Requirement(canonicalize_name(name[1]), place=line.place)
            self.result.entries.append(RequirementLine(requirement, file.location, is_faulty=True))

    def _read_line(self, line: Line, file: _File) -> None:
        parts = split_line(expand(line.text))
        options = parse_options(parts.options)
        values = dict(options.general)
        if "--editable" in values:
            self._add_editable(values["--editable"], line, file)
        elif parts.requirement:
            self._add_requirement(parts.requirement, options, line, file)
        elif options.hashes:
            self._refuse_stray_hashes(options.hashes)
        elif "--requirement" in values or "--constraint" in values:
            self._include(options.general, file)
        else:
            self._add_options(options.general, line, file)

    def _add_editable(self, value: str, line: Line, file: _File) -> None:
        written = line.text
        with contextlib.suppress(RefusedLine):  # the options may parse only once variables are expanded
            arguments = parse_arguments(split_line(line.text).options)
            written = dict(arguments).get("--editable", written)
        self._add_source_tree(editable_origin(value, written, self.reader.base), value, line, file)

    def _add_source_tree(self, origin: Origin, text: str, line: Line, file: _File) -> None:
        terms = source_tree_terms(text)
        entry = RequirementLine(
            replace(terms, name=stated_name(line.text), origin=origin, place=line.place),
            file.location,
            is_constraint=file.is_constraint,
            via=_via(line),
            is_faulty=True,
            text=line.text,
            comments=tuple(line.comments),
        )
        self.result.entries.append(entry)

    def _add_requirement(self, text: str, options: LineOptions, line: Line, file: _File) -> None:
        if options.general:
            message = f"pip ignores {options.general[0].name} on a requirement's line"
            raise RefusedLine(message, "give it a line of its own")
        written = split_line(line.text).requirement
        requirement = read_requirement(text, written, self.reader.base)
        if not is_hashable(requirement.origin):
            self._add_source_tree(requirement.origin, text, line, file)
            return
        hashes = options.hashes
        if requirement.archive and not hashes:
            hashes = hashes_in_url(requirement.archive.url)
        entry = RequirementLine(
            replace(requirement, place=line.place),
            file.location,
            hashes,
            is_constraint=file.is_constraint,
            via=_via(line),
        )
        self.result.entries.append(entry)

    def _add_options(self, arguments: list[Argument], line: Line, file: _File) -> None:
        spellings = arguments
        if line.text.startswith("-"):
            unexpanded = parse_arguments(line.text)
            if len(unexpanded) == len(arguments):
                spellings = unexpanded
        for argument, written in zip(arguments, spellings, strict=True):
            value = argument.value
            if argument.name == "--find-links":
                value = locate_links(value, file.location, self.reader.base)
            self.result.options.append(Option(argument.name, value, written.value, line.place, _via(line)))

    def _refuse_stray_hashes(self, hashes: frozenset[str]) -> None:
        """Report hashes on a line of their own. The entry above gets them, so that this is the only finding."""
        entries = self.result.entries
        owner = ""
        for position in reversed(range(len(entries))):
            entry = entries[position]
            if not entry.counts_as_present:
                continue
            if entry.is_faulty:
                return
            entries[position] = replace(entry, hashes=entry.hashes | hashes)
            owner = f" from {entry.requirement.name}"
            break
        raise RefusedLine(
            f"these hashes are cut off{owner} by a comment, a blank line or a missing backslash, so pip drops them",
            "end each line of the entry but the last with a backslash, and put nothing between them",
        )

    def _include(self, arguments: list[Argument], parent: _File) -> None:
        if len(arguments) > 1:
            raise RefusedLine("pip follows one -r or -c on a line, and ignores the rest", "give each its own line")
        [argument] = arguments
        is_constraint = argument.name == "--constraint"
        chain = (*parent.parents, parent.location)
        location = locate_include(argument.value, chain)
        if (location, is_constraint) in self.seen:
            return
        self.seen.add((location, is_constraint))
        if isinstance(location, Path) and self.reader.defer and self.reader.defer(location):
            self.result.deferred.append(Include(location, is_constraint))
            return
        try:
            data = self._load(location)
        except UsageError as error:
            raise RefusedLine(str(error), "correct the include; it is relative to the file that has it") from None
        self.read(_File(location, is_constraint, chain), data)

    def _load(self, location: Location) -> bytes:
        if isinstance(location, Path):
            return self.reader.load(location)
        if self.reader.fetch:
            return self.reader.fetch(location)
        raise UsageError(f"{label(location)} is a remote file, which this command does not fetch")


def _via(line: Line) -> tuple[Via, ...]:
    """The names in pip-compile's `# via` comments, in either of its styles."""
    names: list[str] = []
    is_listing = False
    for comment in line.comments:
        if via := _VIA.fullmatch(comment):
            names += via["names"].split(", ")
            is_listing = True
        elif is_listing and comment.startswith("   "):
            names.append(comment)
        else:
            is_listing = False
    return tuple(Via.parse(name.strip()) for name in names if name.strip())
