"""Small helpers for messages, and making foreign text safe for a terminal or a CI runner."""

import difflib
import os
import re
import shlex
from collections.abc import Iterable

USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_BRACKETED_COMMAND = re.compile(r"##(?=\w*\[)")  # as in ##vso[task.complete]
_COLON_COMMAND = re.compile(r"(?m)^([^\S\n]*):(?=:)")  # as in ::error::


def without_login(url: str) -> str:
    """Drop the user and password from a URL."""
    return USERINFO.sub("", url)


def inert(text: str) -> str:
    """Spell out control characters, and break the log commands that GitHub and Azure obey anywhere in a line."""
    text = text.replace("\r\n", "\n")
    text = _CONTROL.sub(_spelled_out, text)
    text = _BRACKETED_COMMAND.sub("## ", text)
    return _COLON_COMMAND.sub(r"\1: ", text)


def _spelled_out(character: re.Match[str]) -> str:
    return ascii(character[0]).strip("'")


def some(items: Iterable[str], limit: int = 3) -> str:
    """List the first few items, as in `a, b, c and 4 more`."""
    listed = list(items)
    first = ", ".join(listed[:limit])
    if len(listed) <= limit:
        return first
    return f"{first} and {len(listed) - limit} more"


def counted(count: int, noun: str) -> str:
    """Put a number before a noun, as in `1 pin` and `2 pins`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` was most likely meant to be."""

    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def command_line(words: Iterable[str], *, is_windows: bool = os.name == "nt") -> str:
    """A command as it can be pasted. cmd and PowerShell both take double quotes."""
    if not is_windows:
        return shlex.join(words)
    return " ".join(
        word if _PLAIN_ON_WINDOWS.fullmatch(word) else '"' + word.replace('"', '""') + '"' for word in words
    )
