"""pip's requirements file format, for inputs and locks alike. Faulty lines become findings, and reading goes on."""

from __future__ import annotations

import getopt
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urljoin

from packaging.utils import canonicalize_name

from wheelproof.formats.filenames import ARCHIVE_SUFFIXES, project_of
from wheelproof.formats.lines import Line, decode, expand, logical_lines
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.origins import ArchiveOrigin
from wheelproof.model.pins import Option, Requirement, parse_requirement
from wheelproof.model.via import Via
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import read_bytes, shown, url_path
from wheelproof.system.secrets import redact

MAX_DEPTH = 50
_DIGEST_LENGTHS = {"sha256": 64, "sha384": 96, "sha512": 128}
_SHORT = {
    "-i": "--index-url", "-f": "--find-links", "-r": "--requirement", "-c": "--constraint", "-e": "--editable",
    "-C": "--config-settings", "--pypi-url": "--index-url",
}  # fmt: skip
_LONG = [
    "index-url=", "pypi-url=", "extra-index-url=", "no-index", "find-links=", "requirement=", "constraint=",
    "editable=", "no-binary=", "only-binary=", "prefer-binary", "require-hashes", "no-require-hashes", "pre",
    "all-releases=", "only-final=", "trusted-host=", "use-feature=", "hash=", "config-settings=",
]  # fmt: skip
_PER_REQUIREMENT = ("--hash", "--config-settings")
_PLAIN_HASHES = re.compile(r"(?:--hash=sha256:[0-9a-f]{64}(?: +|$))*")
_URL = re.compile(r"(?i)(https?|file):")
_VCS = re.compile(r"(?i)(git|hg|svn|bzr)(\+\w+)?:")


@dataclass(frozen=True)
class Entry:
    requirement: Requirement
    file: Path | str  # a path, or the URL of a remote include
    hashes: frozenset[str] = frozenset()
    is_constraint: bool = False
    via: tuple[Via, ...] = ()
    is_faulty: bool = False  # already reported, and kept so that the name still counts as present


@dataclass
class RequirementsFile:
    entries: list[Entry] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    unhashable: list[Finding] = field(default_factory=list)  # editable, VCS and folder requirements
    deferred: list[tuple[Path, bool]] = field(default_factory=list)  # includes left unread, and if they constrain
    text: str = ""  # of the first file


@dataclass(frozen=True)
class Reader:
    """`base` is where pip would run: paths of archives are relative to it. `defer` picks includes to leave unread."""

    base: Path
    fetch: Callable[[str], bytes] | None = None
    defer: Callable[[Path], bool] | None = None
    lenient: bool = False

    def read(self, path: Path, data: bytes | None = None, *, constraint: bool = False) -> RequirementsFile:
        reading = _Reading(self)
        reading.file(Path(os.path.abspath(path)), read_bytes(path) if data is None else data, constraint, ())
        return reading.result


class _Refused(Exception):
    """pip would refuse or misread the line. The arguments are the message and perhaps a hint."""


class _Unhashable(Exception):
    pass


class _Reading:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.result = RequirementsFile()
        self.seen: set[tuple[Path | str, bool]] = set()

    def file(self, origin: Path | str, data: bytes, constraint: bool, parents: tuple[Path | str, ...]) -> None:
        result = self.result
        text, problems = decode(data, _label(origin), lenient=self.reader.lenient)
        result.problems += problems
        result.text = result.text if parents else text
        for line in logical_lines(text, _label(origin), result.problems):
            try:
                self._line(line, constraint, (*parents, origin))
            except _Refused as refusal:
                if not any(problem.line == line.place.line for problem in problems):
                    result.problems.append(Rule.LOCK_INVALID.at(line.place, *refusal.args))
                self._claim(re.match(r"([A-Za-z0-9][\w.-]*)\s*[\[=<>~!@]", line.text), line, origin, constraint)
            except _Unhashable as kind:
                message = f"{one_line(line.text, 120)} is {kind}, which cannot be hashed"
                hint = "build a wheel from it and supply that with --find-links or --wheel, or use an archive's URL"
                result.unhashable.append(Rule.LOCK_INVALID.at(line.place, message, hint))
                named = re.search(r"#egg=([\w.-]+)", line.text) or re.match(r"(\w[\w.-]*)[^@:]*@", line.text)
                self._claim(named, line, origin, constraint)

    def _claim(self, name: re.Match[str] | None, line: Line, origin: Path | str, constraint: bool) -> None:
        if name and not constraint:
            requirement = Requirement(canonicalize_name(name[1]), place=line.place)
            self.result.entries.append(Entry(requirement, origin, is_faulty=True))

    def _line(self, line: Line, constraint: bool, chain: tuple[Path | str, ...]) -> None:
        requirement_text, option_text = _split(expand(line.text))
        options = _options(option_text)
        hashes = frozenset(_digest(value) for name, value in options if name == "--hash")
        general = [(name, value) for name, value in options if name not in _PER_REQUIREMENT]
        if any(name == "--editable" for name, _ in general):
            raise _Unhashable("an editable requirement")
        if requirement_text:
            if general:
                raise _Refused(f"pip ignores {general[0][0]} on a requirement's line", "give it a line of its own")
            requirement = replace(self._need(requirement_text, _split(line.text)[0]), place=line.place)
            if requirement.archive and (given := re.search(r"[#&](sha\d+)=(\w+)", requirement.archive.url)):
                hashes = hashes or frozenset([_digest(f"{given[1]}:{given[2]}")])
            self.result.entries.append(Entry(requirement, chain[-1], hashes, constraint, _via(line)))
        elif hashes:
            self._orphaned(hashes)
        elif any(name in ("--requirement", "--constraint") for name, _ in general):
            if len(general) > 1:
                raise _Refused("pip follows one -r or -c on a line, and ignores the rest", "give each its own line")
            self._include(general[0][1], general[0][0] == "--constraint", chain)
        else:
            written = _options(_split(line.text)[1]) if line.text.startswith("-") else []
            for position, (name, value) in enumerate(general):
                spelling = written[position][1] if len(written) == len(general) else value
                value = self._folder(value, chain[-1]) if name == "--find-links" else value
                self.result.options.append(Option(name, value, spelling, line.place, _via(line)))

    def _folder(self, link: str, origin: Path | str) -> str:
        """A local --find-links value as an absolute path. pip looks beside the file first."""
        if link.startswith("file:"):
            return str(url_path(self._file_url(link)))
        if _URL.match(link) or "${" in link or isinstance(origin, str):
            return link
        beside = os.path.abspath(origin.parent / link)
        return beside if os.path.exists(beside) else os.path.abspath(self.reader.base / link)

    def _orphaned(self, hashes: frozenset[str]) -> None:
        entries = self.result.entries
        if entries and entries[-1].is_faulty:
            return
        owner = f" from {entries[-1].requirement.name}" if entries else ""
        if entries:
            entries[-1] = replace(entries[-1], hashes=entries[-1].hashes | hashes)
        raise _Refused(
            f"these hashes are cut off{owner} by a comment, a blank line or a missing backslash, so pip drops them",
            "end each line of the entry but the last with a backslash, and put nothing between them",
        )

    def _need(self, text: str, written: str) -> Requirement:
        named = re.match(r"[\w.-]+\s*(\[[^\]]*\])?\s*@\s*", text)
        spot = text[named.end() :] if named else text
        if _VCS.match(spot):
            raise _Unhashable("a version control URL")
        head = re.split(r";\s" if named or _URL.match(spot) else ";", spot, maxsplit=1)[0].strip()
        is_path = head.startswith(".") or (bool(re.search(r"[/\\]", head)) and not re.search(r"[=<>]|\\$", head))
        if not (named or is_path or _URL.match(head) or head.lower().endswith(ARCHIVE_SUFFIXES)):
            return _parsed(text)
        marker = spot[len(head) :].strip()
        trailing = None if named else re.search(r"\[[^\[\]]*\]$", head)
        where, extras = (head[: trailing.start()], trailing[0]) if trailing else (head, "")
        url = where if _URL.match(where) and not where.startswith("file:") else self._file_url(where)
        filename = unquote(re.split("[#?]", url)[0].rpartition("/")[2])
        if url.startswith("file:") and not filename.lower().endswith(ARCHIVE_SUFFIXES):
            raise _Unhashable("a folder")
        egg = re.search(r"[#&]egg=([\w.-]+)", url)
        name = named[0].rstrip().rstrip("@") if named else egg[1] if egg else project_of(filename)
        if not name:
            raise _Refused(f"{one_line(text, 120)} does not say which package it is", "write it as NAME @ URL")
        spelling = where if text == written else re.split(r";\s", re.sub(r"^[\w.\[\], -]+@\s*", "", written))[0].strip()
        return replace(_parsed(f"{name}{extras} {marker}"), origin=ArchiveOrigin(url, spelling))

    def _file_url(self, where: str) -> str:
        path, mark, fragment = where.partition("#")
        try:
            local = url_path(path) if path.startswith("file:") else Path(path)
        except ValueError as error:
            raise _Refused(f"{one_line(where, 120)} is not a valid URL: {error}") from None
        return Path(os.path.abspath(self.reader.base / local)).as_uri() + mark + fragment

    def _include(self, name: str, constraint: bool, chain: tuple[Path | str, ...]) -> None:
        try:
            if name.startswith("file:"):
                origin: Path | str = url_path(name)
            elif isinstance(chain[-1], Path) and not _URL.match(name):
                origin = Path(os.path.abspath(chain[-1].parent / name))
            else:
                origin = urljoin(str(chain[-1]), name)
        except ValueError as error:
            raise _Refused(f"{one_line(name, 120)} is not a valid URL: {error}") from None
        if origin in chain:
            cycle = " -> ".join(map(_label, (*chain[chain.index(origin) :], origin)))
            raise _Refused(f"the includes form a cycle: {cycle}", "remove one of the -r or -c lines")
        if len(chain) > MAX_DEPTH:
            raise _Refused(f"includes are nested deeper than the limit of {MAX_DEPTH}", "flatten the files")
        if (origin, constraint) in self.seen:
            return
        self.seen.add((origin, constraint))
        if isinstance(origin, Path) and self.reader.defer and self.reader.defer(origin):
            self.result.deferred.append((origin, constraint))
            return
        try:
            if isinstance(origin, Path):
                data = read_bytes(origin)
            elif self.reader.fetch:
                data = self.reader.fetch(origin)
            else:
                raise UsageError(f"{_label(origin)} is a remote file, which this command does not fetch")
        except UsageError as error:
            raise _Refused(str(error), "correct the include; it is relative to the file that has it") from None
        self.file(origin, data, constraint, chain)


def _label(origin: Path | str) -> str:
    return shown(origin) if isinstance(origin, Path) else redact(origin)


def _split(text: str) -> tuple[str, str]:
    """The requirement and the options. As in pip, only a space separates them: a tab does not."""
    at = 0 if text.startswith("-") else text.find(" -")
    return (text, "") if at < 0 else (text[:at].strip(), text[at:].strip())


def _options(text: str) -> list[tuple[str, str]]:
    if _PLAIN_HASHES.fullmatch(text):  # nearly every line of a lock, and shlex is slow
        return [("--hash", word[7:]) for word in text.split()]
    if text.endswith("\\"):
        raise _Refused("the backslash is followed by a space or a comment, so it does not continue the line")
    try:
        options, rest = getopt.gnu_getopt(shlex.split(text), "i:f:r:c:e:C:", _LONG)
    except (ValueError, getopt.GetoptError) as error:
        raise _Refused(f"pip cannot read the options on this line: {one_line(str(error), 120)}") from None
    if rest:
        raise _Refused(f"pip ignores {one_line(rest[0], 80)} after the options", "check for a stray backslash or space")
    return [(_SHORT.get(name, name), value) for name, value in options]


def _digest(text: str) -> str:
    algorithm, _, digits = text.partition(":")
    if algorithm not in _DIGEST_LENGTHS:
        raise _Refused(f"pip accepts only sha256, sha384 and sha512 hashes, not {one_line(algorithm, 20)}")
    if len(digits) != _DIGEST_LENGTHS[algorithm] or not re.fullmatch("[0-9a-fA-F]+", digits):
        raise _Refused(f"{one_line(text, 100)} is not {_DIGEST_LENGTHS[algorithm]} hex digits, so no file can match")
    return text.lower()


def _parsed(text: str) -> Requirement:
    try:
        return parse_requirement(text)
    except ValueError as error:
        reason = one_line(str(error), 160)
        if text.endswith("\\"):
            reason = "the backslash is followed by a space or a comment, so it does not continue the line"
        elif "\t--" in text:
            reason = "an option must follow a space, not a tab"
        raise _Refused(f"cannot parse {one_line(text, 80)!r}: {reason}") from None


def _via(line: Line) -> tuple[Via, ...]:
    """The names in pip-compile's `# via` comments, in either of its styles."""
    names: list[str] = []
    is_listing = False
    for comment in line.comments:
        if comment.split()[:1] == ["via"]:
            names += comment.strip()[3:].split(", ")
            is_listing = True
        elif is_listing and comment.startswith("   "):
            names.append(comment)
        else:
            is_listing = False
    return tuple(Via.parse(name.strip()) for name in names if name.strip())
