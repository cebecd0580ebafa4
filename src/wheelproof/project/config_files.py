"""Lenient reading of a project's files. A value of the wrong shape counts as absent: its own tool reports it."""

import configparser
from pathlib import Path
from typing import Any

from wheelproof.formats.lines import decode
from wheelproof.system.files import read_bytes, read_toml, shown

Document = dict[str, Any]


def text_of(path: Path) -> str:
    """The text of a file, which need not exist."""
    if not path.is_file():
        return ""
    text, _ = decode(read_bytes(path), shown(path), lenient=True)
    return text


def toml_of(path: Path) -> Document:
    """A TOML file, which need not exist. Raises UsageError if it cannot be parsed."""
    if not path.is_file():
        return {}
    return read_toml(path)


def pyproject_of(folder: Path) -> Document:
    """A folder's pyproject.toml, which need not exist. Raises UsageError if it cannot be parsed."""
    return toml_of(folder / "pyproject.toml")


def ini_of(path: Path) -> Document:
    """An INI file, which need not exist, as a table for each section."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(text_of(path).splitlines())
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def text_at(table: Document, key: str) -> str:
    value = table.get(key)
    if isinstance(value, str):
        return value
    return ""


def lines_at(table: Document, key: str) -> list[str]:
    """The strings of an array, or the lines of an INI value."""
    value = table.get(key)
    if isinstance(value, str):
        return [line.strip() for line in value.splitlines() if line.strip()]
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return []
