"""Reading table.txt, whose first lines describe its format. A module's entries are parsed when they are asked for."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources

from wheelproof.model.targets import OLDEST_MINOR, Target

NEWEST_MINOR = 15
PLATFORMS = ("linux", "darwin", "win32")
HAS = "+"
LACKS = "-"
UNSURE = "?"
SUBSCRIPT = "[]"

Marks = Mapping[str, str]  # for each platform, a mark for each Python


@dataclass(frozen=True)
class Section:
    """A module's part of the table."""

    heading: str
    body: str

    @functools.cached_property
    def marks(self) -> Marks:
        return dict(zip(PLATFORMS, self.heading.split(), strict=True))


@functools.cache
def modules() -> Mapping[str, Section]:
    text = resources.files(__package__).joinpath("table.txt").read_text(encoding="utf-8")
    sections = {}
    for part in text.split("\n[")[1:]:
        first_line, _, body = part.partition("\n")
        module, _, heading = first_line.partition("]")
        sections[module] = Section(heading, body)
    return sections


@functools.cache
def entries(module: str) -> Mapping[str, Marks]:
    section = modules().get(module)
    if section is None:
        return {}
    found: dict[str, Marks] = {}
    for line in section.body.splitlines():
        words = line.split()
        marks = dict(zip(PLATFORMS, words, strict=False))
        found.update(dict.fromkeys(words[len(PLATFORMS) :], marks))
    return found


def answer(marks: Marks, target: Target) -> bool | None:
    by_python = marks[target.platform.sys_platform]
    if target.python.minor > NEWEST_MINOR:
        return False if _was_removed(marks) else None
    mark = by_python[target.python.minor - OLDEST_MINOR]
    if mark == UNSURE:
        return None
    return mark == HAS


def _was_removed(marks: Marks) -> bool:
    """Whether the newest Python lacks it on every platform. A later one will not bring it back."""
    return all(by_python.endswith(LACKS) for by_python in marks.values())
