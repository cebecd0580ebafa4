"""A report's claims as people read them: one row for the subjects that had the same outcome."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wheelproof.model.report import Claim
from wheelproof.model.text import inert, some

MARKS = {"passed": "ok", "failed": "FAIL", "incomplete": "?", "skipped": "-"}
GAP = "  "
_USUAL_SUBJECT = 22  # four Pythons
_WIDEST_SUBJECT = 32
_NARROWEST_COLUMN = 12
_LONGEST_LIST = 3 * _USUAL_SUBJECT


class ClaimRow(NamedTuple):
    """The subjects of like claims, with the first of those claims."""

    first: Claim
    subjects: list[str]

    @property
    def subject_text(self) -> str:
        """The subjects. A long list is cut short, unless they need attention."""
        if self.first.status in ("failed", "incomplete"):
            return ", ".join(self.subjects)
        limit = len(self.subjects)
        while limit > 1 and len(some(self.subjects, limit)) > _LONGEST_LIST:
            limit -= 1
        return some(self.subjects, limit)

    @property
    def detail(self) -> str:
        """The reason, except for an outage, which is given in full outside the table."""
        if self.first.status == "incomplete":
            return "could not be checked"
        return self.first.reason or ""


class Cells(NamedTuple):
    mark: str
    claim: str
    subject: str
    how: str
    detail: str


class TableLine(NamedTuple):
    """One line of the table, with its cells padded. The line of titles has no claim."""

    cells: Cells
    claim: Claim | None

    def __str__(self) -> str:
        return GAP.join(self.cells).rstrip()


_TITLES = Cells("", "claim", "subject", "how", "detail")


def rows_by_project(claims: Iterable[Claim]) -> dict[str, list[ClaimRow]]:
    """Each project's rows. Among the claims of one kind, those that ran come first."""
    rows: dict[tuple[object, ...], ClaimRow] = {}
    for claim in claims:
        key = claim.package, claim.claim, claim.how, claim.status, claim.reason
        rows.setdefault(key, ClaimRow(claim, [])).subjects.append(claim.subject)
    projects: dict[str, list[ClaimRow]] = {}
    for (project, _), of_a_kind in itertools.groupby(rows.values(), _project_and_kind):
        ran_first = sorted(of_a_kind, key=lambda row: row.first.how != "ran")
        projects.setdefault(project or "", []).extend(ran_first)
    return projects


def _project_and_kind(row: ClaimRow) -> tuple[str | None, str]:
    return row.first.package, row.first.claim


def outage_lines(claims: Iterable[Claim]) -> Iterator[str]:
    """One line for each reason that a project's claims are incomplete for, since one outage stops many claims."""
    incomplete = [claim for claim in claims if claim.status == "incomplete"]
    for project, rows in rows_by_project(incomplete).items():
        names: dict[str | None, list[str]] = {}
        for row in rows:
            names.setdefault(row.first.reason, []).append(f"{row.first.claim} {row.subject_text}")
        for reason, stopped in names.items():
            line = f"{project} ({'; '.join(stopped)})".lstrip()
            yield f"{line}: {reason or 'no reason was given'}"


def table_lines(rows: Sequence[ClaimRow], width: int) -> Iterator[TableLine]:
    """Lay one project's rows out in columns, wrapping subjects and details to fit the width."""
    body = list(map(_cells, rows))
    widths = _column_widths([_TITLES, *body], width)
    for cells in _wrapped(_TITLES, widths):
        yield TableLine(cells, None)
    for row, unwrapped in zip(rows, body, strict=True):
        for cells in _wrapped(unwrapped, widths):
            yield TableLine(cells, row.first)


def _cells(row: ClaimRow) -> Cells:
    claim = row.first
    texts = [MARKS[claim.status], claim.claim, row.subject_text, claim.how, row.detail]
    return Cells(*(" ".join(inert(text).split()) for text in texts))


def _column_widths(table: Sequence[Cells], width: int) -> list[int]:
    """Three columns never wrap. The subject and the detail share the room that those leave."""
    mark = _longest(cells.mark for cells in table)
    claim = _longest(cells.claim for cells in table)
    how = _longest(cells.how for cells in table)
    gaps = len(GAP) * (len(_TITLES) - 1)
    room = width - mark - claim - how - gaps
    subject = _subject_width([cells.subject for cells in table], room)
    detail = max(room - subject, _NARROWEST_COLUMN)
    return [mark, claim, subject, how, detail]


def _subject_width(subjects: Sequence[str], room: int) -> int:
    """The usual width, or more for a word that would otherwise be cut, as far as the detail's column allows."""
    words = " ".join(subjects).split()
    wanted = max(_USUAL_SUBJECT, _longest(words))
    available = max(room - _NARROWEST_COLUMN, _NARROWEST_COLUMN)
    return min(_longest(subjects), wanted, available, _WIDEST_SUBJECT)


def _longest(texts: Iterable[str]) -> int:
    return max(map(len, texts))


def _wrapped(cells: Cells, widths: Sequence[int]) -> Iterator[Cells]:
    columns = [textwrap.wrap(text, width, break_on_hyphens=False) for text, width in zip(cells, widths, strict=True)]
    for parts in itertools.zip_longest(*columns, fillvalue=""):
        yield Cells(*map(str.ljust, parts, widths))
