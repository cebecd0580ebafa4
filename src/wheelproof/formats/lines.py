"""From a requirements file's bytes to its logical lines and their options, by pip's rules."""

import codecs
import getopt
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Option
from wheelproof.model.origins import FolderOrigin, GitOrigin, is_hashable
from wheelproof.model.pins import Requirement, Via
from wheelproof.system.files import shown, url_path
from wheelproof.system.secrets import (
    VARIABLE,
    keep_secret,
    keep_variable,
    one_line,
    publish,
    redact,
    secrets_in,
    tokens_in,
)

Location = Path | str  # a path, or the URL of a remote include


class RefusedLine(Exception):
    """pip would refuse or misread the line."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


@dataclass(frozen=True)
class RequirementLine:
    """One requirement's line. The name is empty for a folder or a repository that does not state one."""

    requirement: Requirement
    file: Location
    hashes: frozenset[str] = frozenset()
    is_constraint: bool = False
    via: tuple[Via, ...] = ()
    is_faulty: bool = False  # it has a finding, and is kept so that the name still counts as present
    text: str = ""  # as written, for a folder or a repository
    comments: tuple[str, ...] = ()  # under a folder's or a repository's line

    @property
    def counts_as_present(self) -> bool:
        """Whether the line accounts for a package. A faulty one does only if it requires a package by name."""
        if not self.is_faulty:
            return True
        return bool(self.requirement.name) and not self.is_constraint


class Include(NamedTuple):
    """The file that a -r or -c line names."""

    path: Path
    is_constraint: bool


@dataclass
class RequirementsFile:
    """A file together with those that it includes."""

    entries: list[RequirementLine] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    deferred: list[Include] = field(default_factory=list)  # left unread
    text: str = ""  # of the first file


def unhashable_problems(entries: Iterable[RequirementLine]) -> list[Finding]:
    """A finding for each editable, folder or version control entry, since no hashed lock can hold one."""
    hint = "build a wheel from it and supply that with --find-links or --wheel, or use an archive's URL"
    problems = []
    for entry in entries:
        if not is_hashable(entry.requirement.origin):
            message = f"{one_line(entry.text, 120)} is {_kind(entry.requirement)}, which cannot be hashed"
            problems.append(Rule.LOCK_INVALID.at(entry.requirement.place, message, hint))
    return problems


def _kind(requirement: Requirement) -> str:
    match requirement.origin:
        case FolderOrigin(is_editable=True) | GitOrigin(is_editable=True):
            return "an editable requirement"
        case GitOrigin():
            return "a version control URL"
        case _:
            return "a folder"


_COMMENT = re.compile(r"(?:^|\s)#")
_PLACEHOLDER = re.compile(r"(?i)<.*>|pass(word)?|token|x+|\$\w+")

_MAY_HAVE_SECRET = re.compile(r"[@?&]|/(?![0-9a-f]+/)[^/\s\"]{16,}+/")
_CODING = re.compile(rb"(?:[^\n]*\n)??#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # starts like UTF-16's
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass
class Line:
    place: Place
    text: str  # continuations joined and comments removed, variables not yet expanded
    comments: list[str] = field(default_factory=list)  # its own, and the indented ones below it


def decode(data: bytes, file: str, *, lenient: bool) -> tuple[str, list[Finding]]:
    """Decode by a BOM, else a coding comment, else UTF-8. pip's last resort, the locale, differs between machines.

    With `lenient`, bytes that do not decode are a problem only outside comments.
    """
    encoding, data = _encoding_and_content(data)
    try:
        text = data.decode(encoding, "replace")
    except (LookupError, UnicodeError):
        return "", [_bad_encoding(file, 1, f"declares the unknown encoding {encoding}")]
    if "\0" in text:
        return "", [_bad_encoding(file, 1, "has NUL bytes: it is binary, or UTF-16 with no byte order mark")]
    if "\ufffd" not in text or text.encode(encoding, "replace") == data:
        return text, []
    for number, line in enumerate(text.splitlines(), 1):
        checked = line
        if lenient:
            checked = _without_comment(line)
        if "\ufffd" in checked:
            fault = f"has bytes that are not {encoding}, so pip reads it differently on each machine"
            return text, [_bad_encoding(file, number, fault)]
    return text, []


def _encoding_and_content(data: bytes) -> tuple[str, bytes]:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return encoding, data.removeprefix(bom)
    if declared := _CODING.match(data[:4096]):
        return declared[1].decode(), data
    return "utf-8", data


def _bad_encoding(file: str, line: int, fault: str) -> Finding:
    return Rule.LOCK_INVALID.at(Place(file, line), f"{file} {fault}", "save the file as UTF-8")


def _without_comment(text: str) -> str:
    return _COMMENT.split(text, 1)[0]


def logical_lines(text: str, file: str, problems: list[Finding]) -> list[Line]:
    """Join continued lines and set their comments apart. Faults are added to `problems`."""
    joiner = _Joiner(file, problems)
    for number, line in _outside_conflicts(text, file, problems):
        joiner.add(number, line)
    joiner.finish_line()
    return joiner.lines


class _Joiner:
    """Gathers physical lines into logical ones."""

    def __init__(self, file: str, problems: list[Finding]) -> None:
        self.file = file
        self.problems = problems
        self.lines: list[Line] = []
        self.pieces: list[str] = []  # of the line that is not finished yet
        self.start = 0
        self.is_in_comment = False

    def add(self, number: int, line: str) -> None:
        is_comment = line.lstrip().startswith("#")
        if "://" in line:
            self.problems.extend(_credentials(line, Place(self.file, number), is_comment=is_comment))
            publish(line)
        if not self.pieces:
            self.start = number
            self.is_in_comment = False
        elif self.is_in_comment and line.strip() and not is_comment:
            self._end_continued_comment(number, line)
        if is_comment:
            self.pieces.append(f" {line}")
            self.finish_line()
        elif line.endswith("\\"):
            self.pieces.append(line.strip("\\"))
            if "#" in line and _COMMENT.search(line):
                self.is_in_comment = True
        else:
            self.pieces.append(line)
            self.finish_line()

    def _end_continued_comment(self, number: int, line: str) -> None:
        """Report a comment that swallows this line. Read on as it was meant, so that this is the only finding."""
        message = "a comment ends in a backslash, so pip reads the next line as part of the comment"
        place = Place(self.file, number - 1)
        self.problems.append(Rule.LOCK_INVALID.at(place, message, "move the comment to its own line"))
        self.pieces = [_without_comment("".join(self.pieces)) + " "]
        self.is_in_comment = False
        if not line.lstrip().startswith("--hash"):
            self.finish_line()
            self.start = number

    def finish_line(self) -> None:
        code, *comment = _COMMENT.split("".join(self.pieces), 1)
        if code.strip():
            self.lines.append(Line(Place(self.file, self.start), code.strip(), comment))
        elif code and self.lines:  # an indented comment belongs to the line above
            self.lines[-1].comments += comment
        self.pieces.clear()


def _outside_conflicts(text: str, file: str, problems: list[Finding]) -> Iterator[tuple[int, str]]:
    """Numbered lines. Of a merge conflict only the first side is read, so that it makes one finding."""
    is_open = False
    is_skipping = False
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith(_CONFLICT_MARKERS):
            if not is_open:
                message = f"{file} has an unresolved merge conflict"
                hint = "keep one side, then regenerate the lock"
                problems.append(Rule.LOCK_INVALID.at(Place(file, number), message, hint))
            is_skipping = is_open and line[0] in "|="
            is_open = line[0] != ">"
        elif not is_skipping:
            yield number, line


def credentials_in(text: str, file: str) -> list[Finding]:
    """A finding for each line with a password or token in a URL, for a file that is not read as requirements."""
    problems = []
    for number, line in enumerate(text.splitlines(), 1):
        if "://" in line and _MAY_HAVE_SECRET.search(line):  # a lock can have tens of thousands of URLs
            problems += _credentials(line, Place(file, number), is_comment=line.lstrip().startswith("#"))
    return problems


def _credentials(line: str, place: Place, *, is_comment: bool) -> list[Finding]:
    secrets = [secret for secret in secrets_in(line) if not (is_comment and _PLACEHOLDER.fullmatch(secret))]
    tokens = [] if is_comment else tokens_in(line)  # a comment may link to a shared document
    for secret in (*secrets, *tokens):
        keep_secret(secret)
    if secrets:
        return [Rule.CREDENTIALS.at(place, f"{place.file} has a password or token in a URL")]
    if tokens:
        message = f"{place.file} has what looks like a token in the path of a URL"
        return [Rule.CREDENTIALS.at(place, message, severity="warning")]
    return []


def expand(text: str) -> str:
    """Fill in `${NAME}`. Like pip, leave it standing when the variable is unset or empty."""

    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1])
        if not found:
            return match[0]
        before = VARIABLE.sub(_value_of, text[: match.start()])
        keep_variable(match[1], found, before=before, after=text[match.end() :])
        return found

    if "$" not in text:
        return text
    return VARIABLE.sub(value, text)


def _value_of(variable: re.Match[str]) -> str:
    return os.environ.get(variable[1], "")


BROKEN_CONTINUATION = "the backslash is followed by a space or a comment, so it does not continue the line"
DIGEST_LENGTHS = {"sha256": 64, "sha384": 96, "sha512": 128}
_ALIASES = {
    "-i": "--index-url",
    "-f": "--find-links",
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-C": "--config-settings",
    "--pypi-url": "--index-url",
}
_SHORT = "i:f:r:c:e:C:"
_LONG = [
    "index-url=", "pypi-url=", "extra-index-url=", "no-index", "find-links=", "requirement=", "constraint=",
    "editable=", "no-binary=", "only-binary=", "prefer-binary", "require-hashes", "no-require-hashes", "pre",
    "all-releases=", "only-final=", "trusted-host=", "use-feature=", "hash=", "config-settings=",
]  # fmt: skip
_PLAIN_HASHES = re.compile(r"(?:--hash=sha256:[0-9a-f]{64}(?: +|$))*")


class LineParts(NamedTuple):
    requirement: str
    options: str


class Argument(NamedTuple):
    """An option under its long name, with its value."""

    name: str
    value: str


class LineOptions(NamedTuple):
    hashes: frozenset[str]
    general: list[Argument]  # those that do not belong to one requirement


def split_line(text: str) -> LineParts:
    """Part the requirement from the options. As in pip, only a space separates them: a tab does not."""
    if text.startswith("-"):
        return LineParts("", text.strip())
    start = text.find(" -")
    if start < 0:
        return LineParts(text, "")
    return LineParts(text[:start].strip(), text[start:].strip())


def parse_options(text: str) -> LineOptions:
    """Sort a line's options into hashes and general ones. Raises RefusedLine."""
    if _PLAIN_HASHES.fullmatch(text):  # nearly every line of a lock, and shlex is slow
        return LineOptions(frozenset(text.replace("--hash=", "").split()), [])
    hashes = set()
    general = []
    for argument in parse_arguments(text):
        if argument.name == "--hash":
            hashes.add(parse_digest(argument.value))
        elif argument.name != "--config-settings":
            general.append(argument)
    return LineOptions(frozenset(hashes), general)


def parse_arguments(text: str) -> list[Argument]:
    """Every option in the text, in order. Raises RefusedLine."""
    if text.endswith("\\"):
        raise RefusedLine(BROKEN_CONTINUATION)
    try:
        options, rest = getopt.gnu_getopt(shlex.split(text), _SHORT, _LONG)
    except (ValueError, getopt.GetoptError) as error:
        raise RefusedLine(f"pip cannot read the options on this line: {one_line(str(error), 120)}") from None
    if rest:
        message = f"pip ignores {one_line(rest[0], 80)} after the options"
        raise RefusedLine(message, "check for a stray backslash or space")
    return [Argument(_ALIASES.get(name, name), value) for name, value in options]


def parse_digest(text: str) -> str:
    """Normalise `ALGORITHM:DIGITS`. Raises RefusedLine for a hash that pip refuses or that no file can have."""
    algorithm, _, digits = text.partition(":")
    length = DIGEST_LENGTHS.get(algorithm)
    if length is None:
        raise RefusedLine(f"pip accepts only sha256, sha384 and sha512 hashes, not {one_line(algorithm, 20)}")
    if len(digits) != length or not re.fullmatch("[0-9a-fA-F]+", digits):
        raise RefusedLine(f"{one_line(text, 100)} is not {length} hex digits, so no file can match")
    return text.lower()


MAX_DEPTH = 50
URL = re.compile(r"(?i)(https?|file):")


def label(location: Location) -> str:
    """The location as findings show it."""
    if isinstance(location, Path):
        return shown(location)
    return redact(location)


def locate_include(name: str, chain: tuple[Location, ...]) -> Location:
    """Find the file that a -r or -c line names. `chain` runs from the first file to the one that has the line."""
    try:
        location = _resolve(name, chain[-1])
    except ValueError as error:
        raise _invalid_url(name, error) from None
    if location in chain:
        cycle = [*chain[chain.index(location) :], location]
        steps = " -> ".join(map(label, cycle))
        raise RefusedLine(f"the includes form a cycle: {steps}", "remove one of the -r or -c lines")
    if len(chain) > MAX_DEPTH:
        raise RefusedLine(f"includes are nested deeper than the limit of {MAX_DEPTH}", "flatten the files")
    return location


def _resolve(name: str, parent: Location) -> Location:
    if name.startswith("file:"):
        return url_path(name)
    if isinstance(parent, Path) and not URL.match(name):
        return Path(os.path.abspath(parent.parent / name))
    return urljoin(str(parent), name)


def locate_links(link: str, file: Location, base: Path) -> str:
    """Make a local --find-links value absolute. pip looks beside the file first."""
    if link.startswith("file:"):
        return str(url_path(file_url(link, base)))
    if URL.match(link) or "${" in link or isinstance(file, str):
        return link
    beside = os.path.abspath(file.parent / link)
    if os.path.exists(beside):
        return beside
    return os.path.abspath(base / link)


def file_url(reference: str, base: Path) -> str:
    """The absolute URL of a path or a `file:` URL, with its fragment."""
    path, mark, fragment = reference.partition("#")
    local = Path(path)
    if path.startswith("file:"):
        try:
            local = url_path(path)
        except ValueError as error:
            raise _invalid_url(reference, error) from None
    url = Path(os.path.abspath(base / local)).as_uri()
    return url + mark + fragment


def _invalid_url(text: str, error: ValueError) -> RefusedLine:
    return RefusedLine(f"{one_line(text, 120)} is not a valid URL: {error}")
