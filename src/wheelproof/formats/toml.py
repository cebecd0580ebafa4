"""Reading the fields of a TOML table, or a whole lock, so that a wrong one gives one error that says where it is."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.formats.lines import DIGEST_LENGTHS, credentials_in
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Place
from wheelproof.model.locks import Lock
from wheelproof.system.files import decode_text, shown
from wheelproof.system.secrets import one_line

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


_SYNTAX_ERROR_PLACE = re.compile(r"\(at line (\d+), column \d+\)$")


class MalformedLock(ValueError):
    """A fault in a lock, with the line of the package that has it."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


def read_toml_lock(path: Path, data: bytes, kind: str, build: Callable[[Path, Table, list[Table]], Lock]) -> Lock:
    """Give `build` the document and its packages. If either is malformed, the lock has one problem and no pins."""
    file = shown(path)
    try:
        text = decode_text(data)
        document = Table(tomllib.loads(text))
        lock = build(path, document, packages_of(document, text))
    except (ValueError, RecursionError) as error:
        message = f"{file} cannot be read as a {kind}: {one_line(str(error))}"
        return Lock(file, problems=(Rule.LOCK_INVALID.at(Place(file, line_of(error)), message),))
    return replace(lock, problems=(*lock.problems, *credentials_in(text, file)))


@contextmanager
def inside(package: Table) -> Iterator[None]:
    """Give the package's name and line to an error in its fields."""
    try:
        yield
    except ValueError as error:
        name = package.values.get("name") or "a package"
        raise MalformedLock(f"in {name}, {error}", package.line) from None


def check_format(metadata: Table, key: str, *, major: int, relock: str) -> None:
    """Raise ValueError unless the lock's format has this major version."""
    stated = metadata.required(key)
    found = re.fullmatch(r"(\d{1,9})(\.\d+)*", stated)
    if not found:
        raise ValueError(f"{key} {stated!r} is not a version")
    if int(found[1]) < major:
        raise ValueError(f"{key} {stated} is older than {major}.x; write it again with `{relock}`")
    if int(found[1]) > major:
        raise ValueError(f"{key} {stated} is newer than {major}.x; upgrade wheelproof")


def sibling_pyproject(lock: Path) -> Table:
    """The pyproject.toml beside a lock. Empty if there is none that can be read, since a lock may be given alone."""
    try:
        return Table(tomllib.loads(decode_text(lock.with_name("pyproject.toml").read_bytes())))
    except (OSError, ValueError, RecursionError):
        return Table({})


def packages_of(document: Table, text: str) -> list[Table]:
    """The `[[package]]` tables, each with its line."""
    lines = heading_lines(text, "package")
    return [Table(package.values, line=next(lines, None)) for package in document.tables("package")]


def heading_lines(text: str, key: str) -> Iterator[int]:
    """The number of each line that starts a `[[key]]` table. tomllib keeps no positions."""
    heading = re.compile(rf"\s*\[\[\s*{key}\s*\]\]")
    for number, line in enumerate(text.split("\n"), 1):
        if heading.match(line):
            yield number


def line_of(error: Exception) -> int | None:
    """The line of a syntax error, or of the package that has a wrong field."""
    if isinstance(error, MalformedLock):
        return error.line
    if found := _SYNTAX_ERROR_PLACE.search(str(error)):
        return int(found[1])
    return None
