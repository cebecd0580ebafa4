"""Files that are plainly in some other format. Read as requirements, each of their lines would be an error."""

import re
from pathlib import Path

from wheelproof.formats.requirements import Reader
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Place
from wheelproof.model.locks import Lock
from wheelproof.system.files import shown

_OPENING_BYTES = 65536
_READABLE = "a hashed requirements file, a pylock.toml, a uv.lock, a poetry.lock or a pdm.lock"
# What the first line that is not a comment gives away. No line of a requirements file begins like these.
_SIGNATURES = {
    "JSON": re.compile(r'\{\s*("|\}|$)'),
    "TOML": re.compile(r"""\[\[?[\w."' -]+\]\]?$|[\w.-]+\s*=\s*(["'\[{]|\d+$|true$|false$)"""),
    "YAML": re.compile(r"---$|[\w-]+:( |$)"),
    "a conda environment": re.compile(r"@EXPLICIT$"),
    "XML or HTML": re.compile(r"<[?!]?[A-Za-z]"),
}


def matches(path: Path, data: bytes) -> bool:
    return _kind(path, data) is not None


def read(path: Path, data: bytes, reader: Reader) -> Lock:
    file = shown(path)
    message = f"{file} is not in a lock format that wheelproof reads: it looks like {_kind(path, data)}"
    hint = f"name {_READABLE}; most tools can export one of the first two"
    return Lock(file, problems=(Rule.LOCK_INVALID.at(Place(file), message, hint),))


def _kind(path: Path, data: bytes) -> str | None:
    if path.suffix.lower() == ".toml":
        return "TOML"
    text = data[:_OPENING_BYTES].decode("utf-8-sig", "replace")
    if "--hash" in text:
        return None  # a requirements lock with a damaged first line
    first = _first_statement(text)
    for kind, signature in _SIGNATURES.items():
        if signature.match(first):
            return kind
    if path.suffix.lower() == ".lock" and re.search(r'(?m)^ +(version "|remote: )', text):
        return "the lock of another language's packages"
    return None


def _first_statement(text: str) -> str:
    for line in text.splitlines():
        statement = line.strip()
        if statement and not statement.startswith("#"):
            return statement
    return ""
