"""Locks: reading one in any format, and writing ours."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from wheelproof.formats.header import header_lines
from wheelproof.formats.locks import format_of
from wheelproof.formats.requirements import Reader
from wheelproof.model.locks import Lock, Option
from wheelproof.model.pins import Pin
from wheelproof.model.via import Via
from wheelproof.system.files import read_bytes
from wheelproof.system.secrets import refuse_secrets

_URL_OR_VARIABLE = re.compile(r"\w\w+:|\$")  # one letter before a colon is a drive
_NEEDS_QUOTES = re.compile(r"""[\s'"\\]""")


def read_lock(path: Path, reader: Reader, data: bytes | None = None) -> Lock:
    """Read a lock, with the faults of its text in `problems`. `data` stands in for the file's content."""
    if data is None:
        data = read_bytes(path)
    return format_of(path, data).read(path, data, reader)


def write_lock(lock: Lock) -> str:
    """The lock in pip-compile's layout. Nothing in it depends on the time, the engine or the checkout."""
    lines = header_lines(lock.header)
    if lock.options:
        lines.append("")
    for option in lock.options:
        lines.append(_option_text(option))
        lines.extend(_via_comments(option.via))
    if lock.pins:
        lines.append("")
    for pin in sorted(lock.pins, key=lambda pin: (pin.name, pin.marker or "")):
        lines.append(pin_text(pin))
        lines.extend(_via_comments(pin.via))
    text = "\n".join(lines) + "\n"
    refuse_secrets(text, lock.path)
    return text


def pin_text(pin: Pin) -> str:
    """The pin's entry, with its marker and hashes."""
    head = _requirement_text(pin)
    if pin.marker:
        head += f" ; {pin.marker}"
    hashes = [f"    --hash={digest}" for digest in sorted(pin.hashes)]
    return " \\\n".join([head, *hashes])


def _requirement_text(pin: Pin) -> str:
    if not pin.archive:
        return f"{pin.bare}=={pin.version}"
    if _URL_OR_VARIABLE.match(pin.archive.written):
        return f"{pin.bare} @ {pin.archive.written}"
    return pin.archive.written  # pip takes no name before a relative path


def _option_text(option: Option) -> str:
    value = option.written
    if _NEEDS_QUOTES.search(value):
        value = shlex.quote(value)
    return f"{option.name} {value}".rstrip()


def _via_comments(names: Iterable[Via]) -> Iterator[str]:
    ordered = sorted(names)
    if len(ordered) == 1:
        yield f"    # via {ordered[0]}"
    elif ordered:
        yield "    # via"
        for name in ordered:
            yield f"    #   {name}"
