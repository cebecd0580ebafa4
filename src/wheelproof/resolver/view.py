"""The index as a resolver is allowed to see it for one target: for each version, the one file that pip would take."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from packaging.version import Version

from wheelproof.index.pages import KindTest, ProjectPages
from wheelproof.index.pool import Index
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.locks import LocalPackage, Option
from wheelproof.model.pins import NO_OVERRIDES, Overrides, Pin, Requirement
from wheelproof.model.releases import BinaryPolicy, FilePolicy, IndexFile, best_file, fitting, locked_files, suits
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line

_MOST_REASONS = 2  # for one requirement


class HiddenCause(Enum):
    REJECTED = auto()
    YANKED = auto()
    TOO_NEW = auto()
    REQUIRES_PYTHON = auto()
    BINARY_POLICY = auto()
    NO_FILE = auto()


@dataclass(frozen=True)
class Hidden:
    """Why a version is not on offer: the cause is for logic, and the explanation for the user."""

    cause: HiddenCause
    explanation: str


@dataclass(frozen=True)
class IndexView:
    index: Index
    target: Target
    local_packages: Mapping[str, LocalPackage] = field(default_factory=dict)
    overrides: Overrides = NO_OVERRIDES
    wheels_first: frozenset[str] = frozenset()  # names, or ":all:", whose sdist-only versions are hidden
    rejected: dict[tuple[str, Version], str] = field(default_factory=dict)  # with why; grows as versions fail
    asked: set[str] = field(default_factory=set)  # the projects that a resolver has looked at
    locked: Mapping[str, Pin] | None = None  # if given, nothing is on offer but the files that these pins hash
    build_constraints: tuple[str, ...] = ()  # for the sdists that a resolver builds while it resolves

    def __post_init__(self) -> None:
        object.__setattr__(self, "index", self.index.on(self.target))

    @property
    def policy(self) -> FilePolicy:
        return self.index.policy

    def files(self, name: str, version: Version) -> list[IndexFile]:
        """The release as it was at the cut-off."""
        return self._before_cutoff(self.index.project(name).files(version))

    def _before_cutoff(self, files: list[IndexFile]) -> list[IndexFile]:
        if not self.policy.cutoff:
            return files
        for file in files:
            if self.policy.lacks_date(file):
                raise Unavailable(f"{file.source.label}: --exclude-newer needs upload times, and it gives none")
        return self.policy.old_enough(files)

    def best(self, name: str, version: Version) -> IndexFile | None:
        """The file that pip would take for this version."""
        return None if (name, version) in self.rejected else self._best_of(self.index.project(name), version)

    def _best_of(self, project: ProjectPages, version: Version) -> IndexFile | None:
        files = self._before_cutoff(project.files(version, self._suits))
        return best_file(files, self.target, self.policy.binary)

    @functools.cached_property
    def _suits(self) -> KindTest:
        """Remembers its answers, since a page can list ten thousand files of a few dozen kinds."""
        return functools.cache(functools.partial(suits, target=self.target))

    def offered(self, name: str) -> list[IndexFile]:
        """The files that a resolver may choose from, newest first. Raises Defect if it is unclear whose they are."""
        self.asked.add(name)
        if self.locked is not None:
            return self._locked_files(self.locked.get(name))
        if self.elsewhere(name):
            return []
        project = self.index.project(name)
        if project.objection:
            raise Defect(project.objection)

        def best_files() -> list[IndexFile]:
            return list(filter(None, (self._best_of(project, version) for version in project.versions)))

        best = self.index.client.once(("offered", project, self.target, self.policy), best_files)
        files = [file for file in best if (name, file.version) not in self.rejected]
        if name in self.wheels_first or ":all:" in self.wheels_first:
            wheels = [file for file in files if file.is_wheel]
            return wheels or files
        return files

    def elsewhere(self, name: str) -> str | None:
        """Why no index may supply the package, if its source is not one."""
        for source in self.index.stated_sources(name):
            if source.origin is None:
                return (
                    f"{source.place} gives {name} a source that is not defined there: name it in the `sources` setting"
                )
            if not isinstance(source.origin, Option):
                return (
                    f"{source.place} gives {name} a folder, a repository or a URL, so it must be a direct requirement"
                )
        return None

    def _locked_files(self, pin: Pin | None) -> list[IndexFile]:
        """The pin's file for the target. A yank is hidden, since a build asks for a range, which would skip it."""
        if not pin or not pin.is_exact:
            return []
        hashed = locked_files(self.index.release(pin).files, pin)
        best = best_file(hashed, self.target, self.policy.binary)
        if not best:
            return []
        return [best._replace(yanked=None)]

    def for_builds(self, name: str, offered: list[IndexFile], host: Target) -> list[IndexFile]:
        """The wheels that only the host can use: an sdist's build tools run on this machine, whatever the target."""
        if self.elsewhere(name):
            return []
        if offered:
            versions = [file.version for file in offered if file.version and not file.kind.endswith("none-any")]
        else:
            versions = self.index.project(name).versions
        host_view = replace(self, target=host)
        wheels = []
        for version in versions:
            file = host_view.best(name, version)
            if file and file.is_wheel and self.target.rank(file.kind) is None:
                wheels.append(file)
        return wheels

    def explain(self, requirement: Requirement) -> Iterator[str]:
        """Why versions that a requirement allows were not on offer. A resolver cannot say: it never saw them."""
        name = requirement.name
        if name in self.local_packages or requirement.archive:
            return
        if reason := self.elsewhere(name):
            yield reason
            return
        project = self.index.project(name)
        allowed = [version for version in project.versions if requirement.allows(version)]
        if not project.versions:
            labels = some(source.label for source in self.index.sources_of(name))
            yield f"{name} is not on {labels or 'any index'}"
        elif not allowed:
            yield f"no release of {name} matches {requirement.specifier}; the newest is {project.versions[0]}"
        else:
            yield from self._explain_newest(name, allowed)
        for source in project.passed_over:
            yield f'{name} stays with the index of its pin; to change that: `sources = {{ {name} = "{source.label}" }}`'

    def _explain_newest(self, name: str, versions: list[Version]) -> list[str]:
        """Why the versions above the first one on offer are hidden."""
        by_reason: dict[str, list[str]] = {}
        for version in versions:
            hidden = self.hidden(name, version)
            if hidden is None:
                break
            by_reason.setdefault(hidden.explanation, []).append(str(version))
        lines = [f"{name} {some(affected)}: {reason}" for reason, affected in by_reason.items()]
        return lines[:_MOST_REASONS]

    def hidden(self, name: str, version: Version) -> Hidden | None:
        """Why a resolver would not choose this version, or None if it could."""
        if reason := self.rejected.get((name, version)):
            return Hidden(HiddenCause.REJECTED, reason)
        files = self.files(name, version)
        if not files:
            return Hidden(HiddenCause.TOO_NEW, "uploaded after the --exclude-newer date")
        best = self.best(name, version)
        if best is None:
            return self._why_none_fits(files)
        if best.yanked is None:
            return None
        reason = one_line(best.yanked, 100) or "no reason given"
        return Hidden(HiddenCause.YANKED, f"yanked ({reason})")

    def _why_none_fits(self, files: list[IndexFile]) -> Hidden:
        relevant = fitting(files, self.target, self.policy.binary) or files
        if not any(self.target.python.satisfies(file.requires_python) for file in relevant):
            requires_python = one_line(relevant[0].requires_python or "", 80)
            return Hidden(HiddenCause.REQUIRES_PYTHON, f"requires Python {requires_python}")
        if fitting(files, self.target, BinaryPolicy()):
            return Hidden(HiddenCause.BINARY_POLICY, "ruled out by --only-binary or --no-binary")
        return Hidden(HiddenCause.NO_FILE, "no file fits the target")
