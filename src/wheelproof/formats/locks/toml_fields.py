"""Reading the fields of a TOML table, so that a wrong one gives one error that names it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.options import DIGEST_LENGTHS

HEXADECIMAL = re.compile("[0-9a-f]+")
_T = TypeVar("_T")
_KINDS = {str: "a string", int: "a whole number", bool: "true or false", list: "an array", dict: "a table"}


@dataclass(frozen=True)
class Table:
    """A TOML table. Each method raises ValueError for a value of another type, and takes a missing one as empty."""

    values: Mapping[str, Any]
    prefix: str = ""  # the keys that lead to it, for messages
    line: int | None = None

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def text(self, key: str) -> str:
        return self._typed(key, self.values.get(key, ""), str)

    def required(self, key: str) -> str:
        if not self.text(key):
            raise ValueError(f"{self.prefix}{key} is missing")
        return self.text(key)

    def flag(self, key: str) -> bool:
        return self._typed(key, self.values.get(key, False), bool)

    def number(self, key: str) -> int | None:
        if key not in self.values:
            return None
        return self._typed(key, self.values[key], int)

    def name(self, key: str = "name") -> str:
        """The normalised name of a package, an extra or a group. It must be there."""
        return canonicalize_name(self.required(key), validate=True)

    def version(self) -> Version | None:
        if "version" not in self.values:
            return None
        return Version(self.text("version"))

    def specifier(self, key: str) -> SpecifierSet:
        try:
            return SpecifierSet(self.text(key))
        except InvalidSpecifier:
            raise ValueError(f"{self.prefix}{key} is not a range of versions: {self.text(key)!r}") from None

    def table(self, key: str) -> Table:
        return Table(self._typed(key, self.values.get(key, {}), dict), f"{self.prefix}{key}.")

    def texts(self, key: str) -> list[str]:
        return [self._typed(f"{key}[]", item, str) for item in self.array(key)]

    def names(self, key: str) -> list[str]:
        """Normalised names, or patterns for names."""
        return [canonicalize_name(text) for text in self.texts(key)]

    def valid_names(self, key: str) -> tuple[str, ...]:
        return tuple(canonicalize_name(text, validate=True) for text in self.texts(key))

    def tables(self, key: str) -> list[Table]:
        prefix = f"{self.prefix}{key}."
        return [Table(self._typed(f"{key}[]", item, dict), prefix) for item in self.array(key)]

    def tables_by_name(self, key: str) -> dict[str, list[Table]]:
        """An array of tables for each extra or group."""
        table = self.table(key)
        return {canonicalize_name(name, validate=True): table.tables(name) for name in table}

    def array(self, key: str) -> list[Any]:
        return self._typed(key, self.values.get(key, []), list)

    def _typed(self, key: str, value: object, kind: type[_T]) -> _T:
        if type(value) is kind:  # to isinstance, true is a number too
            return value
        raise ValueError(f"{self.prefix}{key} must be {_KINDS[kind]}")


def digest_of(file: Table) -> str:
    """The file's hash. Empty if it is of a kind that pip does not accept, such as md5."""
    stated = file.text("hash").lower()
    algorithm, colon, digits = stated.partition(":")
    if stated and not colon:
        raise ValueError(f"the hash {stated!r} names no algorithm")
    if algorithm not in DIGEST_LENGTHS:
        return ""
    if len(digits) != DIGEST_LENGTHS[algorithm] or not HEXADECIMAL.fullmatch(digits):
        raise ValueError(f"{digits!r} is not a {algorithm} hash")
    return stated


def table_at(document: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The table under these keys. Unlike `Table`, it takes a value of another type as empty too."""
    for key in keys:
        value = document.get(key)
        if not isinstance(value, dict):
            return {}
        document = value
    return dict(document)
