"""From a requirements file's bytes to its logical lines, by pip's rules, noting where those rules surprise."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.system.secrets import VARIABLE, keep_secret, keep_variable, publish, secrets_in, tokens_in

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
