"""Settings: flags first, then WHEELPROOF_* variables, then [tool.wheelproof] in pyproject.toml."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import RULES
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import IgnoreRule
from wheelproof.model.targets import Platform, Python
from wheelproof.model.text import nearest
from wheelproof.project.layout import Layout, LockSpec
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import absolute, read_toml, shown

# A parser takes a value as TOML, a flag or a variable gives it, and the folder that its paths are relative to.
Parser = Callable[[Any, Path], Any]
_UNITS = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SECONDS = {"h": 3600, "d": 86400, "w": 7 * 86400}
_RENAMED = {"platform": "platforms", "extra": "extras"}  # so that a variable can be named after its flag


def _text(value: Any, base: Path) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError(f"expected a quoted string, not {one_line(repr(value), 60)}")
    return str(os.fspath(value))


def _path(value: Any, base: Path) -> Path:
    return absolute(os.path.expanduser(_text(value, base)), base)


def _location(value: Any, base: Path) -> str:
    text = _text(value, base)
    return text if re.match(r"\w\w+:|\$", text) else str(_path(text, base))


def _flag(value: Any, base: Path) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0", "yes", "no"):
        raise ValueError(f"expected true or false, not {value!r}")
    return str(value).lower() in ("true", "1", "yes")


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
    return int(float(match[1]) * _UNITS[f"{match[2] or ''}b"])


def _moment(value: Any, base: Path) -> datetime:
    """A date means 00:00 UTC, and a span such as 7d means that long ago."""
    text = value.isoformat() if isinstance(value, date) else str(value)
    if span := re.fullmatch(r"(\d{1,5}) ?(h|d|w)(?:ours?|ays?|eeks?)?", text):
        return datetime.now(UTC) - timedelta(seconds=int(span[1]) * _SECONDS[span[2]])
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"expected a date such as 2025-01-31 or a span such as 7d, not {text!r}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _engine(value: Any, base: Path) -> str:
    if value not in ("auto", "pip-tools", "uv"):
        raise ValueError(f"expected auto, pip-tools or uv, not {value!r}")
    return str(value)


def _pattern(value: Any, base: Path) -> str:
    if "{name}" not in _text(value, base) or "{python}" not in Path(value).name:
        raise ValueError("it must have {name}, and {python} in its last part")
    return str(value)


def _command(value: Any, base: Path) -> tuple[str, ...]:
    words = shlex.split(value) if isinstance(value, str) else _many(_text)(value, base)
    if not words:
        raise ValueError("a command is empty")
    return tuple(words)


def _many(parse: Parser) -> Parser:
    def parse_all(value: Any, base: Path) -> tuple[Any, ...]:
        return tuple(parse(item, base) for item in (value if isinstance(value, list | tuple) else [value]))

    return parse_all


def _table(value: Any, base: Path, parsers: Mapping[str, Parser], *required: str) -> dict[str, Any]:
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
    if absent := [key for key in required if key not in value]:
        raise ValueError(f"each entry needs a {absent[0]}")
    return result


def _ignore(value: Any, base: Path) -> IgnoreRule:
    entry = _table(value, base, dict.fromkeys(("code", "package", "module", "reason"), _text), "code", "reason")
    if entry["code"] not in RULES:
        raise ValueError(f"there is no finding {entry['code']}; did you mean {nearest(entry['code'], RULES)}?")
    package = entry.get("package")
    return IgnoreRule(entry["code"], entry["reason"], package and canonicalize_name(package), entry.get("module"))


def _skip(value: Any, base: Path) -> tuple[str, str]:
    entry = _table(value, base, {"module": _text, "reason": _text}, "module", "reason")
    return entry["module"], entry["reason"]


def _locks(value: Any, base: Path) -> tuple[LockSpec, ...]:
    parsers = {
        **dict.fromkeys(("inputs", "constraints"), _many(_path)),
        **dict.fromkeys(("extras", "groups", "constrained-by"), _many(_text)),
        "output": _path,
    }
    names = value if isinstance(value, dict) else ["NAME"]
    tables = _table(value, base, dict.fromkeys(names, lambda item, base: _table(item, base, parsers)))
    return tuple(LockSpec(name, **tables[name.replace("-", "_")]) for name in names)


def _setting(parse: Parser, default: Any = None) -> Any:
    return field(default=default, metadata={"parse": parse})


@dataclass(frozen=True)
class Settings:
    """Each field with a parser is a key of [tool.wheelproof], spelled with dashes. docs/settings.md describes them."""

    root: Path
    # Flags narrow a check or add to a lock, where settings say what the project covers, so the two are kept apart.
    chosen_pythons: tuple[Python, ...] = ()
    chosen_platforms: tuple[Platform, ...] = ()
    chosen_extras: tuple[str, ...] = ()
    python: tuple[Python, ...] = _setting(_many(lambda value, base: Python.parse(_text(value, base))), ())
    platforms: tuple[Platform, ...] = _setting(_many(lambda value, base: Platform.parse(_text(value, base))), ())
    engine: str = _setting(_engine, "auto")
    strict: bool = _setting(_flag, False)
    ignore: tuple[IgnoreRule, ...] = _setting(_many(_ignore), ())
    jobs: int | None = _setting(_count)
    index_url: str | None = _setting(_location)
    extra_index_url: tuple[str, ...] = _setting(_many(_location), ())
    find_links: tuple[str, ...] = _setting(_many(_location), ())
    no_index: bool = _setting(_flag, False)
    offline: bool = _setting(_flag, False)
    timeout: float | None = _setting(_seconds)
    cache_dir: Path | None = _setting(_path)
    requirements_dir: Path = _setting(_path, Path("requirements"))
    lock_dir: Path = _setting(_path, Path("wheel_test"))
    lock_name: str = _setting(_pattern, "{name}_lock_{python}.txt")
    locks: tuple[LockSpec, ...] = _setting(_locks, ())
    constraints: tuple[Path, ...] = _setting(_many(_path), ())
    pre: bool = _setting(_flag, False)
    exclude_newer: datetime | None = _setting(_moment)
    only_binary: tuple[str, ...] = _setting(_many(_text), ())
    no_binary: tuple[str, ...] = _setting(_many(_text), ())
    deep: bool = _setting(_flag, False)
    audit: bool = _setting(_flag, False)
    min_age: datetime | None = _setting(_moment)
    extras: tuple[str, ...] | None = _setting(_many(_text))
    all_extras: bool = _setting(_flag, False)
    against: str | None = _setting(lambda value, base: value if value == "latest" else str(_path(value, base)))
    max_size: int | None = _setting(_size)
    auditwheel: bool = _setting(_flag, False)
    import_timeout: float = _setting(_seconds, 60.0)
    fork: bool = _setting(_flag, True)
    test_timeout: float = _setting(_seconds, 3600.0)
    api_modules: tuple[str, ...] = _setting(_many(_text), ())
    api_modules_file: str | None = _setting(_text)
    skip: tuple[tuple[str, str], ...] = _setting(_many(_skip), ())
    commands: tuple[tuple[str, ...], ...] = _setting(_many(_command), ())
    pytest_args: tuple[str, ...] = _setting(_many(_text), ())

    @property
    def layout(self) -> Layout:
        folders = self.root / self.requirements_dir, self.root / self.lock_dir
        return Layout(self.root, *folders, self.lock_name, self.locks)


PARSERS: dict[str, Parser] = {f.name.replace("_", "-"): f.metadata["parse"] for f in fields(Settings) if f.metadata}
_LISTS = ("python", "platforms", "extras", "extra-index-url", "find-links", "only-binary", "no-binary")


def load_settings(project: str | os.PathLike[str] | None, flags: Mapping[str, Any]) -> Settings:
    """`flags` has the library's keyword arguments. None, or an empty list, means that one was not given."""
    root = absolute(project) if project else _find_root(Path.cwd())
    if not root.is_dir():
        raise UsageError(f"the project folder {shown(root)} does not exist")
    path = root / "pyproject.toml"
    tools = read_toml(path).get("tool") if path.is_file() else None
    stored = _parsed(
        tools.get("wheelproof", {}) if isinstance(tools, dict) else {}, root, f"{shown(path)}: [tool.wheelproof]"
    )
    given = {key.replace("_", "-"): value for key, value in flags.items() if value not in (None, (), [])}
    chosen = _parsed(_environment(), Path.cwd(), "a WHEELPROOF_ variable") | _parsed(given, Path.cwd(), "an option")
    for key, name in (("python", "chosen_pythons"), ("platforms", "chosen_platforms"), ("extras", "chosen_extras")):
        chosen[name] = tuple(dict.fromkeys(chosen.pop(key, ())))
    return Settings(root, **{**stored, **chosen})


def _parsed(values: Any, base: Path, origin: str) -> dict[str, Any]:
    try:
        return _table(values, base, PARSERS)
    except ValueError as error:
        raise UsageError(f"{origin} is wrong: {error}") from None


def _environment() -> dict[str, Any]:
    """Variables that name no setting are left alone: scripts use the prefix for their own ends."""
    found: dict[str, Any] = {}
    for name, value in os.environ.items():
        key = name.removeprefix("WHEELPROOF_").lower().replace("_", "-")
        key = _RENAMED.get(key, key)
        if not (name.startswith("WHEELPROOF_") and key in PARSERS and value):
            continue
        if key in _LISTS:
            found[key] = value.replace(",", " ").split()
        else:
            found[key] = shlex.split(value) if key == "pytest-args" else value
    return found


def _find_root(start: Path) -> Path:
    """The nearest folder that looks like a project, without leaving the repository."""
    for folder in (start, *start.parents):
        if any((folder / name).exists() for name in ("pyproject.toml", "wheel_test", "setup.py")):
            return folder
        if (folder / ".git").exists() or (folder == start and any(folder.glob("requirements/*.in"))):
            break
    return start
