"""A finding is one cause, with where it is, for which targets, and what to do."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from wheelproof.model.errors import UsageError, WheelproofError
from wheelproof.model.targets import Target
from wheelproof.model.text import command_line

Severity = Literal["error", "warning"]  # the graver sorts first
LOCK = ("wheelproof", "lock")


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        if self.line:
            return f"{self.file}:{self.line}"
        return self.file


class Absence(NamedTuple):
    """The cause of whatever goes wrong for lack of a path in a wheel."""

    project: str
    path: str


@dataclass(frozen=True)
class Fix:
    """What to do. The command stays a list of words until it is shown, in the place of the text's `{}`."""

    text: str
    command: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text.replace("{}", f"`{command_line(self.command)}`") if self.command else self.text

    @property
    def relocks(self) -> bool:
        return self.command[:2] == LOCK

    def naming(self, package: str | None) -> Fix:
        """The fix, with the package wherever it says NAME."""
        name = package or "NAME"
        return Fix(self.text.replace("NAME", name), tuple(name if word == "NAME" else word for word in self.command))


def relock(text: str, *arguments: str) -> Fix:
    """A fix that runs `wheelproof lock`."""
    return Fix(text, (*LOCK, *arguments))


@dataclass(frozen=True)
class Finding:
    """`message` stands alone and names its subject. A field that does not apply is None, or empty for `targets`."""

    code: str
    severity: Severity
    message: str
    hint: str | None = None  # the fix, as it is shown
    package: str | None = None
    module: str | None = None
    targets: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None
    fix: Fix | None = field(default=None, compare=False, repr=False)
    cause: Any = field(default=None, compare=False, repr=False)  # given where other checks may find it too

    def on(self, *targets: object) -> Finding:
        """The same finding, for these targets instead."""
        return replace(self, targets=tuple(map(str, targets)))

    def with_fix(self, fix: Fix) -> Finding:
        return replace(self, hint=str(fix), fix=fix)

    def as_warning(self) -> Finding:
        return replace(self, severity="warning")

    def fails(self, *, strict: bool) -> bool:
        """Whether this fails a run, unless it is ignored."""
        return strict or self.severity == "error"

    @property
    def identity(self) -> Hashable:
        """What findings of one cause share. With no cause given, that is all that they say."""
        return self.cause or (self.code, self.message, self.hint, self.package, self.module, self.file, self.line)


def by_cause(findings: Iterable[Finding]) -> dict[Hashable, Finding]:
    """One finding for each cause, with all its targets. It is worded as the first error, or else the first warning."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.identity, []).append(finding)
    chosen = {}
    for identity, group in groups.items():
        targets = {label for finding in group for label in finding.targets}
        chosen[identity] = min(group, key=lambda finding: finding.severity).on(*sorted(targets, key=target_order))
    return chosen


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Make one of the findings that have one cause, and of those that then read the same."""
    return list(by_cause(replace(finding, cause=None) for finding in by_cause(findings).values()).values())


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


def codes_of(findings: Iterable[Finding]) -> str:
    return ", ".join(dict.fromkeys(finding.code for finding in findings))
