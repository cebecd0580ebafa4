"""What an environment is to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.analysis.wheel import Wheel
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage, Lock
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.targets import Target
from wheelproof.project.inputs import LockInputs
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.interpreters import Interpreter


@dataclass(frozen=True)
class Suite:
    """The user's tests."""

    project: Project  # whose folder has them, which may be an unpacked sdist
    tools: LockInputs


@dataclass(frozen=True, eq=False)
class Subject:
    """A wheel, or an application that runs from its folder, with the checks that the settings assign to it."""

    package: LocalPackage  # an application's is never installed
    wheel: Wheel | None = None
    siblings: Sequence[Wheel] = ()  # all the wheels of the run, which satisfy each other's requirements
    inputs: LockInputs = field(default_factory=LockInputs)  # the project's constraints and test tools, if they apply
    needs_all_inputs: bool = False  # as an application with a lock of its own does
    api_modules: Sequence[str] = ()
    commands: Sequence[Sequence[str]] = ()
    suite: Suite | None = None


@dataclass(frozen=True, eq=False)
class Locked:
    """The pins of a lock, verified first. Nothing is added to them."""

    lock: Lock


@dataclass(frozen=True)
class Resolved:
    """What a user with no lock would get today, or with `lowest` the oldest direct dependencies."""

    lowest: bool = False
    bounds: frozenset[Requirement] = frozenset()
    preferred: tuple[Pin, ...] = ()  # kept where they fit, which spares a resolver


NEWEST = Resolved()
LOWEST = Resolved(lowest=True)


@dataclass(frozen=True)
class EnvSpec:
    """Checks that ask for equal specs share one environment."""

    subject: Subject
    target: Target  # with the interpreter's own patch release, where there is one
    dependencies: Locked | Resolved = NEWEST
    extra: str = ""
    interpreter: Interpreter | None = field(default=None, compare=False)  # None if it is only to be resolved
    covers: Sequence[Target] = field(default=(), compare=False)  # the run's targets that it stands for
    keep: bool = field(default=False, compare=False)  # after the run

    @property
    def package(self) -> LocalPackage:
        return self.subject.package

    @property
    def wheel(self) -> Wheel:
        """The subject, for a check that is only for wheels."""
        assert self.subject.wheel
        return self.subject.wheel

    @property
    def label(self) -> str:
        name = self.wheel.filename if self.subject.wheel else self.package.name
        return f"{name}[{self.extra}]" if self.extra else name

    def with_extra(self, extra: str) -> "EnvSpec":
        return replace(self, extra=extra)

    def with_newest(self) -> "EnvSpec":
        return replace(self, dependencies=NEWEST, keep=False)

    @property
    def preface(self) -> str:
        """What opens a finding's message, to say which extra was installed."""
        return self.extra and f"with the extra {self.extra}: "

    def worded(self, finding: Finding) -> Finding:
        return replace(finding, message=self.preface + finding.message)


def asked_extras(settings: Settings, package: LocalPackage) -> list[str]:
    """Those of the package's extras that the settings or the flags ask for."""
    if settings.all_extras:
        return sorted(package.extras)
    return sorted(package.extras.intersection(map(canonicalize_name, settings.asked_extras)))


def as_bounds(versions: Mapping[str, Version], operator: str) -> frozenset[Requirement]:
    return frozenset(
        Requirement(name, SpecifierSet(f"{operator}{version.public}")) for name, version in versions.items()
    )
