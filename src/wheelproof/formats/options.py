"""The options on one line of a requirements file."""

import getopt
import re
import shlex
from typing import NamedTuple

from wheelproof.formats.entries import RefusedLine
from wheelproof.system.excerpts import one_line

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
