"""The report of a run, as the library returns it and the JSON spells it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from wheelproof.model.findings import Finding

How = Literal["ran", "read", "unchecked"]
StepStatus = Literal["passed", "failed", "skipped", "incomplete"]


class ClaimKind(StrEnum):
    """In the order in which the report lists them."""

    PYTHON = "python"
    PLATFORM = "platform"
    NEWEST = "newest"
    LOWEST = "lowest"
    EXTRA = "extra"
    SCRIPT = "script"
    COMMANDS = "commands"
    TESTS = "tests"
    VERSION = "version"
    SDIST = "sdist"
    CONTENTS = "contents"
    WHEELS = "wheels"
    UPLOAD = "upload"


@dataclass(frozen=True)
class Claim:
    """One promise of a release. `subject` is such as `3.9`, `windows` or the name of an extra."""

    claim: str
    subject: str
    how: How
    status: StepStatus
    reason: str | None = None
    package: str | None = None


Status = Literal["passed", "failed", "error", "incomplete"]
_EXIT_CODES = {"passed": 0, "failed": 1, "error": 2, "incomplete": 3}
FOREIGN = "this machine cannot run that platform"  # the reason that goes with SkipCause.FOREIGN_PLATFORM


class StepKind(StrEnum):
    """The kinds of work, in the order in which they happen. Each value is a step's `name`."""

    BUILD = "build"
    LOCK = "lock"
    MOVE = "move"
    VERIFY = "verify"
    INSPECT = "inspect"
    READ = "read"
    COMPARE = "compare"
    INSTALL = "install"
    IMPORT = "import"
    NAMES = "names"
    SCRIPT = "script"
    COMMANDS = "commands"
    PYTEST = "pytest"
    DIFF = "diff"
    EXPORT = "export"
    INIT = "init"
    REPORT = "report"


# Each of these is a whole command, so it has no place in the order of a run.
_STANDALONE = (StepKind.DIFF, StepKind.EXPORT, StepKind.INIT, StepKind.REPORT)
_POSITIONS: dict[str, int] = {kind: position for position, kind in enumerate(StepKind) if kind not in _STANDALONE}


def step_position(name: str) -> int:
    """Sort key for a step's name: the steps of a run in their order, then all others."""
    return _POSITIONS.get(name, len(StepKind))


class SkipCause(StrEnum):
    """Why a step was skipped, where more than the reader depends on it."""

    FOREIGN_PLATFORM = "foreign-platform"
    NO_WHEEL = "no-wheel"


@dataclass(frozen=True)
class Step:
    """One piece of work. `subject` is the lock or wheel that it was about, and `duration` is in seconds."""

    name: str
    status: StepStatus
    reason: str | None = None
    duration: float = 0.0
    subject: str | None = None
    targets: tuple[str, ...] = ()
    cause: SkipCause | None = None

    @property
    def is_foreign(self) -> bool:
        """Whether the step was left to another machine."""
        return self.cause == SkipCause.FOREIGN_PLATFORM


@dataclass(frozen=True)
class Change:
    """A pin that was added (`old` is None), removed (`new` is None), moved, or kept with other hashes or markers."""

    package: str
    old: str | None
    new: str | None
    reason: str | None = None
    hashes_added: int = 0
    hashes_removed: int = 0
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ignored:
    finding: Finding
    reason: str


@dataclass(frozen=True)
class SkippedModule:
    module: str
    reason: str
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class PytestResult:
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    duration: float = 0.0
    message: str | None = None
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class WheelDigest:
    file: str
    sha256: str


@dataclass(frozen=True)
class Report:
    command: str
    findings: tuple[Finding, ...] = ()
    ignored: tuple[Ignored, ...] = ()
    steps: tuple[Step, ...] = ()
    changes: tuple[Change, ...] = ()
    skipped: tuple[SkippedModule, ...] = ()
    tests: tuple[PytestResult, ...] = ()
    wheels: tuple[WheelDigest, ...] = ()
    notes: tuple[str, ...] = ()
    strict: bool = False
    error: str | None = None  # a usage error, which the library raises and the command line reports
    claims: tuple[Claim, ...] = ()
    new_locks: tuple[str, ...] = ()  # written for the first time

    @property
    def status(self) -> Status:
        if self.error is not None:
            return "error"
        statuses = {step.status for step in self.steps} | {claim.status for claim in self.claims}
        if "failed" in statuses:
            return "failed"
        if any(finding.fails(strict=self.strict) for finding in self.findings):
            return "failed"
        if "incomplete" in statuses:
            return "incomplete"
        return "passed"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.status]

    @property
    def ok(self) -> bool:
        return self.status == "passed"
