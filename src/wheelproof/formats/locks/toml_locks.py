"""What reading any lock in TOML takes: its packages with their lines, and one error that says where a fault is."""

import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.lines import credentials_in
from wheelproof.formats.locks.toml_fields import Table
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Place
from wheelproof.model.locks import Lock
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import decode_text, shown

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
