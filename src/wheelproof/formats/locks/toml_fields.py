"""Reading the fields of poetry.lock and pdm.lock, so that a wrong one gives one error that names it."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from packaging.utils import canonicalize_name

from wheelproof.formats.lines import logical_lines
from wheelproof.formats.options import DIGEST_LENGTHS
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import Lock
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import decode_text, shown

_T = TypeVar("_T")
_KINDS = {str: "a string", bool: "true or false", list: "an array", dict: "a table"}
_PACKAGE_TABLE = re.compile(r"\s*\[\[\s*package\s*\]\]")


class MalformedLock(Exception):
    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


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

    def table(self, key: str) -> Table:
        return Table(self._typed(key, self.values.get(key, {}), dict), f"{self.prefix}{key}.")

    def texts(self, key: str) -> list[str]:
        return [self._typed(f"{key}[]", item, str) for item in self.array(key)]

    def names(self, key: str) -> list[str]:
        return [canonicalize_name(text) for text in self.texts(key)]

    def tables(self, key: str) -> list[Table]:
        return [Table(self._typed(f"{key}[]", item, dict), f"{self.prefix}{key}.") for item in self.array(key)]

    def array(self, key: str) -> list[Any]:
        return self._typed(key, self.values.get(key, []), list)

    def _typed(self, key: str, value: object, kind: type[_T]) -> _T:
        if not isinstance(value, kind):
            raise ValueError(f"{self.prefix}{key} must be {_KINDS[kind]}")
        return value


def read_lock(path: Path, data: bytes, kind: str, build: Callable[[Path, Table, list[Table]], Lock]) -> Lock:
    """Give `build` the document and its packages. If either is malformed, the lock has one problem and no pins."""
    file = shown(path)
    try:
        text = decode_text(data)
        document = Table(tomllib.loads(text))
        lock = build(path, document, _packages(document, text))
    except (MalformedLock, ValueError, RecursionError) as error:
        message = f"{file} cannot be read as a {kind}: {one_line(str(error))}"
        return Lock(file, problems=(Rule.LOCK_INVALID.at(Place(file, _line_of(error)), message),))
    return replace(lock, problems=(*lock.problems, *_credentials(text, file)))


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


def name_of(package: Table) -> str:
    return canonicalize_name(package.required("name"), validate=True)


def digest_of(file: Table) -> str:
    """The file's hash. Empty if it is of a kind that pip does not accept, such as md5."""
    stated = file.text("hash").lower()
    algorithm, colon, digits = stated.partition(":")
    if stated and not colon:
        raise ValueError(f"the hash {stated!r} names no algorithm")
    if algorithm not in DIGEST_LENGTHS:
        return ""
    if not re.fullmatch(f"[0-9a-f]{{{DIGEST_LENGTHS[algorithm]}}}", digits):
        raise ValueError(f"{digits!r} is not a {algorithm} hash")
    return stated


def sibling_pyproject(lock: Path) -> Table:
    """The pyproject.toml beside a lock. Empty if there is none that can be read, since a lock may be given alone."""
    try:
        return Table(tomllib.loads(decode_text(lock.with_name("pyproject.toml").read_bytes())))
    except (OSError, ValueError, RecursionError):
        return Table({})


def _packages(document: Table, text: str) -> list[Table]:
    starts = (number for number, line in enumerate(text.split("\n"), 1) if _PACKAGE_TABLE.match(line))
    return [Table(package.values, line=next(starts, None)) for package in document.tables("package")]


def _line_of(error: Exception) -> int | None:
    if isinstance(error, MalformedLock):
        return error.line
    if found := re.search(r"\(at line (\d+), column \d+\)$", str(error)):
        return int(found[1])
    return None


def _credentials(text: str, file: str) -> list[Finding]:
    problems: list[Finding] = []
    logical_lines(text, file, problems)
    return [problem for problem in problems if problem.code == Rule.CREDENTIALS.code]
