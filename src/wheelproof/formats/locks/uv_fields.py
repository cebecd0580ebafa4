"""Taking values of a known type from the tables of a uv.lock."""

from __future__ import annotations

import re
from typing import TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.filenames import parse_version
from wheelproof.model.marker_text import parse_condition

_Value = TypeVar("_Value")
_TYPE_NAMES = {str: "a string", int: "a whole number", list: "a list", dict: "a table"}
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")


class InvalidLock(ValueError):
    """A fault in the lock, with the line of the package that has it."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class Table:
    """A TOML table. Each method raises ValueError, with the key's name, for a value that uv would not write."""

    def __init__(self, values: dict[str, object]) -> None:
        self.values = values

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def get(self, key: str, kind: type[_Value]) -> _Value | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) is kind:
            return value
        raise InvalidLock(f"`{key}` must be {_TYPE_NAMES[kind]}")

    def need(self, key: str, kind: type[_Value]) -> _Value:
        value = self.get(key, kind)
        if value is None or value == "":
            raise InvalidLock(f"`{key}` is missing")
        return value

    def items(self, key: str, kind: type[_Value]) -> list[_Value]:
        items = self.get(key, list) or []
        if any(type(item) is not kind for item in items):
            raise InvalidLock(f"each item of `{key}` must be {_TYPE_NAMES[kind]}")
        return items

    def table(self, key: str) -> Table:
        return Table(self.get(key, dict) or {})

    def tables(self, key: str) -> list[Table]:
        return list(map(Table, self.items(key, dict)))

    def sections(self, key: str) -> dict[str, list[Table]]:
        """A list of tables for each extra or group."""
        table = self.table(key)
        return {normalised(name): table.tables(name) for name in table.values}

    def name(self, key: str = "name") -> str:
        return normalised(self.need(key, str))

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(map(normalised, self.items(key, str)))

    def version(self) -> Version | None:
        text = self.get("version", str)
        if text is None:
            return None
        if version := parse_version(text):
            return version
        raise InvalidLock(f"{text!r} is not a version")

    def specifier(self, key: str) -> SpecifierSet:
        text = self.get(key, str) or ""
        try:
            return SpecifierSet(text)
        except InvalidSpecifier:
            raise InvalidLock(f"`{key}` is not a range of versions: {text!r}") from None

    def marker(self) -> str | None:
        marker = self.get("marker", str)
        parse_condition(marker, {})
        return marker

    def markers(self, key: str) -> tuple[str, ...]:
        markers = self.items(key, str)
        for marker in markers:
            parse_condition(marker, {})
        return tuple(markers)


def normalised(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InvalidLock(f"{name!r} is not a name")
    return canonicalize_name(name)
