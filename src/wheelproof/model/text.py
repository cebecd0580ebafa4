"""Small helpers for messages, and making foreign text safe for a terminal or a CI runner."""

import difflib
import re
from collections.abc import Iterable

USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def without_login(url: str) -> str:
    return USERINFO.sub("", url)


def inert(text: str) -> str:
    """Spell out control characters, and break the log commands that GitHub and Azure obey anywhere in a line."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    text = re.sub(r"##(?=\w*\[)", "## ", text)
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text)


def some(items: Iterable[str], limit: int = 3) -> str:
    """`a, b, c and 4 more`."""
    listed = list(items)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` was most likely meant to be."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]
