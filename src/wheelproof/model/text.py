"""Making foreign text safe to show: no secrets, and nothing that a terminal or a CI runner would obey."""

import difflib
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

MASK = "****"
_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
SECRET_PARAMETER = re.compile(r"(?i)([?&][\w-]*(?:token|secret|password|signature|sig|key))=([^&\s#]+)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Shorter secrets are masked only inside URLs, since masking them everywhere would garble ordinary words.
_SHORTEST_SECRET = 6
_secrets: set[str] = set()


def keep_secret(value: str) -> None:
    """From now on, `redact` masks this value wherever it stands."""
    if len(value) >= _SHORTEST_SECRET:
        _secrets.update({value, unquote(value), quote(value, safe="")})


def known_secrets() -> list[str]:
    return sorted(_secrets.copy(), key=len, reverse=True)


def without_login(url: str) -> str:
    return _USERINFO.sub("", url)


def redact(text: str) -> str:
    text = SECRET_PARAMETER.sub(rf"\1={MASK}", _USERINFO.sub(f"{MASK}@", text))
    for secret in known_secrets():
        text = text.replace(secret, MASK)
    return text


def inert(text: str) -> str:
    """Spell out control characters, and break the log commands that GitHub and Azure obey anywhere in a line."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
    text = re.sub(r"##(?=\w*\[)", "## ", text)
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text)


def one_line(text: str, limit: int = 400) -> str:
    """Redacts first, because a secret that is cut in two would no longer be recognised."""
    text = " ".join(redact(text).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def last_lines(text: str, count: int = 8) -> str:
    return "\n".join([one_line(line) for line in text.splitlines() if line.strip()][-count:])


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
