"""From a requirements file's bytes to its logical lines, by pip's rules, noting where those rules surprise."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.system.secrets import MASK, SECRET_PARAMETER, keep_secret

VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_COMMENT = re.compile(r"(?:^|\s)#")
_LOGIN = re.compile(r"://([^/\s:]*)(?::([^/\s]*))?@")
_PLACEHOLDER = re.compile(r"(?i)<.*>|pass(word)?|token|x+|\$\w+")
_SECRET_NAME = re.compile("TOKEN|PASS|SECRET|KEY|CRED|AUTH")
_SHORTEST_TOKEN = 20  # a shorter name with no password is an account name, as keyring needs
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
    """A BOM, else a coding comment, else UTF-8. pip's last resort, the locale, differs between machines.

    With `lenient`, bytes that do not decode are a problem only outside comments.
    """
    encoding = "utf-8"
    declared = re.match(rb"(?:[^\n]*\n)??#[^\n]*?coding[:=][ \t]*([-\w.]+)", data[:4096])
    for bom, name in _BOMS:
        if data.startswith(bom):
            data, encoding = data[len(bom) :], name
            break
    else:
        encoding = declared[1].decode() if declared else encoding
    hint = "save the file as UTF-8"
    try:
        text, problems = data.decode(encoding, "replace"), []
    except (LookupError, UnicodeError):
        return "", [Rule.LOCK_INVALID.at(Place(file, 1), f"{file} declares the unknown encoding {encoding}", hint)]
    if "\0" in text:
        message = f"{file} has NUL bytes: it is binary, or UTF-16 with no byte order mark"
        return "", [Rule.LOCK_INVALID.at(Place(file, 1), message, hint)]
    if "\ufffd" in text and text.encode(encoding, "replace") != data:
        for number, line in enumerate(text.splitlines(), 1):
            if "\ufffd" in (_COMMENT.split(line, 1)[0] if lenient else line):
                message = f"{file} has bytes that are not {encoding}, so pip reads it differently on each machine"
                problems.append(Rule.LOCK_INVALID.at(Place(file, number), message, hint))
                break
    return text, problems


def logical_lines(text: str, file: str, problems: list[Finding]) -> list[Line]:
    lines: list[Line] = []
    pieces: list[str] = []
    start, commented = 0, False

    def finish() -> None:
        code, *comment = _COMMENT.split("".join(pieces), 1)
        if code.strip():
            lines.append(Line(Place(file, start), code.strip(), comment))
        elif comment and lines and code:
            lines[-1].comments += comment
        pieces.clear()

    for number, line in _outside_conflicts(text, file, problems):
        is_comment = line.lstrip().startswith("#")
        if "://" in line:
            problems += _credentials(line, Place(file, number), is_comment)
        if not pieces:
            start, commented = number, False
        elif commented and line.strip() and not is_comment:
            message = "a comment ends in a backslash, so pip reads the next line as part of the comment"
            problems.append(Rule.LOCK_INVALID.at(Place(file, number - 1), message, "move the comment to its own line"))
            pieces[:], commented = [_COMMENT.split("".join(pieces), 1)[0] + " "], False
            if not line.lstrip().startswith("--hash"):  # read on as it was meant, so that this is the only finding
                finish()
                start = number
        if line.endswith("\\") and not is_comment:
            pieces.append(line.strip("\\"))
            commented = commented or ("#" in line and bool(_COMMENT.search(line)))
        else:
            pieces.append(f" {line}" if is_comment else line)
            finish()
    finish()
    return lines


def _outside_conflicts(text: str, file: str, problems: list[Finding]) -> Iterator[tuple[int, str]]:
    """Numbered lines. Of a merge conflict only the first side is read, so that it makes one finding."""
    is_open = is_skipping = False
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith(("<<<<<<<", "|||||||", "=======", ">>>>>>>")):
            if not is_open:
                message, hint = f"{file} has an unresolved merge conflict", "keep one side, then regenerate the lock"
                problems.append(Rule.LOCK_INVALID.at(Place(file, number), message, hint))
            is_skipping = is_open and line[0] in "|="
            is_open = line[0] != ">"
        elif not is_skipping:
            yield number, line


def secrets_in(text: str) -> list[str]:
    """Passwords and tokens that are spelled out in the text's URLs."""
    found = [password or user for user, password in _LOGIN.findall(text) if password or len(user) >= _SHORTEST_TOKEN]
    found += [value for _, value in SECRET_PARAMETER.findall(text)]
    return [secret for secret in found if not VARIABLE.search(secret) and secret != MASK]


def _credentials(line: str, place: Place, is_comment: bool) -> list[Finding]:
    secrets = [secret for secret in secrets_in(line) if not (is_comment and _PLACEHOLDER.fullmatch(secret))]
    for secret in secrets:
        keep_secret(secret)
    return [Rule.CREDENTIALS.at(place, f"{place.file} has a password or token in a URL")] if secrets else []


def expand(text: str) -> str:
    """Fill in `${NAME}`. Like pip, leave it standing when the variable is unset or empty."""

    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1])
        if found and _SECRET_NAME.search(match[1]):
            keep_secret(found)
        return found or match[0]

    return VARIABLE.sub(value, text) if "$" in text else text
