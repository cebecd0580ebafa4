"""A finding is one cause, with where it is, for which targets, and what to do."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from wheelproof.model.errors import UsageError, WheelproofError
from wheelproof.model.targets import Target

Severity = Literal["error", "warning"]


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        if self.line:
            return f"{self.file}:{self.line}"
        return self.file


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
        """The same finding, for these targets instead."""
        return replace(self, targets=tuple(map(str, targets)))

    def fails(self, *, strict: bool) -> bool:
        """Whether this fails a run, unless it is ignored."""
        return strict or self.severity == "error"


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Make one of findings that differ only in their targets."""
    targets: dict[Finding, set[str]] = {}
    for finding in findings:
        labels = targets.setdefault(finding.on(), set())
        labels.update(finding.targets)
    return [finding.on(*sorted(labels, key=target_order)) for finding, labels in targets.items()]


@functools.cache
def labelled_target(label: str) -> Target | None:
    """The target that a report's label stands for. A report of another release may hold labels unknown to this one."""

    try:
        target = Target.parse(label)
    except UsageError:
        return None
    if str(target) != label:
        return None  # reports are compared by label, so another spelling is another target
    return target


def target_order(label: str) -> tuple[int, str]:
    """Sort key for a target's label: 3.9 comes before 3.10, and unknown labels before both."""
    target = labelled_target(label)
    if target is None:
        return 0, label
    return target.python.minor, label


@dataclass(frozen=True)
class IgnoreRule:
    """One entry of the `ignore` setting."""

    code: str
    reason: str
    package: str | None = None
    module: str | None = None

    def matches(self, finding: Finding) -> bool:
        if finding.code != self.code:
            return False
        if self.package not in (None, finding.package):
            return False
        if not self.module:
            return True
        return covers_module(self.module, finding.module or "")


def covers_module(pattern: str, module: str) -> bool:
    """A pattern with `*` wildcards covers the modules that it matches, and everything inside them."""
    return fnmatchcase(module, pattern) or fnmatchcase(module, f"{pattern}.*")


class Defect(WheelproofError):
    """Findings that leave the current step nothing to go on with."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("; ".join(finding.message for finding in findings))
        self.findings = findings

    def in_file(self, file: str | None) -> Defect:
        """The same findings, in a file of this name. A built file's own path is a temporary one."""
        return Defect(*(replace(finding, file=file) for finding in self.findings))
