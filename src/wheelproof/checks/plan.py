"""What a command wants checked: which files, for which targets, in which environments."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.sdist import Sdist
from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage
from wheelproof.model.pins import Pin
from wheelproof.model.report import ClaimKind, How
from wheelproof.model.results import NEWEST_DEPENDENCIES, Result, Topic
from wheelproof.model.targets import ALIASES, Platform, Python, Target
from wheelproof.project.context import Context
from wheelproof.system.files import shown
from wheelproof.testenv.spec import EnvSpec, Subject


@dataclass
class ReleaseFiles:
    """The files of one version of one project."""

    name: str
    version: Version | None
    packages: list[LocalPackage] = field(default_factory=list)  # of the wheels whose metadata can be read
    wheels: list[Wheel] = field(default_factory=list)  # those that are sound enough to install
    damaged: list[str] = field(default_factory=list)  # the names of the other wheel files
    sdist: Sdist | None = None
    is_built: bool = False  # the wheels were built from the sdist in this run
    is_from_project: bool = False  # and so was the sdist, from the project's folder
    has_invalid_metadata: bool = False
    digests: dict[Path, str] = field(default_factory=dict)  # the SHA-256 of each file, taken before it was checked

    def place_of(self, path: Path) -> Place:
        """A built file goes by its name, since its folder is a temporary one."""
        is_temporary = self.is_from_project or (self.is_built and path.suffix == ".whl")
        return Place(path.name if is_temporary else shown(path))


@dataclass(frozen=True)
class SupportedTargets:
    """Where one wheel is meant to work."""

    targets: Sequence[Target]
    home: Platform | None  # this machine's platform if it is among them, and otherwise the first
    unclaimed: Collection[Target] = ()  # allowed but not named, where a fault that was not seen in a run is a warning
    unbounded: Collection[Target] = ()  # allowed only for lack of a Requires-Python, where any fault is a warning
    names_platforms: bool = True
    named_pythons: Collection[Python] = ()  # by the user, or by a classifier
    unreleased: Collection[Python] = ()  # at the --exclude-newer date, so no dependency of that day was made for them

    @property
    def pythons(self) -> list[Python]:
        return sorted({target.python for target in self.targets})

    @property
    def platforms(self) -> list[Platform]:
        return sorted({target.platform for target in self.targets})

    def claims(self, targets: Iterable[Target]) -> list[Topic]:
        """The claims that a result for these targets bears on. A Python is judged on one platform."""
        topics = []
        for target in targets:
            name = next((alias for alias, tag in ALIASES.items() if tag == str(target.platform)), str(target.platform))
            topics.append(Topic(ClaimKind.PLATFORM, name, (str(target),)))
            if target.platform == self.home:
                topics.append(Topic(ClaimKind.PYTHON, str(target.python), (str(target),)))
        return topics


@dataclass
class Plan:
    releases: Sequence[ReleaseFiles] = ()
    is_proof: bool = False  # it asks about users' installs and the release's files, not about the project's own pins
    is_rehearsal: bool = False  # the files are of a commit that is not to be released
    subjects: dict[Wheel, Subject] = field(default_factory=dict)
    targets: dict[Wheel, SupportedTargets] = field(default_factory=dict)
    environments: list[EnvSpec] = field(default_factory=list)
    lowest: list[EnvSpec] = field(default_factory=list)  # those in which lower bounds are searched for
    passed_over: dict[EnvSpec, Sequence[Pin]] = field(default_factory=dict)  # each with what it would have to compile

    @property
    def wheels(self) -> list[Wheel]:
        return [wheel for release in self.releases for wheel in release.wheels]

    def environments_of(self, wheel: Wheel) -> list[EnvSpec]:
        """The wheel's environments that have no extra."""
        return [spec for spec in self.environments if spec.subject.wheel is wheel and not spec.extra]

    def newest(self, wheel: Wheel) -> EnvSpec | None:
        """The wheel's environment with the newest Python that it claims, if this machine can run it at all."""
        specs = self.environments_of(wheel)
        claimed = [spec for spec in specs if not set(spec.covers).issubset(self.targets[wheel].unbounded)]
        return max(claimed or specs, key=lambda spec: spec.target.python, default=None)

    def result(self, step: str, spec: EnvSpec, *claims: Topic) -> Result:
        """A result to fill in. Unless claims are given, it bears on those that the environment stands for."""
        result = Result(step, spec.label, spec.covers, claims, spec.package.name)
        if wheel := spec.subject.wheel:
            result.unclaimed = self.targets[wheel].unbounded
            result.claims = claims or self._claims(wheel, spec)
        return result

    def _claims(self, wheel: Wheel, spec: EnvSpec) -> list[Topic]:
        if spec.extra:
            return [Topic(ClaimKind.EXTRA, spec.extra)]
        newest = [NEWEST_DEPENDENCIES] if spec == self.newest(wheel) else []
        return [*self.targets[wheel].claims(spec.covers), *newest]


Check = Callable[[Plan, Context], Iterable[Result]]


def claim_result(kind: ClaimKind, subject: str, package: str, how: How = "read") -> Result:
    """A result to fill in, for a check that only a proof makes."""
    return Result(claims=[Topic(kind, subject)], package=package, how=how)
