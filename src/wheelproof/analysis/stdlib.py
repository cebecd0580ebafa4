"""What the standard library has on each target.

Each answer is True, False, or None where it is not certain: it depends on how Python was built, on the patch release,
or the table does not list it. scripts/generate_stdlib.py writes stdlib.txt, whose first lines describe its format.
"""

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
class _Section:
    """A module's part of the table."""

    heading: str
    body: str

    @functools.cached_property
    def marks(self) -> Marks:
        return dict(zip(PLATFORMS, self.heading.split(), strict=True))


@functools.cache
def _sections() -> Mapping[str, _Section]:
    text = resources.files(__package__).joinpath("stdlib.txt").read_text(encoding="utf-8")
    sections = {}
    for part in text.split("\n[")[1:]:
        first_line, _, body = part.partition("\n")
        module, _, heading = first_line.partition("]")
        sections[module] = _Section(heading, body)
    return sections


@functools.cache
def _entries(module: str) -> Mapping[str, Marks]:
    section = _sections().get(module)
    if section is None:
        return {}
    found: dict[str, Marks] = {}
    for line in section.body.splitlines():
        words = line.split()
        marks = dict(zip(PLATFORMS, words, strict=False))
        found.update(dict.fromkeys(words[len(PLATFORMS) :], marks))
    return found


def _answer(marks: Marks, target: Target) -> bool | None:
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


def is_standard(module: str) -> bool:
    """Whether any Python has this module, on any platform."""
    return module in _sections()


def has_module(module: str, target: Target) -> bool | None:
    """Whether importing it works there. `pty` is shipped on Windows, but cannot be imported."""
    parent, _, _ = module.rpartition(".")
    if parent and has_module(parent, target) is False:
        return False
    section = _sections().get(module)
    if section is None:
        return None
    return _answer(section.marks, target)


def has_name(module: str, name: str, target: Target) -> bool | None:
    """Whether `from module import name` works there. The name may be a submodule."""
    marks = _entries(module).get(name)
    if marks is None:
        submodule = f"{module}.{name}"
        return has_module(submodule, target) if submodule in _sections() else None
    if has_module(module, target) is False:
        return False
    return _answer(marks, target)


def is_subscriptable(module: str, name: str, target: Target) -> bool | None:
    """Whether a class takes `[...]` there. Only classes on which the targets differ are listed."""
    return has_entry(module, name + SUBSCRIPT, target)


def has_attribute(module: str, class_name: str, attribute: str, target: Target) -> bool | None:
    """Whether the class itself has it there. Only attributes on which the targets differ are listed."""
    return has_entry(module, f"{class_name}.{attribute}", target)


def takes_keyword(module: str, function: str, keyword: str, target: Target) -> bool | None:
    """Whether a function, a class or a `Class.method` takes it there. Only those on which targets differ are listed."""
    return has_entry(module, f"{function}({keyword})", target)


def is_listed(module: str, entry: str) -> bool:
    """Whether the table speaks for an entry, if only to say that it is not certain."""
    return entry in _entries(module) or f"{module}.{entry}" in _sections()


def has_entry(module: str, entry: str, target: Target) -> bool | None:
    marks = _entries(module).get(entry)
    if marks is None:
        return None
    return _answer(marks, target)
