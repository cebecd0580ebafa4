"""What reading a requirements file yields."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import Option
from wheelproof.model.origins import FolderOrigin, GitOrigin, is_hashable
from wheelproof.model.pins import Requirement
from wheelproof.model.via import Via
from wheelproof.system.excerpts import one_line

Location = Path | str  # a path, or the URL of a remote include


class RefusedLine(Exception):
    """pip would refuse or misread the line."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


@dataclass(frozen=True)
class Entry:
    """One requirement's line. The name is empty for a folder or a repository that does not state one."""

    requirement: Requirement
    file: Location
    hashes: frozenset[str] = frozenset()
    is_constraint: bool = False
    via: tuple[Via, ...] = ()
    is_faulty: bool = False  # it has a finding, and is kept so that the name still counts as present
    text: str = ""  # as written, for a folder or a repository
    comments: tuple[str, ...] = ()  # under a folder's or a repository's line

    @property
    def counts_as_present(self) -> bool:
        """Whether the line accounts for a package. A faulty one does only if it requires a package by name."""
        if not self.is_faulty:
            return True
        return bool(self.requirement.name) and not self.is_constraint


class Include(NamedTuple):
    """The file that a -r or -c line names."""

    path: Path
    is_constraint: bool


@dataclass
class RequirementsFile:
    """A file together with those that it includes."""

    entries: list[Entry] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    deferred: list[Include] = field(default_factory=list)  # left unread
    text: str = ""  # of the first file


def unhashable_problems(entries: Iterable[Entry]) -> list[Finding]:
    """A finding for each editable, folder or version control entry, since no hashed lock can hold one."""
    hint = "build a wheel from it and supply that with --find-links or --wheel, or use an archive's URL"
    problems = []
    for entry in entries:
        if not is_hashable(entry.requirement.origin):
            message = f"{one_line(entry.text, 120)} is {_kind(entry.requirement)}, which cannot be hashed"
            problems.append(Rule.LOCK_INVALID.at(entry.requirement.place, message, hint))
    return problems


def _kind(requirement: Requirement) -> str:
    match requirement.origin:
        case FolderOrigin(is_editable=True) | GitOrigin(is_editable=True):
            return "an editable requirement"
        case GitOrigin():
            return "a version control URL"
        case _:
            return "a folder"
