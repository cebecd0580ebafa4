"""What building each package asks for: as its pyproject.toml states it, and as the build lock's comments record it."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from wheelproof.model.pins import parse_requirement
from wheelproof.model.text import without_login

TITLE = "# These are the build requirements of:"
_DEFAULT_REQUIRES = ("setuptools>=40.8.0",)  # what pip and `build` assume
_UNASKED = "#     its backend gave no answer"
_SUBJECT = re.compile(r"#   (\S.*)")
_REQUIREMENT = re.compile(r"#     (requires|backend adds) (.+)")


@dataclass(frozen=True)
class BuildRequirements:
    """What one project or sdist needs for its build."""

    stated: tuple[str, ...] = ()  # in `build-system.requires`
    added: tuple[str, ...] = ()  # by the backend's `get_requires_for_build_*` hooks
    is_complete: bool = False  # the backend has answered


def stated_requirements(pyproject: bytes) -> tuple[str, ...]:
    """The `build-system.requires` in this text, or the default. Raises ValueError if no build could use them."""
    try:
        table = tomllib.loads(pyproject.decode("utf-8")).get("build-system")
    except RecursionError:
        raise ValueError("its values are nested too deeply") from None
    if table is None:
        return _DEFAULT_REQUIRES
    match table:
        case {"requires": list(requires)} if all(isinstance(text, str) for text in requires):
            return normalised(requires)
    raise ValueError("build-system.requires must be a list of strings")


def normalised(requirements: Iterable[str]) -> tuple[str, ...]:
    """The requirements in one spelling and order, with no login. Raises ValueError for one that is invalid."""
    spellings = set()
    for text in requirements:
        try:
            requirement = parse_requirement(text.strip())
        except ValueError as error:
            raise ValueError(f"{text!r} is not a requirement: {error}") from None
        spelling = requirement.with_marker
        if archive := requirement.archive:
            spelling = spelling.replace(archive.written, without_login(archive.written))
        spellings.add(spelling)
    return tuple(sorted(spellings))


def with_record(lock_text: str, record: Mapping[str, BuildRequirements]) -> str:
    """The lock's text, with the record as the last comments of its header."""
    comments = ["#", TITLE]
    for subject, requirements in sorted(record.items()):
        comments.append(f"#   {subject}")
        comments.extend(f"#     requires {text}" for text in requirements.stated)
        comments.extend(f"#     backend adds {text}" for text in requirements.added)
        if not requirements.is_complete:
            comments.append(_UNASKED)
    header, gap, body = lock_text.partition("\n\n")
    return "\n".join([header.rstrip("\n"), *comments]) + (gap or "\n") + body


def read_record(lock_text: str) -> dict[str, BuildRequirements]:
    """The record in a lock, by subject. A damaged one counts as empty, so that locking writes it anew."""
    _, _, rest = lock_text.partition(TITLE)
    record: dict[str, BuildRequirements] = {}
    subject = ""
    try:
        for line in rest.splitlines()[1:]:
            if not line.startswith("#"):
                break
            if named := _SUBJECT.fullmatch(line):
                subject = named[1]
                record[subject] = BuildRequirements(is_complete=True)
            else:
                record[subject] = _with_line(record[subject], line)
    except (KeyError, ValueError):
        return {}
    return record


def _with_line(requirements: BuildRequirements, line: str) -> BuildRequirements:
    if line == _UNASKED:
        return replace(requirements, is_complete=False)
    found = _REQUIREMENT.fullmatch(line)
    if not found:
        raise ValueError(line)
    if found[1] == "requires":
        return replace(requirements, stated=normalised([*requirements.stated, found[2]]))
    return replace(requirements, added=normalised([*requirements.added, found[2]]))
