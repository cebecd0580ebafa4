"""The settings whose values are tables: `ignore`, `skip`, `locks` and `sources`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wheelproof.model.text import nearest
from wheelproof.project.values import URL, ValueType, many, path, table, text
from wheelproof.system.excerpts import one_line

if TYPE_CHECKING:
    from wheelproof.model.findings import IgnoreRule
    from wheelproof.project.layout import LockSpec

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
    from packaging.utils import canonicalize_name

    from wheelproof.model.catalogue import RULES
    from wheelproof.model.findings import IgnoreRule

    entry = table(value, base, _IGNORE_KEYS, required=("code", "reason"))
    code = entry["code"]
    if code not in RULES:
        raise ValueError(f"there is no finding {code}; did you mean {nearest(code, RULES)}?")
    if "package" in entry:
        entry["package"] = canonicalize_name(entry["package"])
    return IgnoreRule(**entry)


def _skip(value: Any, base: Path) -> SkipRule:
    return SkipRule(**table(value, base, _SKIP_KEYS, required=("module", "reason")))


def _locks(value: Any, base: Path) -> tuple[LockSpec, ...]:
    from wheelproof.project.layout import LockSpec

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
    from packaging.utils import canonicalize_name

    if not isinstance(value, dict):
        raise ValueError(f'expected a table such as {{ NAME = "URL" }}, not {one_line(repr(value), 60)}')
    return tuple((canonicalize_name(name), URL.parse(where, base)) for name, where in value.items())


IGNORES = ValueType(many(_ignore), "Sequence[dict[str, str]]", is_list=True)
SKIPS = ValueType(many(_skip), "Sequence[dict[str, str]]", is_list=True)
LOCKS = ValueType(_locks, "dict[str, dict[str, Paths]]")

SOURCES = ValueType(_sources, "dict[str, StrPath]")
