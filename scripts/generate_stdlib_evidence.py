"""Deciding what is certain, from what real interpreters showed and what typeshed declares.

A wrong "lacks" fails a healthy wheel, so any doubt gives "unsure".
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import generate_stdlib_typeshed as typeshed
from generate_stdlib_typeshed import Cell

from wheelproof.analysis.stdlib import HAS, LACKS, NEWEST_MINOR, PLATFORMS, UNSURE
from wheelproof.model.targets import OLDEST_MINOR

MINORS = range(OLDEST_MINOR, NEWEST_MINOR + 1)
CELLS = [Cell(platform, minor) for platform in PLATFORMS for minor in MINORS]

# Extensions that a build has only if it found their library, or was configured for them.
OPTIONAL = frozenset(
    "_blake2 _bz2 _ctypes _decimal _hashlib _hmac _lzma _md5 _sha1 _sha2 _sha256 _sha3 _sha512 _sqlite3 _ssl _tkinter "
    "_uuid _zstd zlib _msi _remote_debugging".split()
)
OPTIONAL_ON_UNIX = frozenset("_crypt _curses _curses_panel _dbm _gdbm nis ossaudiodev readline spwd".split())
# Packages whose names come from the system's headers and libraries, or from how Python was configured.
CONFIGURED = frozenset(
    "codecs ctypes curses dbm decimal errno faulthandler fcntl grp hashlib locale lzma mmap msvcrt nis nt os "
    "ossaudiodev posix pwd pyexpat readline resource select selectors signal socket sqlite3 ssl stat sys syslog "
    "termios thread time tkinter tty uuid winapi winreg zlib zstd multiprocessing posixsubprocess".split()
)

Marks = dict[Cell, str]


def agreed(answers: Iterable[bool | None]) -> str:
    """The mark for what several builds of one Python showed."""
    distinct = set(answers)
    if distinct == {True}:
        return HAS
    if distinct == {False}:
        return LACKS
    return UNSURE


def is_optional(module: str, platform: str) -> bool:
    return module in OPTIONAL or (module in OPTIONAL_ON_UNIX and platform != "win32")


def is_configured(module: str) -> bool:
    if module == "os.path":
        return False
    return module.partition(".")[0].lstrip("_") in CONFIGURED


def keyword_marks(seen: Mapping[Cell, str], declared: frozenset[Cell], *, is_configured: bool) -> Marks:
    """The marks of a keyword. `seen` has the cells where an interpreter has the callable.

    Platforms that disagree on one Python may only differ in their patch release, so all of them are unsure there.
    Or they have different callables, such as `tempfile.TemporaryFile`, so nothing follows for the unseen cells.
    """
    by_minor = {minor: [mark for cell, mark in seen.items() if cell.minor == minor] for minor in MINORS}
    compared = [set(marks) - {UNSURE} for marks in by_minor.values() if len(marks) > 1]
    is_portable = {HAS, LACKS} not in compared and (bool(compared) or not is_configured)
    marks = dict.fromkeys(CELLS, UNSURE)
    for cell in CELLS:
        shown = set(by_minor[cell.minor])
        if len(shown) == 1 and (cell in seen or is_portable) and not (shown == {LACKS} and cell in declared):
            marks[cell] = shown.pop()
    return marks


@dataclass(frozen=True)
class Evidence:
    """All that is known about one module, or one entry of a module."""

    seen: Mapping[Cell, str]  # by real interpreters
    declared: frozenset[Cell]  # by typeshed
    is_configured: bool = False
    is_module: bool = False  # typeshed declares modules that cannot be imported, such as curses on Windows

    def marks(self) -> Marks:
        marks = {cell: self._where_seen(cell) for cell in self.seen}
        for cell in CELLS:
            if cell not in self.seen:
                marks[cell] = self._where_unseen(cell, marks)
        return marks

    def _where_seen(self, cell: Cell) -> str:
        if self.is_module or self.seen[cell] != LACKS:
            return self.seen[cell]
        if not self.declared:
            return UNSURE if self.is_configured else LACKS
        if cell not in self.declared or self._is_added_before_typeshed(cell):
            return LACKS
        return UNSURE

    def _is_added_before_typeshed(self, cell: Cell) -> bool:
        """Whether it came after this Python, but too long ago for typeshed to say so."""
        if cell.minor >= typeshed.OLDEST_MINOR:
            return False
        later = self.seen.get(Cell(cell.platform, typeshed.OLDEST_MINOR))
        if later is not None and later == LACKS:
            return False
        return set(self._seen_on(cell.minor)) == {LACKS} and self._is_ever_seen()

    def _where_unseen(self, cell: Cell, marks: Marks) -> str:
        if self._is_as_before(cell):
            return marks[Cell(cell.platform, cell.minor - 1)]
        elsewhere = {marks[other] for other in self.seen if other.minor == cell.minor}
        if self._is_for_other_platforms(cell):
            return LACKS
        if elsewhere == {LACKS} and self._goes_by_version(cell):
            return LACKS
        if self._is_overstated(cell):
            return UNSURE
        if cell in self.declared and (marks.get(Cell("linux", cell.minor)) == HAS or self._is_only_declared_for(cell)):
            return HAS
        if elsewhere == {HAS} and not self.is_configured:
            return HAS
        return UNSURE

    def _is_as_before(self, cell: Cell) -> bool:
        """Whether the Python before was seen on this platform, and neither Linux nor typeshed shows a change since."""
        before = Cell(cell.platform, cell.minor - 1)
        if before not in self.seen or cell.minor <= typeshed.OLDEST_MINOR:
            return False
        is_same_on_linux = self.seen.get(Cell("linux", cell.minor)) == self.seen.get(Cell("linux", before.minor))
        return is_same_on_linux and (cell in self.declared) == (before in self.declared)

    def _is_for_other_platforms(self, cell: Cell) -> bool:
        """Whether typeshed keeps it from this platform, and no interpreter shows that it leaves things out."""
        if cell in self.declared or not any(other.minor == cell.minor for other in self.declared):
            return False
        return all(other in self.declared for other, mark in self.seen.items() if mark != LACKS)

    def _goes_by_version(self, cell: Cell) -> bool:
        """Whether what the other platforms lack on this Python is lacking here too."""
        if not self.declared:
            return any(mark != LACKS for other, mark in self.seen.items() if other.platform == "linux")
        if cell not in self.declared:
            return True
        return cell.minor < typeshed.OLDEST_MINOR and Cell("linux", cell.minor) in self.declared

    def _is_overstated(self, cell: Cell) -> bool:
        """Whether an interpreter of this platform lacked it where Linux had it."""
        lacking = [other for other, mark in self.seen.items() if other.platform == cell.platform and mark == LACKS]
        newest = max(lacking, default=None)
        return newest is not None and self.seen.get(Cell("linux", newest.minor)) == HAS

    def _is_only_declared_for(self, cell: Cell) -> bool:
        return cell.minor >= typeshed.OLDEST_MINOR and Cell("linux", cell.minor) not in self.declared

    def _seen_on(self, minor: int) -> list[str]:
        return [mark for cell, mark in self.seen.items() if cell.minor == minor]

    def _is_ever_seen(self) -> bool:
        return any(mark != LACKS for mark in self.seen.values())
