"""A finding is one cause, with where it is, for which targets, and what to do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Finding:
    """`message` stands alone and names its subject. A field that does not apply is None, or empty for `targets`."""

    code: str
    severity: Severity
    message: str
    hint: str | None = None
    package: str | None = None
    module: str | None = None
    targets: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None

    def on(self, *targets: object) -> Finding:
        return replace(self, targets=tuple(map(str, targets)))


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Make one of findings that differ only in their targets."""
    targets: dict[Finding, dict[str, None]] = {}
    for finding in findings:
        targets.setdefault(finding.on(), {}).update(dict.fromkeys(finding.targets))
    return [finding.on(*sorted(names, key=target_order)) for finding, names in targets.items()]


def target_order(target: str) -> tuple[int, str]:
    """Sorts 3.9 before 3.10."""
    minor = target.partition(".")[2].partition(" ")[0].partition(".")[0].rstrip("t")
    return int(minor) if minor.isdecimal() else 0, target


@dataclass(frozen=True)
class IgnoreRule:
    """One entry of the `ignore` setting."""

    code: str
    reason: str
    package: str | None = None
    module: str | None = None

    def matches(self, finding: Finding) -> bool:
        is_module = not self.module or covers_module(self.module, finding.module or "")
        return finding.code == self.code and self.package in (None, finding.package) and is_module


def covers_module(pattern: str, module: str) -> bool:
    """A pattern with `*` wildcards covers the modules that it matches, and everything inside them."""
    return fnmatchcase(module, pattern) or fnmatchcase(module, f"{pattern}.*")
