"""The types of value that a setting can have, and how each is parsed.

A value comes from TOML, a flag, a variable or a keyword argument. A parser raises ValueError for one that is wrong.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import RULES
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import IgnoreRule
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Platform, Python
from wheelproof.model.text import nearest
from wheelproof.project.layout import LockSpec
from wheelproof.system.files import absolute
from wheelproof.system.secrets import one_line

Parser = Callable[[Any, Path], Any]  # takes the value, and the folder that its paths are relative to
ENGINES = ("auto", "pip-tools", "uv")
_BYTES_IN = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SPANS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
# Besides ISO 8601. None has both the day and the month as numbers before the year, which could be either way round.
_DATE_SPELLINGS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
# A backslash before a name or at the end. Quoted text and real escapes come first, so that they are skipped.
_PATH_SEPARATOR = r"""(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\[^\w.]|(?P<separator>\\)"""


@dataclass(frozen=True)
class ValueType:
    parse: Parser
    annotation: str  # of the keyword argument, in Options
    is_list: bool = False
    from_variable: Callable[[str], object] = str


def text(value: Any, base: Path) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError(f"expected a quoted string, not {one_line(repr(value), 60)}")
    return str(os.fspath(value))


def path(value: Any, base: Path) -> Path:
    return absolute(os.path.expanduser(text(value, base)), base)


def _url_or_path(value: Any, base: Path) -> str:
    written = text(value, base)
    if re.match(r"\w\w+:|\$", written):
        return written
    return str(path(written, base))


def _boolean(value: Any, base: Path) -> bool:
    word = str(value).lower()
    if word in ("true", "1", "yes"):
        return True
    if word in ("false", "0", "no"):
        return False
    raise ValueError(f"expected true or false, not {value!r}")


def _seconds(value: Any, base: Path) -> float:
    if not re.fullmatch(r"\d{1,7}(\.\d+)?", str(value)) or not float(value):
        raise ValueError(f"expected a positive number, not {value!r}")
    return float(value)


def _count(value: Any, base: Path) -> int:
    return max(1, int(_seconds(value, base)))


def _size(value: Any, base: Path) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]i?)?b?", str(value).lower())
    if not match:
        raise ValueError(f"expected a size such as 500KB or 1.5GiB, not {value!r}")
    number, prefix = match.groups(default="")
    return int(float(number) * _BYTES_IN[f"{prefix}b"])


def _moment(value: Any, base: Path) -> datetime:
    """Parse a point in time. A date means 00:00 UTC, and a span such as 7d means that long ago."""
    written = value.isoformat() if isinstance(value, date) else str(value)
    if span := re.fullmatch(r"(\d{1,5}) ?(h|d|w)(?:ours?|ays?|eeks?)?", written.lower()):
        count, unit = span.groups()
        return datetime.now(UTC) - int(count) * _SPANS[unit]
    for spelling in _DATE_SPELLINGS:
        with contextlib.suppress(ValueError):
            return datetime.strptime(re.sub("[-/.,]", " ", written), spelling).replace(tzinfo=UTC)
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise ValueError(
            f"expected a date such as 2025-01-31, year first, or a span such as 7d, not {written!r}"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _engine(value: Any, base: Path) -> str:
    engine = str(value).lower()
    if engine not in ENGINES:
        raise ValueError(f"expected auto, pip-tools or uv, not {value!r}")
    return engine


def _lock_name(value: Any, base: Path) -> str:
    pattern = text(value, base)
    if "{name}" not in pattern or "{python}" not in Path(pattern).name:
        raise ValueError("it must have {name}, and {python} in its last part")
    return pattern


def _release(value: Any, base: Path) -> str:
    if str(value).lower() == "latest":
        return "latest"
    return str(path(value, base))


def _python(value: Any, base: Path) -> Python:
    return Python.parse(text(value, base))


def _platform(value: Any, base: Path) -> Platform:
    return Platform.parse(text(value, base))


def _override(value: Any, base: Path) -> str:
    written = text(value, base)
    try:
        requirement = parse_requirement(written)
    except ValueError as error:
        raise ValueError(f"cannot parse {one_line(written, 80)!r}: {error}") from None
    if requirement.archive:
        raise ValueError(f"an override takes versions, not a URL: name the URL of {requirement.name} in an input")
    return written


def _shell_words(line: str) -> list[str]:
    """Split a line as a POSIX shell does, on every platform, but keep the backslashes of a Windows path."""

    def protected(match: re.Match[str]) -> str:
        if match["separator"]:
            return r"\\"
        return match[0]

    try:
        return shlex.split(re.sub(_PATH_SEPARATOR, protected, line))
    except ValueError:
        raise ValueError("a quotation mark is not closed") from None


def _command(value: Any, base: Path) -> tuple[str, ...]:
    words = _shell_words(value) if isinstance(value, str) else many(text)(value, base)
    if not words:
        raise ValueError("a command is empty")
    return tuple(words)


def many(parse: Parser) -> Parser:
    """A parser for a list of values, where one value alone will do too."""

    def parse_all(value: Any, base: Path) -> tuple[Any, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(parse(item, base) for item in items)

    return parse_all


def table(value: Any, base: Path, parsers: Mapping[str, Parser], required: Sequence[str] = ()) -> dict[str, Any]:
    """Parse a table with these keys. In the result, they have underscores for dashes."""
    if not isinstance(value, dict):
        raise ValueError(f"expected a table with {', '.join(parsers)}, not {one_line(repr(value), 60)}")
    result = {}
    for key, item in value.items():
        if key not in parsers:
            raise ValueError(f"there is no key {key}; did you mean {nearest(key, parsers)}?")
        try:
            result[key.replace("-", "_")] = parsers[key](item, base)
        except (ValueError, UsageError) as error:
            raise ValueError(f"{key}: {error}") from None
    for key in required:
        if key not in value:
            raise ValueError(f"each entry needs a {key}")
    return result


def _at_commas(variable: str) -> list[str]:
    return variable.replace(",", " ").split()


TEXT = ValueType(text, "str")
PATH = ValueType(path, "StrPath")
URL = ValueType(_url_or_path, "str")
BOOLEAN = ValueType(_boolean, "bool")
SECONDS = ValueType(_seconds, "float")
COUNT = ValueType(_count, "int")
SIZE = ValueType(_size, "str | int")
MOMENT = ValueType(_moment, "str | date")
ENGINE = ValueType(_engine, 'Literal["auto", "pip-tools", "uv"]')
LOCK_NAME = ValueType(_lock_name, "str")
RELEASE = ValueType(_release, "StrPath")
NAMES = ValueType(many(text), "Words", is_list=True, from_variable=_at_commas)
MODULES = ValueType(many(text), "Words", is_list=True)
PATHS = ValueType(many(path), "Paths", is_list=True)
URLS = ValueType(many(_url_or_path), "Paths", is_list=True, from_variable=_at_commas)
PYTHONS = ValueType(many(_python), "Words", is_list=True, from_variable=_at_commas)
PLATFORMS = ValueType(many(_platform), "Words", is_list=True, from_variable=_at_commas)
OVERRIDES = ValueType(many(_override), "Words", is_list=True)
ARGUMENTS = ValueType(many(text), "Sequence[str]", is_list=True, from_variable=_shell_words)
COMMANDS = ValueType(many(_command), "Sequence[Words]", is_list=True)


_IGNORE_KEYS = {"code": text, "package": text, "module": text, "reason": text}
_SKIP_KEYS = {"module": text, "reason": text}
_LOCK_KEYS = {
    "inputs": many(path),
    "constraints": many(path),
    "extras": many(text),
    "groups": many(text),
    "constrained-by": many(text),
    "output": path,
}


class SkipRule(NamedTuple):
    module: str  # a pattern
    reason: str


def _ignore(value: Any, base: Path) -> IgnoreRule:
    entry = table(value, base, _IGNORE_KEYS, required=("code", "reason"))
    code = entry["code"] = entry["code"].lower()
    if code not in RULES:
        raise ValueError(f"there is no finding {code}; did you mean {nearest(code, RULES)}?")
    if "package" in entry:
        entry["package"] = canonicalize_name(entry["package"])
    return IgnoreRule(**entry)


def _skip(value: Any, base: Path) -> SkipRule:
    return SkipRule(**table(value, base, _SKIP_KEYS, required=("module", "reason")))


def _locks(value: Any, base: Path) -> tuple[LockSpec, ...]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a table with NAME, not {one_line(repr(value), 60)}")
    specs = []
    for name, entry in value.items():
        try:
            specs.append(LockSpec(name, **table(entry, base, _LOCK_KEYS)))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return tuple(specs)


def _sources(value: Any, base: Path) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise ValueError(f'expected a table such as {{ NAME = "URL" }}, not {one_line(repr(value), 60)}')
    return tuple((canonicalize_name(name), URL.parse(where, base)) for name, where in value.items())


IGNORES = ValueType(many(_ignore), "Sequence[dict[str, str]]", is_list=True)
SKIPS = ValueType(many(_skip), "Sequence[dict[str, str]]", is_list=True)
LOCKS = ValueType(_locks, "dict[str, dict[str, Paths]]")

SOURCES = ValueType(_sources, "dict[str, StrPath]")


class FlagGroup(Enum):
    """Flags that commands take together."""

    TARGETS = auto()
    OUTPUT = auto()
    INDEX = auto()
    RESOLVING = auto()
    LOCKING = auto()
    VERIFYING = auto()
    TESTING = auto()
    SUITE = auto()
    PROVING = auto()


@dataclass(frozen=True)
class Flag:
    group: FlagGroup
    usage: str  # its spellings, then any placeholder: `-i --index-url URL`
    help: str


@dataclass(frozen=True)
class Declaration:
    type: ValueType
    flag: Flag | None


def setting(kind: ValueType, default: Any = None, flag: Flag | None = None) -> Any:
    """A field of Settings that users can set."""
    return field(default=default, metadata={"declaration": Declaration(kind, flag)})
